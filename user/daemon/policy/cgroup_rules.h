/* The sections [unit PATTERN] and [cgroup PATTERN] of the configuration file. */
#pragma once

#include "daemon/policy/scan.h"

#define CGROUP_RULES_MAX 256

enum cgroup_key {
	KEY_STOP,
	KEY_STOP_WHOLE,
	KEY_PAUSE,
	KEY_UNREADABLE, /* it may have been meant to protect the cgroup, so it does */
};

/* One key of one section. */
struct cgroup_rule {
	bool matches_path; /* for [cgroup]. [unit] matches only the last component */
	enum cgroup_key key;
	bool is_set; /* stop_whole = true, or pause = never */
	enum preference preference;
	char pattern[CGROUP_PATH_BYTES];
};

struct cgroup_rules {
	struct cgroup_rule *all;
	size_t count;
};

bool cgroup_rule_matches(const struct cgroup_rule *rule, const char *path);
bool cgroup_rules_have_key(const struct cgroup_rules *rules, enum cgroup_key key);

/*
 * Sets the record's `configured` members and never_pauses. Where several rules match, the last one
 * counts.
 */
void cgroup_rules_apply(const struct cgroup_rules *rules, const char *path,
			struct cgroup_record *cgroup);
