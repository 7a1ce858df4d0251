/* What a reaper needs in order to start one attempt. */
#pragma once

#include <argz.h>

#include "policy/limits.h"

/* A list of strings, in glibc's argz form. */
struct strings {
	char *argz;
	size_t size;
};

#define for_each_string(it, strings)                                           \
	for (char *it = argz_next((strings)->argz, (strings)->size, NULL); it; \
	     it = argz_next((strings)->argz, (strings)->size, it))

static inline int strings_add(struct strings *strings, const char *string)
{
	return string ? -argz_add(&strings->argz, &strings->size, string) : -ENOMEM;
}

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
	char *draft; /* where the job writes what --output will publish, or NULL */
};

/* Returns a descriptor of a file in memory: a command line is too long for one message. */
int launch_pack(const struct launch *launch);
int launch_unpack(int fd, struct launch *launch);
void launch_free(struct launch *launch);
