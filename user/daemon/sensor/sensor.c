/* Opens the sensor, and connects the events that start a round. */
#include "daemon/sensor/sensor.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/rate_limit.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/psi.h"
#include "host/tick.h"

int daemon_sensor_open(struct daemon_sensor *sensor, const struct daemon_sensor_config *config)
{
	struct tick_limits limits = tick_read_limits();
	int err = daemon_bpf_open(&config->bpf, &sensor->bpf);

	if (err)
		return err;

	sensor->config = *config;
	sensor->hooks = (struct fault_hooks){ .tick_bytes = limits.step_bytes,
					      .reach_bytes = limits.reach_bytes };
	sensor->scanner = scanner_new(sensor->bpf, config->bpf.proc_fd, config->cgroup);
	sensor->pressure_path = config->cgroup ? text_format("%s/memory.pressure", config->cgroup) :
						 strdup(PSI_HOST_PATH);
	sensor->meter =
		(struct room_meter){ .memory = config->memory,
				     .proc_fd = config->bpf.proc_fd,
				     .block_fd = file_open_folder_fd(AT_FDCWD, "/sys/block"),
				     .pressure_path = sensor->pressure_path };
	if (!sensor->scanner || !sensor->pressure_path)
		return log_errno(-ENOMEM, "cannot set up the sensor");

	return 0;
}

void daemon_sensor_disarm(struct daemon_sensor *sensor)
{
	if (!sensor->brake.parking)
		return;

	__atomic_store_n(&daemon_bpf_host(sensor->bpf)->line_bytes, HW_HOST_NO_LINE,
			 __ATOMIC_SEQ_CST);
	sensor->rewound = sd_event_source_disable_unref(sensor->rewound);
	compiler_queue_close(&sensor->compilers);
	daemon_brake_close(&sensor->brake);
}

void daemon_sensor_close(struct daemon_sensor *sensor)
{
	sd_event_source_disable_unref(sensor->timer);
	sd_event_source_disable_unref(sensor->ring);
	sd_event_source_disable_unref(sensor->parked);
	sd_event_source_disable_unref(sensor->trigger);
	sd_event_source_disable_unref(sensor->events);
	hook_switch_close(&sensor->hook_switch);
	daemon_bpf_close(sensor->bpf);
	scanner_free(sensor->scanner);
	free(sensor->pressure_path);
	if (sensor->meter.memory)
		fd_close(&sensor->meter.block_fd);
}

void daemon_sensor_set_rules(struct daemon_sensor *sensor, const struct daemon_sensor_rules *rules)
{
	sensor->rules = *rules;
	sensor->hooks.significant_bytes = rules->scanner.significant_bytes;
	sensor->meter.reserve_bytes = rules->reserve_bytes;
	sensor->meter.counts_all_swap = rules->counts_all_swap;
	scanner_set_rules(sensor->scanner, &rules->scanner);
	daemon_bpf_host(sensor->bpf)->reclaim_interval_ns = rules->poll_ns;
	daemon_bpf_host(sensor->bpf)->margin_bytes = (int64_t)rules->margin_bytes;
	daemon_bpf_clear_marks(sensor->bpf, 0);
	if (rules->scanner.cgroups.count && sensor->scanner->cgroups.top_fd < 0)
		log_error(
			"no cgroup v2 hierarchy is mounted, so the sections [unit] and [cgroup] match nothing");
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

/* BPF's own wake-up reports a brake. This one only finds a thread that was parked too late. */
static int daemon_sensor_on_parked(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
				   void *context)
{
	struct daemon_sensor *sensor = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	if (!sensor->stop && daemon_brake_parks(&sensor->brake) != sensor->brake.released_parks)
		daemon_sensor_round(sensor, CAUSE_NONE);
	daemon_brake_log_disturbed(&sensor->brake);
	return 0;
}

static int daemon_sensor_on_rewound(UNUSED sd_event_source *source, UNUSED int fd,
				    UNUSED uint32_t events, void *context)
{
	struct daemon_sensor *sensor = context;

	if (sensor->compilers.is_holding)
		daemon_sensor_round(sensor, CAUSE_NONE);
	else
		compiler_queue_survey(&sensor->compilers);
	return 0;
}

static int daemon_sensor_open_queue(struct daemon_sensor *sensor, sd_event *loop)
{
	const char *obstacle = rewind_obstacle(sensor->brake.parking);
	int err = compiler_queue_open(&sensor->compilers, sensor->scanner, &sensor->brake);

	if (obstacle)
		log_line(LOG_LEVEL_INFO, "%s, so compilers cannot be requeued", obstacle);
	if (err || obstacle)
		return err;

	return sd_event_add_io(loop, &sensor->rewound, rewinder_fd(sensor->compilers.rewinder),
			       EPOLLIN, daemon_sensor_on_rewound, sensor);
}

/* A file keeps reporting a change until it is read. If its cgroup has gone, the watch ends. */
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

/* Takes ownership of fd, which may be a negative errno. */
static int daemon_sensor_watch_file(struct daemon_sensor *sensor, sd_event *loop, int fd,
				    sd_event_source **source)
{
	const struct rate_limit limit = { sensor->rules.poll_ns, 2, daemon_sensor_on_file, sensor };
	int err = fd < 0 ? fd : rate_limit_add_io(loop, source, fd, EPOLLPRI, &limit);

	if (err)
		fd_close(&fd);
	return err ?: sd_event_source_set_io_fd_own(*source, true);
}

/* Other events also wake the daemon, so it goes on if these two files cannot be watched. */
static void daemon_sensor_watch_files(struct daemon_sensor *sensor, sd_event *loop)
{
	AUTO_FREE char *events = sensor->config.cgroup ?
					 text_format("%s/memory.events", sensor->config.cgroup) :
					 NULL;
	uint64_t pressure;
	int err;

	if (events)
		daemon_sensor_watch_file(sensor, loop, open(events, O_RDONLY | O_CLOEXEC),
					 &sensor->events);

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
	int err = daemon_brake_open(&sensor->brake, sensor->bpf, sensor->config.bpf.proc_fd);

	if (err)
		return err;
	if (parking_obstacle(sensor->brake.parking))
		log_line(LOG_LEVEL_INFO, "%s, so the brake can only use SIGSTOP",
			 parking_obstacle(sensor->brake.parking));

	sensor->observer = observer;
	sensor->context = context;
	daemon_sensor_watch_files(sensor, loop);
	err = hook_switch_open(&sensor->hook_switch, sensor->bpf) ?:
		      daemon_sensor_open_queue(sensor, loop)	  ?:
		      timer_add(loop, &sensor->timer, daemon_sensor_on_timer, sensor);
	err = err   ?:
		      sd_event_add_io(loop, &sensor->parked, parking_news_fd(sensor->brake.parking),
				      EPOLLIN, daemon_sensor_on_parked, sensor);
	return err   ?:
		       sd_event_add_io(loop, &sensor->ring, daemon_bpf_wake_fd(sensor->bpf),
				       EPOLLIN, daemon_sensor_on_ring, sensor);
}
