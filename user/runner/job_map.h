/* Jobs by number, each with a name and the caller's data. The policy knows only the numbers. */
#pragma once

#include "base/util.h"

struct roster {
	void *root;
};

/* Copies the name. data stays the caller's. */
int roster_add(struct roster *roster, uint64_t job, const char *name, void *data);
const char *roster_name(const struct roster *roster, uint64_t job);
void *roster_data(const struct roster *roster, uint64_t job);
/* The data of the lowest number, or NULL. */
void *roster_first(const struct roster *roster);
void roster_remove(struct roster *roster, uint64_t job);
/* free_data may be NULL. */
void roster_free(struct roster *roster, void (*free_data)(void *data));
