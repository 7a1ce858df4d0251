#include "engine/job_map.h"

#include <search.h>
#include <string.h>

struct job_entry {
	uint64_t job;
	void *data;
	char *note;
	char name[];
};

static int job_map_compare(const void *a, const void *b)
{
	const struct job_entry *first = a, *second = b;

	return (first->job > second->job) - (first->job < second->job);
}

static struct job_entry *job_map_find(const struct job_map *job_map, uint64_t job)
{
	struct job_entry **node =
		tfind(&(struct job_entry){ .job = job }, &job_map->root, job_map_compare);

	return node ? *node : NULL;
}

int job_map_add(struct job_map *job_map, uint64_t job, const char *name, void *data)
{
	size_t size = strlen(name) + 1;
	struct job_entry *entry = malloc(sizeof(*entry) + size);

	if (!entry)
		return -ENOMEM;

	entry->job = job;
	entry->data = data;
	entry->note = NULL;
	memcpy(entry->name, name, size);

	job_map_remove(job_map, job);
	if (tsearch(entry, &job_map->root, job_map_compare))
		return 0;

	free(entry);
	return -ENOMEM;
}

const char *job_map_name(const struct job_map *job_map, uint64_t job)
{
	const struct job_entry *entry = job_map_find(job_map, job);

	return entry ? entry->name : "a job";
}

void job_map_set_note(struct job_map *job_map, uint64_t job, const char *note)
{
	struct job_entry *entry = job_map_find(job_map, job);

	if (entry) {
		free(entry->note);
		entry->note = strdup(note);
	}
}

const char *job_map_note(const struct job_map *job_map, uint64_t job)
{
	const struct job_entry *entry = job_map_find(job_map, job);

	return entry ? entry->note : NULL;
}

void *job_map_data(const struct job_map *job_map, uint64_t job)
{
	const struct job_entry *entry = job_map_find(job_map, job);

	return entry ? entry->data : NULL;
}

static void job_map_note_first(const void *node, VISIT visit, void *first)
{
	if ((visit == postorder || visit == leaf) && !*(void **)first)
		*(void **)first = (*(struct job_entry *const *)node)->data;
}

void *job_map_first(const struct job_map *job_map)
{
	void *first = NULL;

	twalk_r(job_map->root, job_map_note_first, (void *)&first);
	return first;
}

void job_map_remove(struct job_map *job_map, uint64_t job)
{
	AUTO_FREE struct job_entry *entry = job_map_find(job_map, job);

	if (entry) {
		tdelete(entry, &job_map->root, job_map_compare);
		free(entry->note);
	}
}

void job_map_free(struct job_map *job_map, void (*free_data)(void *data))
{
	while (job_map->root) {
		const struct job_entry *entry = *(struct job_entry **)job_map->root;

		if (free_data)
			free_data(entry->data);
		job_map_remove(job_map, entry->job);
	}
}
