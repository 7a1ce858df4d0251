/* Opens the sensor, and ties it to what wakes it. */
#include "daemon/sensor/sensor.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/psi.h"

int daemon_sensor_open(struct daemon_sensor *sensor, const struct daemon_sensor_config *config)
{
	*sensor = (struct daemon_sensor){ .config = *config,
					  .scan = scan_new(),
					  .pressure_path = config->cgroup ?
								   text_format("%s/memory.pressure",
									       config->cgroup) :
								   strdup(PSI_HOST_PATH) };
	if (!sensor->scan || !sensor->pressure_path)
		return log_errno(-ENOMEM, "cannot set up the sensor");

	return daemon_bpf_open(&config->bpf, &sensor->bpf);
}

void daemon_sensor_close(struct daemon_sensor *sensor)
{
	sd_event_source_disable_unref(sensor->timer);
	sd_event_source_disable_unref(sensor->ring);
	sd_event_source_disable_unref(sensor->trigger);
	sd_event_source_disable_unref(sensor->events);
	daemon_bpf_close(sensor->bpf);
	free(sensor->scan);
	free(sensor->pressure_path);
}

void daemon_sensor_set_rules(struct daemon_sensor *sensor, const struct daemon_sensor_rules *rules)
{
	sensor->rules = *rules;
	daemon_bpf_host(sensor->bpf)->reclaim_interval_ns = rules->poll_ns;
	daemon_bpf_host(sensor->bpf)->margin_bytes = (int64_t)rules->margin_bytes;
	daemon_bpf_clear_exemptions(sensor->bpf);
}

static int daemon_sensor_on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due_us,
				  void *context)
{
	daemon_sensor_round(context, CAUSE_NONE);
	return 0;
}

static int daemon_sensor_on_ring(UNUSED sd_event_source *source, UNUSED int fd,
				 UNUSED uint32_t events, void *context)
{
	struct daemon_sensor *sensor = context;

	daemon_sensor_round(sensor, daemon_bpf_take_cause(sensor->bpf));
	return 0;
}

/* Each file reports a change until it has been read. Once its cgroup has gone, the error ends the
 * watch. */
static int daemon_sensor_on_file(sd_event_source *source, int fd, UNUSED uint32_t events,
				 void *context)
{
	struct daemon_sensor *sensor = context;
	char text[KIB];

	if (pread(fd, text, sizeof(text), 0) < 0)
		return last_error();

	daemon_sensor_round(sensor,
			    source == sensor->trigger ? CAUSE_PRESSURE : CAUSE_CGROUP_EVENT);
	return 0;
}

/* Takes the descriptor, or the error in its place. */
static int daemon_sensor_watch_file(struct daemon_sensor *sensor, sd_event *loop, int fd,
				    sd_event_source **source)
{
	int err =
		fd < 0 ? fd :
			 sd_event_add_io(loop, source, fd, EPOLLPRI, daemon_sensor_on_file, sensor);

	if (err)
		fd_close(&fd);
	return err ?: sd_event_source_set_io_fd_own(*source, true);
}

/* The other ways of waking cover for these two, so the guard goes on without them. */
static void daemon_sensor_watch_files(struct daemon_sensor *sensor, sd_event *loop)
{
	AUTO_FREE char *events = sensor->config.cgroup ?
					 text_format("%s/memory.events", sensor->config.cgroup) :
					 NULL;
	uint64_t pressure;
	int err;

	if (events && !daemon_sensor_watch_file(sensor, loop, open(events, O_RDONLY | O_CLOEXEC),
						&sensor->events))
		sd_event_source_set_ratelimit(sensor->events, sensor->rules.poll_ns / US_NS, 2);

	if (psi_read_full(AT_FDCWD, sensor->pressure_path, &pressure)) {
		log_line(LOG_LEVEL_INFO, "%s cannot be read, so thrashing will not be seen",
			 sensor->pressure_path);
		return;
	}

	err = daemon_sensor_watch_file(sensor, loop, psi_open_trigger(sensor->pressure_path),
				       &sensor->trigger);
	if (err)
		log_line(LOG_LEVEL_INFO,
			 "%s takes no trigger (%s), so it is only read when the daemon wakes",
			 sensor->pressure_path, strerror(-err));
}

int daemon_sensor_start(struct daemon_sensor *sensor, sd_event *loop,
			daemon_sensor_observer *observer, void *context)
{
	struct scan_result unheard;
	int err;

	sensor->observer = observer;
	sensor->context = context;
	daemon_sensor_watch_files(sensor, loop);

	/* The first scan enters the processes that are there already, and tells BPF our pid
	 * namespace. */
	err = daemon_sensor_survey(sensor, &unheard);
	err = err ?: timer_add(loop, &sensor->timer, daemon_sensor_on_timer, sensor);
	return err   ?:
		       sd_event_add_io(loop, &sensor->ring, daemon_bpf_wake_fd(sensor->bpf),
				       EPOLLIN, daemon_sensor_on_ring, sensor);
}
