#include "build/client/attempt.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "build/client/guard.h"
#include "build/client/jobserver.h"
#include "engine/process/supervisor.h"
#include "step_environment.h"

static const int forwarded_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };

enum {
	SIGNALS,
	REPORT,
	OUTPUT
};

struct running {
	struct attempt *attempt;
	struct supervisor supervisor; /* its command is the guard */
	struct jobserver jobserver;
	sigset_t caller_mask;
	int signals_fd, report_fds[2];
	size_t report_bytes; /* what the guard has written to us */
};

/* A signal that the caller ignores, as under nohup, stays ignored. */
static int attempt_catch_signals(struct running *running)
{
	struct sigaction before;
	sigset_t caught;

	sigemptyset(&caught);
	for (size_t i = 0; i < ARRAY_SIZE(forwarded_signals); i++) {
		if (!sigaction(forwarded_signals[i], NULL, &before) && before.sa_handler != SIG_IGN)
			sigaddset(&caught, forwarded_signals[i]);
	}

	running->signals_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	running->supervisor.children_fd = supervisor_become(STEP_CLIENT_NAME);
	signal(SIGCHLD, SIG_DFL);
	sigaddset(&caught, SIGCHLD);
	sigprocmask(SIG_BLOCK, &caught, &running->caller_mask);
	return running->signals_fd < 0 || running->supervisor.children_fd < 0 ? last_error() : 0;
}

static void attempt_set_variable(const char *name, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	setenv(name, text, true);
}

/* The build learns of the client's death when its sockets close, so the guard closes its copies. */
static void attempt_become_guard(const struct running *running, pid_t client)
{
	struct attempt *attempt = running->attempt;

	close(attempt->fd);
	close(running->supervisor.channel_fd);
	held_output_redirect(&attempt->output);
	jobserver_redirect(&running->jobserver, client);
	if (!guard_run(&(struct guard){ .program = attempt->program,
					.argv = attempt->argv,
					.client = client,
					.command_signal_mask = running->caller_mask,
					.report_fd = running->report_fds[1] })) {
		/*
		 * No last look has been taken, so only a compiler is known to have spoiled nothing.
		 */
		attempt->is_irreversible |= attempt->needs_look;
		attempt_undo(attempt);
	}
	_exit(0);
}

/* A cgroup is made only in a build of our own user, which could have made it too. */
static void attempt_open_cgroup(struct running *running, const struct submit_message *turn)
{
	struct supervisor *supervisor = &running->supervisor;
	struct ucred build;

	if (!submit_socket_peer(running->attempt->fd, &build) &&
	    build.uid == submit_socket_own_uid())
		supervisor->cgroup.jobs_fd = turn->fds[1];
	if (attempt_cgroup_create(&supervisor->cgroup, &turn->turn))
		attempt_cgroup_remove(&supervisor->cgroup, &supervisor->ended.exit_stats);
}

/* Returns the guard's pid. */
static pid_t attempt_start(struct running *running, const struct submit_message *turn)
{
	struct supervisor *supervisor = &running->supervisor;
	pid_t client = getpid(), guard;

	if (running->attempt->is_worker)
		setenv(STEP_INSIDE_VARIABLE, STEP_INSIDE_LEAF, true);
	else
		attempt_set_variable(STEP_INSIDE_VARIABLE, turn->turn.job);
	attempt_set_variable("HIGHWATER_ATTEMPT", turn->turn.attempt);
	attempt_open_cgroup(running, turn);

	/* From another session's cgroup, a process may not be allowed into the build's. */
	guard = attempt_cgroup_fork(&supervisor->cgroup);
	if (guard < 0 && supervisor->cgroup.fd >= 0) {
		attempt_cgroup_remove(&supervisor->cgroup, &supervisor->ended.exit_stats);
		guard = fork();
	}
	if (guard < 0)
		return last_error();
	if (!guard)
		attempt_become_guard(running, client);

	held_output_close_write_ends(&running->attempt->output);
	fd_close(&running->report_fds[1]);
	return guard;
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
		channel_send(running->supervisor.channel_fd,
			     &(struct message){ .kind = MESSAGE_EXITED });
}

static void attempt_read_signals(struct running *running)
{
	pid_t guard = running->supervisor.command;
	struct signalfd_siginfo info;

	while (read(running->signals_fd, &info, sizeof(info)) > 0) {
		int signal = (int)info.ssi_signo;

		/*
		 * The terminal signals the whole process group, so the command has those already.
		 */
		if (guard && (info.ssi_code != SI_KERNEL || signal == SIGHUP))
			sigqueue(guard, SIGRTMIN, (union sigval){ .sival_int = signal });
		if (signal == SIGUSR1 || signal == SIGUSR2)
			continue;

		running->attempt->signal = signal;
		submit_socket_send(running->attempt->fd,
				   (struct submit_message){ .kind = SUBMIT_SIGNALLED });
	}
}

static int attempt_prepare_chores(void *context, struct pollfd *fds)
{
	struct running *running = context;

	/* A guard that has left processes behind was killed, so nothing else will end them. */
	running->supervisor.is_sweeping |= !running->supervisor.command;
	fds[SIGNALS] = (struct pollfd){ .fd = running->signals_fd, .events = POLLIN };
	fds[REPORT] = (struct pollfd){ .fd = running->report_fds[0], .events = POLLIN };
	held_output_prepare_poll(&running->attempt->output, fds + OUTPUT);
	return jobserver_serve(&running->jobserver);
}

static void attempt_serve_chores(void *context, const struct pollfd *fds)
{
	struct running *running = context;

	if (fds[OUTPUT].revents || fds[OUTPUT + 1].revents)
		held_output_collect(&running->attempt->output);
	if (fds[REPORT].revents)
		attempt_read_report(running);
	if (fds[SIGNALS].revents)
		attempt_read_signals(running);
}

static uint64_t attempt_count_held(const void *context)
{
	const struct running *running = context;

	return held_output_bytes(&running->attempt->output) + running->report_bytes;
}

static void attempt_watch_effects(struct running *running)
{
	const int *jobserver_fds = running->jobserver.named_fds;
	char stdin_path[] = "/proc/thread-self/fd/0";
	const struct strings items = step_command_stdin_is_spent() ?
					     (struct strings){ 0 } :
					     (struct strings){ stdin_path, sizeof(stdin_path) };

	effects_open(&running->supervisor.effects,
		     (int[]){ jobserver_fds[0], jobserver_fds[1], -1 });
	effects_begin(&running->supervisor.effects,
		      &(struct effects_command){ .argv = running->attempt->argv,
						 .items = &items,
						 .earlier = *running->attempt->earlier });
}

static int attempt_prepare(struct running *running)
{
	struct attempt *attempt = running->attempt;
	int err = attempt_catch_signals(running);

	attempt->status = W_EXITCODE(0, SIGKILL);
	held_output_init(&attempt->output);
	jobserver_init(&running->jobserver);
	step_outputs_note(attempt->command->argv, attempt->command->is_compiler,
			  &attempt->output_files);
	if (!attempt->command->unrepeatable) {
		jobserver_open(&running->jobserver);
		err = err ?: held_output_open(&attempt->output);
	}

	if (attempt->needs_look)
		attempt_watch_effects(running);
	return err ?: pipe2(running->report_fds, O_CLOEXEC) ? last_error() : 0;
}

static void attempt_finish(struct running *running)
{
	struct supervisor *supervisor = &running->supervisor;
	struct attempt *attempt = running->attempt;

	fd_close(&running->report_fds[1]);
	if (running->report_fds[0] >= 0)
		attempt_read_report(running);
	jobserver_close(&running->jobserver);
	attempt_read_signals(running);
	fd_close(&running->signals_fd);
	fd_close(&supervisor->children_fd);
	sigprocmask(SIG_SETMASK, &running->caller_mask, NULL);

	supervisor_end(supervisor);
	supervisor->ended.status = attempt->status;
	supervisor->ended.fd = attempt->status ? held_output_drain(&attempt->output) : -1;
	supervisor->ended.has_fd = supervisor->ended.fd >= 0;
	supervisor->ended.was_signalled = attempt->signal;
	*attempt->earlier = supervisor->ended.effects.earlier;
	attempt->is_irreversible = *supervisor->ended.effects.deed;
	if (attempt->needs_look)
		effects_close(&supervisor->effects);
}

int attempt_run(struct attempt *attempt, const struct submit_message *turn)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct running running = {
		.attempt = attempt,
		.supervisor = { .channel_fd = turn->fds[0],
				.effects = { .proc_fd = proc_fd,
					     .count_held = attempt_count_held,
					     .context = &running },
				.cgroup = { .jobs_fd = -1, .fd = -1 },
				.chores = { attempt_prepare_chores, attempt_serve_chores,
					    &running } },
		.report_fds = { -1, -1 },
	};
	struct supervisor *supervisor = &running.supervisor;
	pid_t guard = attempt_prepare(&running) ?: attempt_start(&running, turn);
	int err;

	if (guard > 0)
		supervisor_watch(supervisor, guard);
	attempt_finish(&running);

	err = MIN(guard, 0) ?:
		      supervisor->channel_fd < 0 ?
		      -EPIPE :
		      channel_send(supervisor->channel_fd, &supervisor->ended);
	fd_close(&supervisor->channel_fd);
	if (turn->fds[1] >= 0)
		close(turn->fds[1]);
	return err;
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
