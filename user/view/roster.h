/* The names of the jobs that are not over yet. The policy knows them only by number. */
#pragma once

#include "base/util.h"

struct roster {
	void *root;
};

/* Copies the name. data stays the caller's. */
int roster_add(struct roster *roster, uint64_t job, const char *name, void *data);
const char *roster_name(const struct roster *roster, uint64_t job);
void *roster_data(const struct roster *roster, uint64_t job);
void roster_remove(struct roster *roster, uint64_t job);
/* free_data may be NULL. */
void roster_free(struct roster *roster, void (*free_data)(void *data));
