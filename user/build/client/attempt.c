#include "build/client/attempt.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "build/client/guard.h"
#include "build/client/jobserver.h"
#include "effects/effects.h"
#include "host/tree.h"
#include "step_environment.h"

static const int forwarded_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };

struct running {
	struct attempt *attempt;
	struct attempt_cgroup cgroup;
	struct jobserver jobserver;
	sigset_t caller_mask;
	int signals_fd, report_fds[2];
	pid_t guard;
	struct exit_stats exit_stats;
	struct effects effects;
	size_t report_bytes; /* what the guard has written to us */
};

/* A signal that the caller ignores, as under nohup, stays ignored. */
static int attempt_catch_signals(struct running *running)
{
	struct sigaction before;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(forwarded_signals); i++) {
		if (!sigaction(forwarded_signals[i], NULL, &before) && before.sa_handler != SIG_IGN)
			sigaddset(&caught, forwarded_signals[i]);
	}

	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &caught, &running->caller_mask);
	running->signals_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return running->signals_fd < 0 ? last_error() : 0;
}

static void attempt_set_variable(const char *name, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	setenv(name, text, true);
}

/* The build learns of the client's death when the connection closes, so the guard must not hold it.
 */
static void attempt_become_guard(const struct running *running, pid_t client)
{
	struct attempt *attempt = running->attempt;

	close(attempt->fd);
	held_output_redirect(&attempt->output);
	jobserver_redirect(&running->jobserver, client);
	if (!guard_run(&(struct guard){ .program = attempt->program,
					.argv = attempt->argv,
					.client = client,
					.command_signal_mask = running->caller_mask,
					.report_fd = running->report_fds[1] })) {
		/* No last look has been taken, so only a compiler is known to have spoiled nothing.
		 */
		attempt->is_irreversible |= attempt->needs_look;
		attempt_undo(attempt);
	}
	_exit(0);
}

/* A cgroup is made only in a build of our own user, which could have made it too. */
static void attempt_open_cgroup(struct running *running, const struct submit_message *turn)
{
	struct ucred build;

	if (*turn->text && !submit_socket_peer(running->attempt->fd, &build) &&
	    build.uid == geteuid())
		running->cgroup.jobs_fd = file_open_folder_fd(AT_FDCWD, turn->text);
	if (attempt_cgroup_create(&running->cgroup, &turn->turn))
		attempt_cgroup_remove(&running->cgroup, &running->exit_stats);
}

static int attempt_start(struct running *running, const struct submit_message *turn)
{
	pid_t client = getpid();

	if (running->attempt->is_worker)
		setenv(STEP_INSIDE_VARIABLE, STEP_INSIDE_LEAF, true);
	else
		attempt_set_variable(STEP_INSIDE_VARIABLE, turn->turn.job);
	attempt_set_variable("HIGHWATER_ATTEMPT", turn->turn.attempt);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	attempt_open_cgroup(running, turn);

	/* From another session's cgroup, a process may not be allowed into the build's. */
	running->guard = attempt_cgroup_fork(&running->cgroup);
	if (running->guard < 0 && running->cgroup.fd >= 0) {
		attempt_cgroup_remove(&running->cgroup, &running->exit_stats);
		running->guard = fork();
	}
	if (running->guard < 0)
		return last_error();
	if (!running->guard)
		attempt_become_guard(running, client);

	held_output_close_write_ends(&running->attempt->output);
	fd_close(&running->report_fds[1]);
	return submit_socket_send(
		running->attempt->fd,
		(struct submit_message){ .kind = SUBMIT_STARTED,
					 .started = { .pid = running->guard,
						      .has_cgroup = running->cgroup.fd >= 0 } });
}

static void attempt_read_report(struct running *running)
{
	struct guard_report report;
	ssize_t size = read(running->report_fds[0], &report, sizeof(report));

	fd_close(&running->report_fds[0]);
	if (size != sizeof(report))
		return;

	running->attempt->status = report.status;
	running->report_bytes = sizeof(report);
	if (report.has_leftovers)
		submit_socket_send(running->attempt->fd,
				   (struct submit_message){ .kind = SUBMIT_EXITED });
}

static void attempt_read_signals(struct running *running)
{
	struct signalfd_siginfo info;

	while (read(running->signals_fd, &info, sizeof(info)) > 0) {
		int signal = (int)info.ssi_signo;

		if (signal == SIGCHLD)
			continue;

		/* The terminal signals the whole process group, so the command already has those
		 * signals. */
		if (running->guard && (info.ssi_code != SI_KERNEL || signal == SIGHUP))
			sigqueue(running->guard, SIGRTMIN, (union sigval){ .sival_int = signal });
		if (signal == SIGUSR1 || signal == SIGUSR2)
			continue;

		running->attempt->signal = signal;
		submit_socket_send(running->attempt->fd,
				   (struct submit_message){ .kind = SUBMIT_SIGNALLED });
	}
}

/* Returns whether the guard has gone. Its figures include all that it has waited for. */
static bool attempt_reap_guard(struct running *running)
{
	struct rusage used;

	if (wait4(running->guard, NULL, WNOHANG, &used) != running->guard)
		return false;

	running->guard = 0;
	exit_stats_add(&running->exit_stats, &used);
	return true;
}

static uint64_t attempt_count_held(const void *context)
{
	const struct running *running = context;

	return held_output_bytes(&running->attempt->output) + running->report_bytes;
}

static void attempt_watch(struct running *running)
{
	const int *jobserver_fds = running->jobserver.named_fds;
	char stdin_path[] = "/proc/thread-self/fd/0";
	const struct strings items = { stdin_path, sizeof(stdin_path) };

	running->effects = (struct effects){ .proc_fd = file_open_folder_fd(AT_FDCWD, "/proc"),
					     .count_held = attempt_count_held,
					     .context = running };
	effects_open(&running->effects, (int[]){ jobserver_fds[0], jobserver_fds[1], -1 });
	effects_begin(&running->effects,
		      &(struct effects_command){ .argv = running->attempt->argv,
						 .items = &items,
						 .earlier = *running->attempt->earlier });
}

static void attempt_report_look(const struct running *running, struct effect_report effects)
{
	if (*effects.deed || effects.is_suspended)
		submit_socket_send(
			running->attempt->fd,
			(struct submit_message){ .kind = SUBMIT_LOOKED, .effects = effects });
}

/* While an attempt runs, the build sends nothing but SUBMIT_LOOK. */
static int attempt_answer_build(struct running *running)
{
	struct submit_message message;
	int err = submit_socket_receive(running->attempt->fd, &message);

	if (!err)
		attempt_report_look(running,
				    effects_look_before_stop(&running->effects, running->guard));
	return err;
}

/* Does what is due, and returns the milliseconds until more is, or -1. */
static int attempt_keep_watch(struct running *running)
{
	int timeout_ms = jobserver_serve(&running->jobserver);

	if (!effects_due_ms(&running->effects))
		attempt_report_look(running, effects_look(&running->effects, running->guard));

	/* As unsigned, -1 is the longest. */
	return (int)MIN((unsigned int)timeout_ms, (unsigned int)effects_due_ms(&running->effects));
}

static int attempt_await_guard(struct running *running)
{
	struct attempt *attempt = running->attempt;
	enum {
		BUILD,
		SIGNALS,
		REPORT,
		OUTPUT
	};

	for (;;) {
		struct pollfd fds[OUTPUT + HELD_STREAMS] = {
			[BUILD] = { .fd = attempt->fd, .events = POLLIN },
			[SIGNALS] = { .fd = running->signals_fd, .events = POLLIN },
			[REPORT] = { .fd = running->report_fds[0], .events = POLLIN },
		};

		held_output_prepare_poll(&attempt->output, fds + OUTPUT);
		poll(fds, ARRAY_SIZE(fds), attempt_keep_watch(running));
		if (fds[BUILD].revents && attempt_answer_build(running))
			return -EPIPE;
		if (fds[OUTPUT].revents || fds[OUTPUT + 1].revents)
			held_output_collect(&attempt->output);
		if (fds[REPORT].revents)
			attempt_read_report(running);
		if (!fds[SIGNALS].revents)
			continue;

		attempt_read_signals(running);
		if (attempt_reap_guard(running))
			return 0;
	}
}

/* If the guard was killed, it has made no report and may have left processes behind. */
static void attempt_clean_up(struct running *running)
{
	tree_kill_and_reap();
	running->guard = 0;
	fd_close(&running->report_fds[1]);
	if (running->report_fds[0] >= 0)
		attempt_read_report(running);

	jobserver_close(&running->jobserver);
	attempt_cgroup_remove(&running->cgroup, &running->exit_stats);
	fd_close(&running->cgroup.jobs_fd);
	attempt_read_signals(running);
	fd_close(&running->signals_fd);
	sigprocmask(SIG_SETMASK, &running->caller_mask, NULL);
}

int attempt_run(struct attempt *attempt, const struct submit_message *turn)
{
	struct running running = { .attempt = attempt,
				   .cgroup = { .jobs_fd = -1, .fd = -1 },
				   .report_fds = { -1, -1 } };
	struct submit_message ended = { .kind = SUBMIT_ENDED };
	int err = attempt_catch_signals(&running);

	attempt->status = W_EXITCODE(0, SIGKILL);
	held_output_init(&attempt->output);
	jobserver_init(&running.jobserver);
	step_outputs_note(attempt->command->argv, attempt->command->is_compiler,
			  &attempt->output_files);
	if (!attempt->command->unrepeatable) {
		jobserver_open(&running.jobserver);
		err = err ?: held_output_open(&attempt->output);
	}

	if (attempt->needs_look)
		attempt_watch(&running);

	if (!err && pipe2(running.report_fds, O_CLOEXEC))
		err = last_error();
	err = err ?: attempt_start(&running, turn);
	err = err ?: attempt_await_guard(&running);
	attempt_clean_up(&running);

	ended.effects = effects_end(&running.effects);
	ended.ended.status = attempt->status;
	ended.ended.exit_stats = running.exit_stats;
	*attempt->earlier = ended.effects.earlier;
	attempt->is_irreversible = *ended.effects.deed;
	if (attempt->needs_look) {
		effects_close(&running.effects);
		fd_close(&running.effects.proc_fd);
	}
	return err ?: submit_socket_send(attempt->fd, ended);
}

void attempt_undo(const struct attempt *attempt)
{
	const struct step_command *command = attempt->command;

	step_outputs_undo(&attempt->output_files,
			  command->unrepeatable || attempt->is_irreversible ? STEP_UNDO_KEEP_ALL :
			  command->is_compiler				    ? STEP_UNDO_REMOVE_ALL :
									      STEP_UNDO_REMOVE_NEW);
}

void attempt_free(struct attempt *attempt)
{
	held_output_close(&attempt->output);
	given_files_free(&attempt->output_files);
}
