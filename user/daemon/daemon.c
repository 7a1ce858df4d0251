/* Starts and ends the daemon, and handles its signals. */
#include <sys/prctl.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/printer.h"
#include "base/timer.h"
#include "daemon/journal_sink.h"
#include "daemon/loop.h"
#include "daemon/memlock.h"
#include "daemon/self_test.h"
#include "daemon/syslog_sink.h"

static void daemon_schedule_report(const struct daemon *daemon)
{
	timer_arm(daemon->report,
		  daemon->rules.report_ns ? clock_now_ns() + daemon->rules.report_ns : UINT64_MAX);
}

static int daemon_on_report(UNUSED sd_event_source *source, UNUSED uint64_t due_us, void *context)
{
	struct daemon *daemon = context;

	daemon_sensor_round(&daemon->sensor, CAUSE_NONE);
	event_log_memory(daemon);
	daemon_schedule_report(daemon);
	return 0;
}

static void daemon_adopt(struct daemon *daemon, const struct daemon_rules *rules)
{
	daemon->rules = *rules;
	daemon->policy.config = rules->policy;
	daemon_sensor_set_rules(&daemon->sensor, &rules->sensor);
	daemon_schedule_report(daemon);
}

static int daemon_on_reload(UNUSED sd_event_source *source,
			    UNUSED const struct signalfd_siginfo *info, void *context)
{
	struct daemon *daemon = context;
	struct daemon_rules rules;

	if (daemon->setup->reload(daemon->setup->context, &rules))
		return log_fail(0, "the old settings stay");

	daemon_adopt(daemon, &rules);
	event_log_header(daemon);
	event_log_rules(daemon, "reloaded the settings for");
	daemon_sensor_round(&daemon->sensor, CAUSE_NONE);
	return 0;
}

static int daemon_lock_memory(void)
{
	size_t size;
	const void *object = daemon_bpf_object(&size);
	int err = memlock_all();

	memlock_drop(object, size);
	return err;
}

static int daemon_start_helper(struct daemon *daemon);

/* Without a helper, a crash would leave processes suspended. */
static int daemon_on_helper_exit(UNUSED sd_event_source *source, UNUSED int fd,
				 UNUSED uint32_t events, void *context)
{
	struct daemon *daemon = context;
	int err;

	daemon->helper_exit = sd_event_source_disable_unref(daemon->helper_exit);
	helper_finish(&daemon->helper);
	err = daemon_start_helper(daemon) ?: daemon_lock_memory();
	if (err)
		return sd_event_exit(daemon->loop, log_errno(err, "cannot start the helper"));

	return log_fail(0, "the helper has died, and another has been started");
}

/* SIGCHLD belongs to the parking thread, so the helper's exit is seen as the end of its socket. */
static int daemon_start_helper(struct daemon *daemon)
{
	return helper_start(&daemon->helper, &daemon->sensor) ?:
		       sd_event_add_io(daemon->loop, &daemon->helper_exit, daemon->helper.fd,
				       EPOLLIN, daemon_on_helper_exit, daemon);
}

static int daemon_add_sources(struct daemon *daemon)
{
	/* A signal that has no handler ends the loop, with its context as the result. */
	const struct {
		int signal;
		sd_event_signal_handler_t handler;
	} signals[] = { { SIGTERM, NULL }, { SIGINT, NULL }, { SIGHUP, daemon_on_reload } };
	int err = sd_event_new(&daemon->loop);

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; !err && i < ARRAY_SIZE(signals); i++)
		err = sd_event_add_signal(daemon->loop, NULL,
					  signals[i].signal | SD_EVENT_SIGNAL_PROCMASK,
					  signals[i].handler, signals[i].handler ? daemon : NULL);

	return err ?: timer_add(daemon->loop, &daemon->report, daemon_on_report, daemon);
}

static int daemon_open_trace(struct daemon *daemon)
{
	const struct daemon_setup *setup = daemon->setup;
	int err = setup->record_path ?
			  trace_writer_open(&daemon_trace_format, setup->record_path,
					    setup->record_limit_bytes, &daemon->trace) :
			  0;

	return err ? output_file_log_error(err, "--record", setup->record_path) : 0;
}

static int daemon_start_threads(struct daemon *daemon)
{
	const struct daemon_setup *setup = daemon->setup;
	int err = status_source_open(daemon) ?: daemon_open_trace(daemon);

	if (err)
		return err;

	err = daemon_sensor_start(&daemon->sensor, daemon->loop, daemon_observe, daemon);
	err = err   ?:
		      store_open(
			      &(struct store_config){ .path = setup->state_path,
						      .guarded = setup->sensor.cgroup,
						      .history = &daemon->sensor.scanner->history,
						      .is_dry_run = setup->rules.policy.dry_run },
			      &daemon->store);
	err = err ?: printer_start(&daemon->printer) ?: daemon_lock_memory();
	if (!err && setup->uses_syslog)
		syslog_sink_start(daemon->printer);

	err = err ?: sd_event_set_watchdog(daemon->loop, true);
	return err < 0 ? log_errno(err, "cannot set up the daemon") : 0;
}

/* Children are forked before any thread starts, and the helper exists before any line is set. */
static int daemon_open(struct daemon *daemon)
{
	int err = daemon_add_sources(daemon);

	if (err)
		return log_errno(err, "cannot set up the event loop");

	/* One huge page in the heap would add a fifth to what stays locked. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	paused_release_orphans(daemon->setup->sensor.bpf.proc_fd);
	memlock_set_oom_score("-1000");
	err = daemon_sensor_open(&daemon->sensor, &daemon->setup->sensor);
	if (err)
		return err;

	err = memlock_all();
	if (err)
		return log_errno(err, "cannot lock the daemon's memory");

	/* The self-test comes before the rules, which might exempt its child. */
	err = self_test_run(&daemon->sensor);
	if (err)
		return err;

	daemon_adopt(daemon, &daemon->setup->rules);
	err = daemon_start_helper(daemon);
	return err ? log_errno(err, "cannot start the helper") : daemon_start_threads(daemon);
}

static int daemon_loop(struct daemon *daemon)
{
	int result = 0;

	daemon->epoch_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
	event_log_header(daemon);
	daemon_sensor_round(&daemon->sensor, CAUSE_NONE);
	event_log_rules(daemon, "guarding");
	sd_notify(false, "READY=1");

	while (result >= 0 && sd_event_get_state(daemon->loop) != SD_EVENT_FINISHED) {
		event_log_flush(daemon);
		victim_details_take_kernel_kills(daemon);
		store_tick(daemon->store);
		status_source_tick(daemon);
		result = sd_event_run(daemon->loop, UINT64_MAX);
	}
	if (result < 0)
		return log_errno(result, "the event loop has failed");

	sd_event_get_exit_code(daemon->loop, &result);
	return result;
}

static void daemon_close(struct daemon *daemon)
{
	sd_notify(false, "STOPPING=1");
	daemon_sensor_disarm(&daemon->sensor);
	status_source_close(daemon);
	store_close(daemon->store);
	fd_close(&daemon->details.evidence_fd);
	daemon_sensor_close(&daemon->sensor);
	sd_event_source_disable_unref(daemon->helper_exit);
	helper_finish(&daemon->helper);
	trace_writer_close(daemon->trace);
	if (daemon->printer)
		printer_finish(daemon->printer);
	sd_event_source_unref(daemon->report);
	sd_event_unref(daemon->loop);
}

int daemon_run(const struct daemon_setup *setup)
{
	AUTO_FREE struct daemon *daemon = calloc(1, sizeof(*daemon));
	int err;

	if (!daemon)
		return log_errno(-ENOMEM, "cannot set up the daemon");

	daemon->setup = setup;
	daemon->helper.fd = -1;
	daemon->logs_to_journal = !setup->uses_syslog && journal_sink_is_stderr();
	victim_details_open(daemon);
	err = daemon_open(daemon) ?: daemon_loop(daemon);
	daemon_close(daemon);
	return err;
}
