/* Adds the processes up by cgroup and by job, and lists the likeliest suspects. It allocates
 * nothing. */
#pragma once

#include <regex.h>

#include "daemon/policy/records.h"
#include "daemon/sensor/bpf.h"

#define CENSUS_SUSPECTS 8

/* For a process's name. Each may be NULL. */
struct census_patterns {
	const regex_t *prefer, *avoid, *ignore;
};

struct census_request {
	const struct probe *probe;
	int proc_fd;
	struct census_patterns patterns;
	uint64_t cgroup_id; /* the guarded one, which is no service */
	uint64_t total_bytes;
	uint64_t shmem_risen_bytes; /* lately. No process is blamed for more */
};

struct census_result {
	struct suspect suspects[CENSUS_SUSPECTS]; /* the likeliest first */
	size_t count;
	uint64_t processes;
	uint64_t growth_bytes; /* of all that are guarded, excluded or not */
};

struct census;

/* NULL if there is no memory. Release it with free(). */
struct census *census_new(void);

/* It also tells BPF which processes --ignore matches. */
int census_take(struct census *census, const struct census_request *request,
		struct census_result *result);

bool census_matches(const regex_t *pattern, const char *name);

/* What a process counts as using. */
uint64_t census_usage_bytes(const struct hw_resident *resident, uint64_t shmem_risen_bytes);
