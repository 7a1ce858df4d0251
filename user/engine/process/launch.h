/* What a reaper needs in order to start one attempt. */
#pragma once

#include <signal.h>

#include "base/strings.h"
#include "engine/policy/limits.h"
#include "host/cgroup/attempt.h"
#include "host/effect_report.h"

struct launch_options {
	uint64_t job, attempt;
	struct limits limits;
	uint64_t margin_bytes;
	struct earlier_attempts earlier;
	bool limits_swap, limits_hugetlb; /* whether the cgroup can enforce these */
	bool stdout_is_draft;
	bool must_read_stdin; /* as in GNU parallel: breaking the pipe of stdin counts as SIGPIPE */
	int niceness;	      /* 0 keeps the runner's */
	bool unbraked;	      /* as in struct action */
	bool unrepeatable, is_root; /* as in struct observation */
};

/*
 * What an attempt gets when highwater dies. A root such as make must remove the targets that it was
 * making, or its next run would take them for finished.
 */
static inline int launch_orphan_signal(const struct launch_options *options)
{
	return options->is_root ? SIGTERM : SIGKILL;
}

/* SIGKILL follows this much later, if any process of highwater is left to send it. */
#define LAUNCH_ORPHAN_GRACE_MS 2000

static inline struct attempt_cgroup_limits
launch_cgroup_limits(const struct launch_options *options)
{
	return (struct attempt_cgroup_limits){ .job = options->job,
					       .attempt = options->attempt,
					       .cap_bytes = options->limits.mem.bytes,
					       .margin_bytes = options->margin_bytes,
					       .swap_bytes = options->limits.swap.bytes,
					       .hugetlb_bytes = options->limits.hugetlb.bytes,
					       .limits_swap = options->limits_swap,
					       .limits_hugetlb = options->limits_hugetlb };
}

/* A job in the foreground has none of these. */
enum launch_text {
	LAUNCH_SPOOL,	     /* the spool's stem */
	LAUNCH_DRAFT,	     /* the draft's path, with --output */
	LAUNCH_STDIN,	     /* a file to send to the attempt's stdin */
	LAUNCH_WORKDIR,	     /* created if it is missing */
	LAUNCH_FIRST_STDOUT, /* printed before the command's own output */
	LAUNCH_REFUSAL,	     /* why the attempt fails without running */
	/* The next two are lists. Without them, the attempt's effects are not watched. */
	LAUNCH_WATCHED_COMMAND, /* like argv, but with the items in place in shell text */
	LAUNCH_ITEMS,
	LAUNCH_TEXTS,
};

/* Owns its strings. Free them with launch_free(). */
struct launch {
	struct launch_options options;
	struct strings argv;
	struct strings environment; /* NAME=VALUE, added to the runner's */
	struct strings texts[LAUNCH_TEXTS];
};

/* Returns NULL if the text is not set. */
static inline const char *launch_text(const struct launch *launch, enum launch_text which)
{
	return launch->texts[which].size ? launch->texts[which].argz : NULL;
}

/* Copies text, unless it is NULL. */
static inline int launch_set_text(struct launch *launch, enum launch_text which, const char *text)
{
	return text ? strings_add(&launch->texts[which], text) : 0;
}

/* Returns a memfd that holds `launch`, because a command line can be too long for a message. */
int launch_pack(const struct launch *launch);
int launch_unpack(int fd, struct launch *launch);
void launch_free(struct launch *launch);
