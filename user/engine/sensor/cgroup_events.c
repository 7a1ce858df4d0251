/*
 * Watches memory.events of the jobs' cgroup: no portable BPF hook carries high, max and OOM events.
 */
#include <fcntl.h>

#include "engine/sensor/source.h"

/* The file reports a change until it has been read again. */
static int cgroup_events_acknowledge(int fd)
{
	char text[KIB];

	return pread(fd, text, sizeof(text), 0) < 0 ? last_error() : 0;
}

static int cgroup_events_on_change(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
				   void *context)
{
	round_request(context, CAUSE_CGROUP_EVENT);

	/* On an error, as when the cgroup has been removed, sd-event turns the watch off. */
	return cgroup_events_acknowledge(fd);
}

int cgroup_events_start(struct sensor *sensor, sd_event *loop)
{
	AUTO_CLOSE int fd = -1;
	int err;

	if (sensor->config.jobs_cgroup_fd < 0)
		return 0;

	fd = openat(sensor->config.jobs_cgroup_fd, "memory.events", O_RDONLY | O_CLOEXEC);
	err = fd < 0 ? last_error() : cgroup_events_acknowledge(fd);
	err = err   ?:
		      sd_event_add_io(loop, &sensor->cgroup_events, fd, EPOLLPRI,
				      cgroup_events_on_change, sensor);
	if (err)
		return err;

	fd_take(&fd);
	return sd_event_source_set_io_fd_own(sensor->cgroup_events, true);
}
