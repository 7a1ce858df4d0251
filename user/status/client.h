/* Fetches a snapshot from every runner and daemon that this user may see. */
#pragma once

#include "status/board.h"
#include "status/registry.h"
#include "status/snapshot.h"

struct status_reply {
	struct registry_peer peer;
	struct snapshot *snapshot; /* NULL if problem is set */
	const char *problem;
};

/* Sorted with daemons first, and then by pid. */
struct status_replies {
	struct status_reply *all;
	size_t count;
	struct board_run *runs; /* of every user, sorted by their room and then by pid */
	size_t run_count;
};

/* timeout_ns limits the total wait for all replies. */
int status_client_query(uint64_t timeout_ns, struct status_replies *replies);
void status_replies_free(struct status_replies *replies);

/* Returns the user's name, or else the uid. The caller frees it. */
char *status_client_user(uid_t uid);
