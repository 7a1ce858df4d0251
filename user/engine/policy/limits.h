/*
 * Turns the memory that a job requests into the limits that it gets, by the rules of PBS's cgroup
 * hook. Like the rest of the policy, this does no I/O.
 */
#pragma once

#include "base/util.h"
#include "engine/policy/observation.h"

struct amount {
	uint64_t bytes;
	bool asked; /* the job requested this amount. A default is not reserved */
};

struct request {
	struct amount mem, vmem, swap, pvmem, hugetlb;
	bool exclusive;
};

struct limits {
	struct amount mem; /* 0 bytes for no cap */
	struct amount swap, hugetlb;
	uint64_t pvmem_bytes; /* 0 for none */
	bool exclusive;
	bool limits_page_out; /* its swap limit was chosen, by the job or in the configuration */
	bool swap_was_cut;    /* the job asked for swap, on a host where jobs can have none */
};

/* One section of the configuration, and what the host has of that resource. */
struct resource {
	uint64_t for_jobs_bytes; /* what all jobs together can have */
	uint64_t default_bytes;
	bool has_default; /* the configuration gives one */
	bool enforce_default;
	bool exclusive_ignores_default;
	bool enforceable;
};

struct limit_rules {
	struct resource mem, swap, hugetlb;
	bool admits_swap;
	bool manages_address_space;
	uint64_t address_space_bytes; /* the inherited hard RLIMIT_AS, or UINT64_MAX */
};

struct refusal {
	char text[256];
};

/* Writes the reason into `refusal`, and evaluates to -EINVAL. */
#define refuse(refusal, ...) \
	(snprintf((refusal)->text, sizeof((refusal)->text), __VA_ARGS__), -EINVAL)

#define LIMITS_SWAP_WAS_CUT "jobs can have no swap here, so vmem is cut down to mem"

/* Returns amount_bytes plus `percent` of total_bytes. */
uint64_t limits_reserve_bytes(uint64_t total_bytes, uint64_t amount_bytes, double percent);

/* -EINVAL if the request contradicts itself, cannot fit or cannot be enforced. */
int limits_resolve(const struct limit_rules *rules, const struct request *request,
		   struct limits *limits, struct refusal *refusal);

/* Builds the OBSERVED_SUBMIT for a job with these limits. */
struct observation limits_submit(const struct limits *limits, uint64_t job);
