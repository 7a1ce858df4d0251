/* Adds the processes up by cgroup and by job, and lists the likeliest candidates. It allocates
 * nothing. */
#pragma once

#include <regex.h>

#include "daemon/policy/records.h"
#include "daemon/sensor/bpf.h"

#define SCAN_CANDIDATES 8

/* For a process's name. Each may be NULL. */
struct scan_patterns {
	const regex_t *prefer, *avoid, *ignore;
};

struct scan_request {
	const struct daemon_bpf *bpf;
	int proc_fd;
	struct scan_patterns patterns;
	uint64_t cgroup_id; /* the guarded one, which is no service */
	uint64_t total_bytes;
	uint64_t shmem_risen_bytes; /* lately. No process is blamed for more */
};

struct scan_result {
	struct candidate candidates[SCAN_CANDIDATES]; /* the likeliest first */
	size_t count;
	uint64_t processes;
	uint64_t growth_bytes; /* of all that are guarded, excluded or not */
};

struct scan;

/* NULL if there is no memory. Release it with free(). */
struct scan *scan_new(void);

/* It also tells BPF which processes --ignore matches. */
int scan_take(struct scan *scan, const struct scan_request *request, struct scan_result *result);

bool scan_matches(const regex_t *pattern, const char *name);

/* What a process counts as using. */
uint64_t scan_usage_bytes(const struct hw_process_info *info, uint64_t shmem_risen_bytes);
