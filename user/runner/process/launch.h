/* What a reaper needs in order to start one attempt. */
#pragma once

#include "base/strings.h"
#include "runner/policy/limits.h"

struct launch_options {
	uint64_t job, attempt;
	struct limits limits;
	uint64_t margin_bytes;
	bool limits_swap, limits_hugetlb; /* whether the cgroup can enforce these */
	bool stdout_is_draft;
	bool unbraked; /* as in struct action */
};

/* Owns its strings. Free them with launch_free(). */
struct launch {
	struct launch_options options;
	struct strings argv;
	/*
	 * Empty for `exec`. Otherwise the spool's stem, followed with --output by the draft's path.
	 */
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

/* Returns a memfd that holds `launch`, because a command line can be too long for a message. */
int launch_pack(const struct launch *launch);
int launch_unpack(int fd, struct launch *launch);
void launch_free(struct launch *launch);
