/* Each target takes the fuzzer's input as fields, which were separated by NUL. */
#pragma once

#include "base/strings.h"

/* Where a promise is broken without any crash. */
#define REQUIRE(condition)                                                          \
	do {                                                                        \
		if (!(condition)) {                                                 \
			fprintf(stderr, "%s: %s is false\n", __func__, #condition); \
			abort();                                                    \
		}                                                                   \
	} while (0)

/* text.c */
void fuzz_units(const struct strings *fields);
void fuzz_template(const struct strings *fields);
void fuzz_trace(const struct strings *fields);

/* files.c */
void fuzz_proc(const struct strings *fields);
void fuzz_cgroup(const struct strings *fields);
