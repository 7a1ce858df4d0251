#include "daemon/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "daemon/hook.h"
#include "daemon/sensor/paused.h"

/* Hooks that hang must not pile up on a host that is short of memory. */
#define ERRANDS_MAX 16

/* A program that was already running when the line was taken away may still send its signal. */
#define LINGER_MS 50

/* Where the keeper has its descriptors. It closes the rest, the programs' links among them. */
enum {
	FD_CHANNEL = STDERR_FILENO + 1,
	FD_PAUSED,
	FD_HOST,
	FD_PROC,
	FD_END
};

static void warden_run_errand(const struct errand *errand)
{
	const struct suspect *victim = &errand->action.suspect;

	if (errand->action.kind == GUARD_KILL) {
		process_kill_and_release(FD_PROC,
					 &(struct process){ .pid = (pid_t)victim->pid,
							    .start_ticks = victim->start_ticks });
	} else {
		closefrom(FD_CHANNEL);
		hook_run(errand);
	}
}

static void warden_serve(void)
{
	struct errand errand;
	int running = 0;

	while (TEMP_FAILURE_RETRY(recv(FD_CHANNEL, &errand, sizeof(errand), 0)) == sizeof(errand)) {
		pid_t pid = -1;

		while (waitpid(-1, NULL, WNOHANG) > 0)
			running--;

		if (running < ERRANDS_MAX)
			pid = fork();
		if (!pid) {
			warden_run_errand(&errand);
			_exit(0);
		}

		running += pid > 0;
		if (pid < 0 && errand.action.kind != GUARD_KILL)
			log_error(
				"a hook was not run: %d are still running, or there is no memory for another",
				running);
	}
}

static void warden_run(const struct warden *warden, int *fds)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "hw-keeper");
	log_set_sink(NULL, NULL);

	for (int fd = FD_CHANNEL; fd < FD_END; fd++)
		fds[fd] = fcntl(fds[fd], F_DUPFD, FD_END);
	for (int fd = FD_CHANNEL; fd < FD_END; fd++)
		dup3(fds[fd], fd, O_CLOEXEC);
	closefrom(FD_END);

	warden_serve();
	paused_disarm(FD_HOST);
	paused_resume_all(FD_PAUSED, FD_PROC);
	poll(NULL, 0, LINGER_MS);
	paused_resume_all(FD_PAUSED, FD_PROC);
	paused_unpin(&warden->daemon);
}

static int warden_pin(struct warden *warden, const struct sentry *sentry)
{
	int err = process_read_pid(sentry->config.probe.proc_fd, getpid(), &warden->daemon);

	if (!err && paused_pin(probe_paused_fd(sentry->probe), &warden->daemon))
		log_line(
			LOG_LEVEL_VERBOSE,
			"nothing can be pinned in /sys/fs/bpf, so only the keeper can resume after a crash");
	return err;
}

int warden_start(struct warden *warden, const struct sentry *sentry)
{
	int channel[2];
	int err = warden->daemon.pid ? 0 : warden_pin(warden, sentry);

	if (err || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel))
		return err ?: last_error();

	fd_close(&warden->fd);
	warden->fd = channel[0];
	warden->pid = fork();
	if (!warden->pid) {
		warden_run(warden, (int[FD_END]){ [FD_CHANNEL] = channel[1],
						  [FD_PAUSED] = probe_paused_fd(sentry->probe),
						  [FD_HOST] = probe_host_fd(sentry->probe),
						  [FD_PROC] = sentry->config.probe.proc_fd });
		_exit(0);
	}

	err = warden->pid < 0 ? last_error() : 0;
	probe_host(sentry->probe)->keeper_pid = (uint32_t)warden->pid;
	close(channel[1]);
	return err;
}

void warden_notify(const struct warden *warden, const struct guard_action *action,
		   const struct guard_rules *rules)
{
	struct errand errand;

	if (rules->policy.dry_run ||
	    (action->kind != GUARD_KILL && !hook_is_due(action, &rules->hooks)))
		return;

	errand = hook_pack(action, &rules->hooks);
	send(warden->fd, &errand, sizeof(errand), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void warden_finish(struct warden *warden)
{
	fd_close(&warden->fd);
	if (warden->pid > 0)
		waitpid(warden->pid, NULL, 0);
	warden->pid = 0;
}
