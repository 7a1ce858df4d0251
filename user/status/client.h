/* Asks every runner and daemon that this user may see for its snapshot. */
#pragma once

#include "status/registry.h"
#include "status/snapshot.h"

struct answer {
	struct registry_peer peer;
	struct snapshot *snapshot; /* NULL if there is a problem */
	const char *problem;
};

/* Daemons first, and then by pid. */
struct survey {
	struct answer *answers;
	size_t count;
};

/* Waits no longer than patience_ns for all of them together. */
int survey_take(uint64_t patience_ns, struct survey *survey);
void survey_free(struct survey *survey);

/* The name of the user who runs it, or the number. Allocated. */
char *survey_user(const struct answer *answer);
