#include "runner/job_map.h"

#include <search.h>
#include <string.h>

struct listing {
	uint64_t job;
	void *data;
	char name[];
};

static int job_map_compare(const void *a, const void *b)
{
	const struct listing *first = a, *second = b;

	return (first->job > second->job) - (first->job < second->job);
}

static struct listing *job_map_find(const struct job_map *job_map, uint64_t job)
{
	struct listing **node =
		tfind(&(struct listing){ .job = job }, &job_map->root, job_map_compare);

	return node ? *node : NULL;
}

int job_map_add(struct job_map *job_map, uint64_t job, const char *name, void *data)
{
	size_t size = strlen(name) + 1;
	struct listing *listing = malloc(sizeof(*listing) + size);

	if (!listing)
		return -ENOMEM;

	listing->job = job;
	listing->data = data;
	memcpy(listing->name, name, size);

	job_map_remove(job_map, job);
	if (tsearch(listing, &job_map->root, job_map_compare))
		return 0;

	free(listing);
	return -ENOMEM;
}

const char *job_map_name(const struct job_map *job_map, uint64_t job)
{
	const struct listing *listing = job_map_find(job_map, job);

	return listing ? listing->name : "a job";
}

void *job_map_data(const struct job_map *job_map, uint64_t job)
{
	const struct listing *listing = job_map_find(job_map, job);

	return listing ? listing->data : NULL;
}

static void job_map_note_first(const void *node, VISIT visit, void *first)
{
	if ((visit == postorder || visit == leaf) && !*(void **)first)
		*(void **)first = (*(struct listing *const *)node)->data;
}

void *job_map_first(const struct job_map *job_map)
{
	void *first = NULL;

	twalk_r(job_map->root, job_map_note_first, (void *)&first);
	return first;
}

void job_map_remove(struct job_map *job_map, uint64_t job)
{
	AUTO_FREE struct listing *listing = job_map_find(job_map, job);

	if (listing)
		tdelete(listing, &job_map->root, job_map_compare);
}

void job_map_free(struct job_map *job_map, void (*free_data)(void *data))
{
	while (job_map->root) {
		const struct listing *listing = *(struct listing **)job_map->root;

		if (free_data)
			free_data(listing->data);
		job_map_remove(job_map, listing->job);
	}
}
