/* What a reaper needs in order to start one attempt. */
#pragma once

#include "base/strings.h"
#include "runner/policy/limits.h"

struct launch_options {
	uint64_t job, attempt;
	struct limits limits;
	uint64_t margin_bytes;
	bool limits_swap, limits_hugetlb; /* the cgroup can */
	bool stdout_is_draft;
};

/* It owns its strings. */
struct launch {
	struct launch_options options;
	struct strings argv;
	/* none for exec; else the spool's stem, and with --output the draft */
	struct strings paths;
};

static inline const char *launch_spool(const struct launch *launch)
{
	return launch->paths.size ? launch->paths.argz : NULL;
}

static inline const char *launch_draft(const struct launch *launch)
{
	return argz_next(launch->paths.argz, launch->paths.size, launch_spool(launch));
}

/* Returns a descriptor of a file in memory: a command line is too long for one message. */
int launch_pack(const struct launch *launch);
int launch_unpack(int fd, struct launch *launch);
void launch_free(struct launch *launch);
