/* Sets the daemon's loop up, answers its signals, and takes it down. */
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/printer.h"
#include "base/timer.h"
#include "daemon/loop.h"
#include "daemon/memlock.h"
#include "daemon/self_test.h"
#include "daemon/sensor/paused.h"

static void guard_schedule_report(const struct guard *guard)
{
	timer_arm(guard->report,
		  guard->rules.report_ns ? clock_now_ns() + guard->rules.report_ns : UINT64_MAX);
}

static int guard_on_report(UNUSED sd_event_source *source, UNUSED uint64_t due_us, void *context)
{
	struct guard *guard = context;

	sentry_round(&guard->sentry, CAUSE_NONE);
	tell_memory(guard);
	guard_schedule_report(guard);
	return 0;
}

static void guard_adopt(struct guard *guard, const struct guard_rules *rules)
{
	guard->rules = *rules;
	guard->policy.config = rules->policy;
	sentry_set_rules(&guard->sentry, &rules->sentry);
	guard_schedule_report(guard);
}

static int guard_on_reload(UNUSED sd_event_source *source,
			   UNUSED const struct signalfd_siginfo *info, void *context)
{
	struct guard *guard = context;
	struct guard_rules rules;

	if (guard->setup->reload(guard->setup->context, &rules))
		return log_fail(0, "the old settings stay");

	guard_adopt(guard, &rules);
	tell_rules(guard, "reloaded the settings for");
	sentry_round(&guard->sentry, CAUSE_NONE);
	return 0;
}

/* Without a keeper, a crash would leave processes paused. */
static int guard_on_child(UNUSED sd_event_source *source,
			  UNUSED const struct signalfd_siginfo *info, void *context)
{
	struct guard *guard = context;
	int err;

	if (waitpid(guard->warden.pid, NULL, WNOHANG) != guard->warden.pid)
		return 0;

	err = warden_start(&guard->warden, &guard->sentry) ?: residence_lock();
	if (err)
		return sd_event_exit(guard->loop, log_errno(err, "cannot start the keeper"));

	return log_fail(0, "the keeper has died, and another has been started");
}

static int guard_add_sources(struct guard *guard)
{
	/* With no handler, a signal ends the loop with the context as its result. */
	const struct {
		int signal;
		sd_event_signal_handler_t handler;
	} signals[] = { { SIGTERM, NULL },
			{ SIGINT, NULL },
			{ SIGHUP, guard_on_reload },
			{ SIGCHLD, guard_on_child } };
	int err = sd_event_new(&guard->loop);

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; !err && i < ARRAY_SIZE(signals); i++)
		err = sd_event_add_signal(guard->loop, NULL,
					  signals[i].signal | SD_EVENT_SIGNAL_PROCMASK,
					  signals[i].handler, signals[i].handler ? guard : NULL);

	return err ?: timer_add(guard->loop, &guard->report, guard_on_report, guard);
}

static int guard_open_trace(struct guard *guard)
{
	const struct guard_setup *setup = guard->setup;
	int err = setup->record_path ? trace_writer_open(&daemon_trace_format, setup->record_path,
							 setup->record_limit_bytes, &guard->trace) :
				       0;

	return err ? log_errno(err, "--record: cannot write %s", setup->record_path) : 0;
}

/* Children come before threads, and the keeper before the first line. */
static int guard_open(struct guard *guard)
{
	int err = guard_add_sources(guard);

	if (err)
		return log_errno(err, "cannot set up the event loop");

	paused_release_orphans(guard->setup->sentry.probe.proc_fd);
	residence_set_oom_score("-1000");
	err = sentry_open(&guard->sentry, &guard->setup->sentry);
	if (err)
		return err;

	guard_adopt(guard, &guard->setup->rules);
	err = residence_lock();
	if (err)
		return log_errno(err, "cannot lock the daemon's memory");

	err = sentry_start(&guard->sentry, guard->loop, act_observe, guard);
	if (err)
		return log_errno(err, "cannot list the processes");

	err = rehearsal_run(&guard->sentry);
	if (err)
		return err;

	err = warden_start(&guard->warden, &guard->sentry);
	if (err)
		return log_errno(err, "cannot start the keeper");

	err = status_source_open(guard) ?: guard_open_trace(guard);
	if (err)
		return err;

	err = printer_start(&guard->printer) ?: residence_lock();
	err = err ?: sd_event_set_watchdog(guard->loop, true);
	return err < 0 ? log_errno(err, "cannot set up the daemon") : 0;
}

static int guard_loop(struct guard *guard)
{
	int result = 0;

	guard->epoch_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
	tell_rules(guard, "guarding");
	sentry_round(&guard->sentry, CAUSE_NONE);
	sd_notify(false, "READY=1");

	while (result >= 0 && sd_event_get_state(guard->loop) != SD_EVENT_FINISHED) {
		tell_all(guard);
		status_source_tick(guard);
		result = sd_event_run(guard->loop, UINT64_MAX);
	}
	if (result < 0)
		return log_errno(result, "the event loop has failed");

	sd_event_get_exit_code(guard->loop, &result);
	return result;
}

static void guard_close(struct guard *guard)
{
	sd_notify(false, "STOPPING=1");
	status_source_close(guard);
	sentry_close(&guard->sentry);
	warden_finish(&guard->warden);
	trace_writer_close(guard->trace);
	if (guard->printer)
		printer_finish(guard->printer);
	sd_event_source_unref(guard->report);
	sd_event_unref(guard->loop);
}

int guard_run(const struct guard_setup *setup)
{
	AUTO_FREE struct guard *guard = calloc(1, sizeof(*guard));
	int err;

	if (!guard)
		return log_errno(-ENOMEM, "cannot set up the daemon");

	guard->setup = setup;
	guard->warden.fd = -1;
	err = guard_open(guard) ?: guard_loop(guard);
	guard_close(guard);
	return err;
}
