/* Publishes this run's claim on the board, and turns the other runs' claims into its share. */
#pragma once

#include "engine/policy/policy.h"
#include "host/memory.h"
#include "status/board.h"

/* Every run sets this for its jobs. A run inside a job is part of that job, and claims nothing. */
#define SHARE_VARIABLE "HIGHWATER_SHARE_BYTES"

struct sharing {
	struct board *board; /* NULL if this run shares with none */
	uint64_t epoch_ns;   /* when the run began, since 1970 */
	uint64_t id;
	uint64_t read_due_ns, published_jobs;
	struct share share;
	struct board_entry entry;
};

/* Call before any thread starts. */
void sharing_open(struct sharing *sharing);
void sharing_close(struct sharing *sharing);

/* What the other runs in this room use. */
uint64_t sharing_peers_bytes(struct sharing *sharing, const struct memory_reading *host);

/* Call at each poll, with that poll's reading. */
struct share sharing_exchange(struct sharing *sharing, const struct policy *policy,
			      const struct memory_reading *host);

/* Call when the policy has decided at a poll. */
void sharing_publish(struct sharing *sharing, const struct policy *policy);

/* Call between polls. It publishes only if more jobs are active than the others know of. */
void sharing_publish_starts(struct sharing *sharing, const struct policy *policy);
