/* Offers the daemon's state to those who ask. */
#include "guard/loop.h"
#include "host/registry.h"

struct publication {
	struct registration registration;
};

int publish_open(struct guard *guard)
{
	guard->publication = calloc(1, sizeof(*guard->publication));
	if (!guard->publication)
		return -ENOMEM;

	registry_join(guard->setup->sentry.probe.proc_fd, REGISTRY_DAEMON,
		      &guard->publication->registration);
	return 0;
}

void publish_tick(UNUSED struct guard *guard)
{
}

void publish_close(struct guard *guard)
{
	if (guard->publication)
		registry_leave(&guard->publication->registration);
	free(guard->publication);
}
