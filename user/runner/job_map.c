#include "runner/job_map.h"

#include <search.h>
#include <string.h>

struct listing {
	uint64_t job;
	void *data;
	char name[];
};

static int roster_compare(const void *a, const void *b)
{
	const struct listing *first = a, *second = b;

	return (first->job > second->job) - (first->job < second->job);
}

static struct listing *roster_find(const struct roster *roster, uint64_t job)
{
	struct listing **node =
		tfind(&(struct listing){ .job = job }, &roster->root, roster_compare);

	return node ? *node : NULL;
}

int roster_add(struct roster *roster, uint64_t job, const char *name, void *data)
{
	size_t size = strlen(name) + 1;
	struct listing *listing = malloc(sizeof(*listing) + size);

	if (!listing)
		return -ENOMEM;

	listing->job = job;
	listing->data = data;
	memcpy(listing->name, name, size);

	roster_remove(roster, job);
	if (tsearch(listing, &roster->root, roster_compare))
		return 0;

	free(listing);
	return -ENOMEM;
}

const char *roster_name(const struct roster *roster, uint64_t job)
{
	const struct listing *listing = roster_find(roster, job);

	return listing ? listing->name : "a job";
}

void *roster_data(const struct roster *roster, uint64_t job)
{
	const struct listing *listing = roster_find(roster, job);

	return listing ? listing->data : NULL;
}

static void roster_note_first(const void *node, VISIT visit, void *first)
{
	if ((visit == postorder || visit == leaf) && !*(void **)first)
		*(void **)first = (*(struct listing *const *)node)->data;
}

void *roster_first(const struct roster *roster)
{
	void *first = NULL;

	twalk_r(roster->root, roster_note_first, (void *)&first);
	return first;
}

void roster_remove(struct roster *roster, uint64_t job)
{
	AUTO_FREE struct listing *listing = roster_find(roster, job);

	if (listing)
		tdelete(listing, &roster->root, roster_compare);
}

void roster_free(struct roster *roster, void (*free_data)(void *data))
{
	while (roster->root) {
		const struct listing *listing = *(struct listing **)roster->root;

		if (free_data)
			free_data(listing->data);
		roster_remove(roster, listing->job);
	}
}
