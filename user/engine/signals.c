/* Signals to the runner. They end or suspend its jobs, or go to the job in the foreground. */
#include <pthread.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/loop.h"
#include "host/eviction.h"

/* How long Ctrl-Z waits for its message to be printed, and for attempts that are just starting. */
#define SUSPEND_WAIT_NS (500 * MS_NS)

/* After a signal, how long the last writes to files and pipes may take. */
#define CLOSING_S 5

static int signals_on_end(UNUSED sd_event_source *source, const struct signalfd_siginfo *info,
			  void *context)
{
	struct runner *runner = context;
	int signal = (int)info->ssi_signo;

	log_line(LOG_LEVEL_INFO, "SIG%s: %s every job", sigabbrev_np(signal),
		 runner->ending ? "killing" : "stopping");
	runner->signal = signal;
	runner->signal_ns = clock_now_ns();
	runner->ending = true;
	runner->suspend_by_ns = 0;
	dispatch_observe(runner, (struct observation){ .kind = OBSERVED_INTERRUPT }, NULL);
	return 0;
}

static int signals_on_hangup(sd_event_source *source, const struct signalfd_siginfo *info,
			     void *context)
{
	struct runner *runner = context;

	if (!runner->config->manner.drains_on_hangup)
		return signals_on_end(source, info, context);

	runner->was_hung_up = true;
	dispatch_observe(runner, (struct observation){ .kind = OBSERVED_DRAIN, .status = SIGHUP },
			 NULL);
	return 0;
}

static int signals_on_list(UNUSED sd_event_source *source,
			   UNUSED const struct signalfd_siginfo *info, void *context)
{
	const struct runner *runner = context;
	const struct runner_client *client = &runner->config->client;

	for (uint64_t i = 0; i < runner->slot_count; i++) {
		uint64_t job = runner->slots[i].job;
		void *data = job ? job_map_data(&runner->job_map, job) : NULL;
		AUTO_FREE char *command =
			data && client->show ? client->show(client->context, data) : NULL;

		if (job)
			log_line(LOG_LEVEL_ERROR, "running: %s",
				 command ?: job_map_name(&runner->job_map, job));
	}
	return 0;
}

static int signals_on_job_control(UNUSED sd_event_source *source,
				  const struct signalfd_siginfo *info, void *context)
{
	struct runner *runner = context;
	bool suspend = info->ssi_signo == SIGTSTP;

	if (suspend && !runner->config->manner.in_foreground)
		log_line(LOG_LEVEL_INFO, "paused every job, until highwater is continued");
	runner->suspend_by_ns = suspend ? clock_now_ns() + SUSPEND_WAIT_NS : 0;
	dispatch_observe(
		runner,
		(struct observation){ .kind = suspend ? OBSERVED_SUSPEND : OBSERVED_CONTINUE },
		NULL);
	return 0;
}

/* By SIGTSTP, as the job in the foreground. In an orphaned group the kernel ignores that. */
static void signals_suspend_with_foreground(struct runner *runner)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	pthread_sigmask(SIG_BLOCK, &only, NULL);
	dispatch_observe(runner, (struct observation){ .kind = OBSERVED_CONTINUE }, NULL);
}

void signals_suspend_when_ready(struct runner *runner)
{
	bool ready;

	if (!runner->suspend_by_ns)
		return;

	ready = !worker_backlog(runner->printer);
	for (uint64_t i = 0; i < runner->slot_count; i++)
		ready &= !runner->slots[i].job || runner->slots[i].command;
	if (!ready && clock_now_ns() < runner->suspend_by_ns)
		return;

	runner->suspend_by_ns = 0;
	if (runner->config->manner.in_foreground)
		signals_suspend_with_foreground(runner);
	else
		kill(getpid(), SIGSTOP);
}

static int signals_on_forwarded(UNUSED sd_event_source *source, const struct signalfd_siginfo *info,
				void *context)
{
	struct runner *runner = context;
	struct slot *slot = &runner->slots[0];
	int signal = (int)info->ssi_signo;
	bool from_keyboard = info->ssi_code == SI_KERNEL && signal != SIGHUP;
	/*
	 * Until the reaper has reported, nobody knows whether the command has got the terminal's
	 * signal. A second signal does not wait, because the reaper may be stuck.
	 */
	bool can_wait = !slot->pending && !from_keyboard && !runner->has_forwarded_end;

	/* A command that is paused, has not started or has ended cannot handle the signal. */
	if (signal != SIGUSR1 && signal != SIGUSR2 &&
	    (slot->intent == SLOT_PAUSE || (!slot->command && !can_wait) || !slot->job ||
	     slot->is_lent))
		return signals_on_end(source, info, context);

	/*
	 * The terminal signals the whole process group, so the command already has those signals.
	 */
	if (!from_keyboard)
		slot_forward_signal(slot, signal);
	if (signal == SIGUSR1 || signal == SIGUSR2)
		return 0;

	runner->has_forwarded_end = true;
	if (runner->units)
		dispatch_observe(runner, (struct observation){ .kind = OBSERVED_SIGNALLED }, NULL);
	return 0;
}

static int signals_on_eviction(UNUSED sd_event_source *source, const struct signalfd_siginfo *info,
			       void *context)
{
	struct runner *runner = context;

	for (uint64_t i = 0; i < runner->slot_count; i++) {
		const struct slot *slot = &runner->slots[i];

		if (slot->job && slot->reaper == info->ssi_int)
			dispatch_observe(
				runner,
				(struct observation){ .kind = OBSERVED_EVICTED, .job = slot->job },
				NULL);
	}
	return 0;
}

/*
 * The eviction signal has priority over the job's exit, which would otherwise count as a failure.
 */
static int signals_add_eviction(struct runner *runner)
{
	sd_event_source *source = NULL;
	int err;

	/* A signal that arrives after the loop has ended must not kill the runner. */
	signal(EVICTION_SIGNAL, SIG_IGN);
	err = sd_event_add_signal(runner->loop, &source, EVICTION_SIGNAL | SD_EVENT_SIGNAL_PROCMASK,
				  signals_on_eviction, runner);
	err = err ?: sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IMPORTANT);
	err = err ?: sd_event_source_set_floating(source, true);
	sd_event_source_unref(source);
	return MIN(err, 0);
}

static int signals_add(struct runner *runner, int signal, sd_event_signal_handler_t handler)
{
	struct sigaction before;

	/* Under nohup, SIGHUP stays ignored. */
	if (signal == SIGHUP && !sigaction(signal, NULL, &before) && before.sa_handler == SIG_IGN)
		return 0;

	return sd_event_add_signal(runner->loop, NULL, signal | SD_EVENT_SIGNAL_PROCMASK, handler,
				   runner);
}

int signals_start(struct runner *runner)
{
	static const struct {
		int signal;
		sd_event_signal_handler_t usual, with_foreground;
	} handlers[] = {
		{ SIGINT, signals_on_end, signals_on_forwarded },
		{ SIGTERM, signals_on_end, signals_on_forwarded },
		{ SIGHUP, signals_on_hangup, signals_on_forwarded },
		{ SIGQUIT, signals_on_end, signals_on_forwarded },
		{ SIGUSR1, signals_on_list, signals_on_forwarded },
		{ SIGUSR2, NULL, signals_on_forwarded },
	};
	int err = signals_add_eviction(runner);

	/*
	 * A closed stdout must not kill the runner, which has to stop its jobs and report the
	 * error.
	 */
	signal(SIGPIPE, SIG_IGN);

	for (size_t i = 0; !err && i < ARRAY_SIZE(handlers); i++) {
		sd_event_signal_handler_t handler = runner->config->manner.in_foreground ?
							    handlers[i].with_foreground :
							    handlers[i].usual;

		if (handler)
			err = signals_add(runner, handlers[i].signal, handler);
	}

	/* With no job but the one in the foreground, the terminal does all of Ctrl-Z. */
	if (err || runner->config->policy.runs_once)
		return err;

	return signals_add(runner, SIGTSTP, signals_on_job_control) ?:
		       signals_add(runner, SIGCONT, signals_on_job_control);
}

void signals_die_by(int number)
{
	sigset_t only;

	/* Prevent the core dump that SIGQUIT would cause. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	raise(number);
	sigemptyset(&only);
	sigaddset(&only, number);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void *signals_watch_closing(void *context)
{
	int *number = context;
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGHUP);
	sigaddset(&ending, SIGQUIT);
	if (*number || !sigwait(&ending, number)) {
		sleep(CLOSING_S);
		signals_die_by(*number);
	}
	return NULL;
}

void signals_limit_closing(const struct runner *runner)
{
	static int number;
	pthread_t thread;

	number = runner->signal;
	if (!pthread_create(&thread, NULL, signals_watch_closing, &number))
		pthread_detach(thread);
}
