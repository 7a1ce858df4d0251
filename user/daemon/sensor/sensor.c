/* Opens the sentry, and ties it to what wakes it. */
#include "daemon/sensor/sensor.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/psi.h"

int sentry_open(struct sentry *sentry, const struct sentry_config *config)
{
	*sentry =
		(struct sentry){ .config = *config,
				 .census = census_new(),
				 .pressure_path = config->cgroup ? text_format("%s/memory.pressure",
									       config->cgroup) :
								   strdup(PSI_HOST_PATH) };
	if (!sentry->census || !sentry->pressure_path)
		return log_errno(-ENOMEM, "cannot set up the sensor");

	return probe_open(&config->probe, &sentry->probe);
}

void sentry_close(struct sentry *sentry)
{
	sd_event_source_disable_unref(sentry->timer);
	sd_event_source_disable_unref(sentry->ring);
	sd_event_source_disable_unref(sentry->trigger);
	sd_event_source_disable_unref(sentry->events);
	probe_close(sentry->probe);
	free(sentry->census);
	free(sentry->pressure_path);
}

void sentry_set_rules(struct sentry *sentry, const struct sentry_rules *rules)
{
	sentry->rules = *rules;
	probe_host(sentry->probe)->reclaim_interval_ns = rules->poll_ns;
	probe_host(sentry->probe)->margin_bytes = (int64_t)rules->margin_bytes;
	probe_clear_exemptions(sentry->probe);
}

static int sentry_on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due_us, void *context)
{
	sentry_round(context, CAUSE_NONE);
	return 0;
}

static int sentry_on_ring(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
			  void *context)
{
	struct sentry *sentry = context;

	sentry_round(sentry, probe_take_cause(sentry->probe));
	return 0;
}

/* Each file reports a change until it has been read. Once its cgroup has gone, the error ends the
 * watch. */
static int sentry_on_file(sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct sentry *sentry = context;
	char text[KIB];

	if (pread(fd, text, sizeof(text), 0) < 0)
		return last_error();

	sentry_round(sentry, source == sentry->trigger ? CAUSE_PRESSURE : CAUSE_CGROUP_EVENT);
	return 0;
}

/* Takes the descriptor, or the error in its place. */
static int sentry_watch_file(struct sentry *sentry, sd_event *loop, int fd,
			     sd_event_source **source)
{
	int err = fd < 0 ? fd : sd_event_add_io(loop, source, fd, EPOLLPRI, sentry_on_file, sentry);

	if (err)
		fd_close(&fd);
	return err ?: sd_event_source_set_io_fd_own(*source, true);
}

/* The other ways of waking cover for these two, so the guard goes on without them. */
static void sentry_watch_files(struct sentry *sentry, sd_event *loop)
{
	AUTO_FREE char *events = sentry->config.cgroup ?
					 text_format("%s/memory.events", sentry->config.cgroup) :
					 NULL;
	uint64_t pressure;
	int err;

	if (events &&
	    !sentry_watch_file(sentry, loop, open(events, O_RDONLY | O_CLOEXEC), &sentry->events))
		sd_event_source_set_ratelimit(sentry->events, sentry->rules.poll_ns / US_NS, 2);

	if (psi_read_full(AT_FDCWD, sentry->pressure_path, &pressure)) {
		log_line(LOG_LEVEL_INFO, "%s cannot be read, so thrashing will not be seen",
			 sentry->pressure_path);
		return;
	}

	err = sentry_watch_file(sentry, loop, psi_open_trigger(sentry->pressure_path),
				&sentry->trigger);
	if (err)
		log_line(LOG_LEVEL_INFO,
			 "%s takes no trigger (%s), so it is only read when the daemon wakes",
			 sentry->pressure_path, strerror(-err));
}

int sentry_start(struct sentry *sentry, sd_event *loop, sentry_observer *observer, void *context)
{
	struct census_result unheard;
	int err;

	sentry->observer = observer;
	sentry->context = context;
	sentry_watch_files(sentry, loop);

	/* The first census enters the processes that are there already, and tells BPF our pid
	 * namespace. */
	err = sentry_survey(sentry, &unheard);
	err = err ?: timer_add(loop, &sentry->timer, sentry_on_timer, sentry);
	return err   ?:
		       sd_event_add_io(loop, &sentry->ring, probe_wake_fd(sentry->probe), EPOLLIN,
				       sentry_on_ring, sentry);
}
