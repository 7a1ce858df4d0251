/*
 * Tells whether an attempt is past the point of no return, so that running it again could give a
 * wrong result. That is so once it has
 *
 *   - changed, renamed or removed a file that it was given (given_files.h),
 *   - appended to a file, or rewritten an input in place (open_files.h), or
 *   - used a pipe, socket, terminal or open file that it shares with its caller (inherited.h).
 *
 * This runs in the attempt's supervisor, a reaper or a step's client, because it can block. It
 * only looks, so it misses an append to a file that the command does not name, if that file is
 * closed again between two looks.
 */
#pragma once

#include "base/strings.h"
#include "effects/given_files.h"
#include "effects/inherited.h"
#include "host/effect_report.h"

struct effects_command {
	char *const *argv;
	const struct strings *items;
	const char *folder; /* where it runs, or NULL for our own */
	const char *draft;  /* a path whose changes a stop undoes, or NULL */
	struct earlier_attempts earlier;
};

/* How much the attempt has written so far to the streams that its supervisor holds back. */
typedef uint64_t effects_held_counter(const void *context);

struct effects {
	int proc_fd; /* borrowed */
	effects_held_counter *count_held;
	const void *context;
	struct inherited inherited;

	/* The rest describes the current attempt. */
	bool is_watching;
	struct given_files files;
	char *draft_name;
	uint64_t began_ns; /* since 1970 */
	uint64_t due_ns;
	int64_t unheld_bytes; /* what earlier attempts have written elsewhere */
	bool knows_unheld_bytes;
	bool was_inherited_written;
	struct effect_report report;
};

/* The caller sets the first three members. replaced is as for inherited_open(). */
void effects_open(struct effects *effects, const int *replaced);
void effects_close(struct effects *effects);

/* Call before the attempt's first process exists. Without this call, nothing is watched. */
void effects_begin(struct effects *effects, const struct effects_command *command);

/* Whether the attempt could damage a file. If so, it runs again only after a last look. */
bool effects_has_files_at_risk(const struct effects *effects);

/* The milliseconds until effects_look() is due, which may be 0, or -1. */
int effects_due_ms(const struct effects *effects);

/* These look at the descendants of root. A deed that they find stays in every later report. */
struct effect_report effects_look(struct effects *effects, pid_t root);

/* If nothing is found, suspends the attempt and looks again, so that it can do no more. */
struct effect_report effects_look_before_stop(struct effects *effects, pid_t root);

/* Call when the last process has been waited for. Looks once more, and ends the watch. */
struct effect_report effects_end(struct effects *effects);
