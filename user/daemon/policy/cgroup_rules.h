/* The sections [unit PATTERN] and [cgroup PATTERN] of the configuration file. */
#pragma once

#include "daemon/policy/scan.h"

#define CGROUP_RULES_MAX 256

/* One key of one section. */
struct cgroup_rule {
	bool matches_path; /* for [cgroup]. [unit] matches only the last component */
	bool sets_whole;   /* the key is stop_whole, and not stop */
	bool is_whole;
	enum preference preference;
	char pattern[CGROUP_PATH_BYTES];
};

struct cgroup_rules {
	struct cgroup_rule *all;
	size_t count;
};

/* Sets the record's `configured` members. Where several rules match, the last one counts. */
void cgroup_rules_apply(const struct cgroup_rules *rules, const char *path,
			struct cgroup_record *cgroup);
