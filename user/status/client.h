/* Fetches a snapshot from every runner and daemon that this user may see. */
#pragma once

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
};

/* timeout_ns limits the total wait for all replies. */
int status_client_query(uint64_t timeout_ns, struct status_replies *replies);
void status_replies_free(struct status_replies *replies);

/* Returns the name or the uid of the peer's user. The caller frees it. */
char *status_client_user(const struct status_reply *reply);
