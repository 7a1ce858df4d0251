/*
 * Requeues a compiler that no hook has caught. One of its threads is made to call execve() on the
 * process's own program, arguments and environment, and is left parked at that exec. The process
 * keeps its pid and holds a few pages, and its parent sees nothing. If highwater dies, it runs.
 *
 * Each rewind has a thread of its own, so nothing here blocks the caller or delays parking.
 */
#pragma once

#include "base/strings.h"
#include "brake/parking.h"
#include "host/process.h"

#define REWIND_DEED_BYTES 160

enum rewind_result {
	REWIND_DONE,	/* parked at its exec until rewinder_release(), whatever parking releases */
	REWIND_REFUSED, /* unharmed. What was parked before is parked again, in the same group */
	REWIND_GONE,
};

struct rewind_answer {
	uint64_t job;
	enum rewind_result result;
	char deed[REWIND_DEED_BYTES]; /* with REWIND_REFUSED, completes "it has ..." */
};

struct rewinder;

/*
 * Whether the process is a compiler or linker, by its program file, or matches one of the --step
 * patterns. Never blocks. rewinder_start() checks the arguments too.
 */
bool rewind_knows_program(int proc_fd, pid_t pid, const struct strings *patterns);

/* Why nothing can be rewound on this host, or NULL. Without a parking, it may fork. */
const char *rewind_obstacle(const struct parking *parking);

/* All of it is borrowed. Close the rewinder before the parking. */
struct rewinder_config {
	struct parking *parking;
	int proc_fd;
	const struct strings *patterns;
	/*
	 * For a caller that rewinds strangers: it reaches their files only with their own rights.
	 */
	bool acts_as_owner;
};

int rewinder_open(const struct rewinder_config *config, struct rewinder **rewinder);

/* Lets every rewound process run. rewinder may be NULL. */
void rewinder_close(struct rewinder *rewinder);

/* Readable while an answer waits. */
int rewinder_fd(const struct rewinder *rewinder);
bool rewinder_take_answer(struct rewinder *rewinder, struct rewind_answer *answer);

/*
 * Returns at once, and unless it fails, one answer follows. process needs only its pid and
 * start_ticks. Returns -EALREADY from then until a refusal, the process's end or its release.
 */
int rewinder_start(struct rewinder *rewinder, const struct process *process, uint64_t job);

/* Lets a rewound process run its program again. Before the answer, it takes effect after that. */
void rewinder_release(struct rewinder *rewinder, pid_t pid);
