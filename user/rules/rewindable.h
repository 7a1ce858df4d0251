/* What a program's file and arguments say about starting it again in the middle of its work. */
#pragma once

#include <stdbool.h>

enum rewindable_kind {
	REWINDABLE_UNKNOWN,
	REWINDABLE_GCC, /* cc1 and its like. The driver only waits for them */
	REWINDABLE_CLANG,
	REWINDABLE_RUSTC,
	REWINDABLE_GO,
	REWINDABLE_LINKER,
};

/* path is the program's real file, as /proc/PID/exe names it. */
enum rewindable_kind rewindable_find_kind(const char *path);

/* Whether the arguments are those of a compile or a link by that kind of program. */
bool rewindable_has_arguments_of(enum rewindable_kind kind, char *const *argv);

/* Completes "it has ..." if the arguments alone forbid a rewind. Otherwise NULL. */
const char *rewindable_find_objection(enum rewindable_kind kind, char *const *argv);

/* Whether a compiler may write something for another program to its stdout or stderr. */
bool rewindable_streams_results(enum rewindable_kind kind, char *const *argv);

/* Whether the word after this flag is an output, or a mere name. */
bool rewindable_precedes_no_input(const char *flag);

/* Whether a compiler's output has a random name, so that a second run would leave it behind. */
bool rewindable_is_temporary(const char *path);
