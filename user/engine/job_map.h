/* Jobs by number, each with a name and the caller's data. The policy knows only the numbers. */
#pragma once

#include "base/util.h"

struct job_map {
	void *root;
};

/* Copies the name. data stays the caller's. */
int job_map_add(struct job_map *job_map, uint64_t job, const char *name, void *data);
const char *job_map_name(const struct job_map *job_map, uint64_t job);
/* One more text for each job, which is copied. It is NULL until it is set. */
void job_map_set_note(struct job_map *job_map, uint64_t job, const char *note);
const char *job_map_note(const struct job_map *job_map, uint64_t job);
void *job_map_data(const struct job_map *job_map, uint64_t job);
/* The data of the job with the lowest number, or NULL. */
void *job_map_first(const struct job_map *job_map);
void job_map_remove(struct job_map *job_map, uint64_t job);
/* free_data may be NULL. */
void job_map_free(struct job_map *job_map, void (*free_data)(void *data));
