/* Asks every runner and daemon that this user may see for its snapshot. */
#pragma once

#include "status/registry.h"
#include "status/snapshot.h"

struct status_reply {
	struct registry_peer peer;
	struct snapshot *snapshot; /* NULL if there is a problem */
	const char *problem;
};

/* Daemons first, and then by pid. */
struct status_replies {
	struct status_reply *all;
	size_t count;
};

/* Waits no longer than timeout_ns for all of them together. */
int status_client_query(uint64_t timeout_ns, struct status_replies *replies);
void status_replies_free(struct status_replies *replies);

/* The name of the user who runs it, or the number. Allocated. */
char *status_client_user(const struct status_reply *reply);
