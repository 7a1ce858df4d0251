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
#define REQUESTS_MAX 16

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

static void helper_run_request(const struct hook_request *request)
{
	const struct candidate *victim = &request->action.candidate;

	if (request->action.kind == DAEMON_KILL) {
		process_kill_and_release(FD_PROC,
					 &(struct process){ .pid = (pid_t)victim->pid,
							    .start_ticks = victim->start_ticks });
	} else {
		closefrom(FD_CHANNEL);
		hook_run(request);
	}
}

static void helper_serve(void)
{
	struct hook_request request;
	int running = 0;

	while (TEMP_FAILURE_RETRY(recv(FD_CHANNEL, &request, sizeof(request), 0)) ==
	       sizeof(request)) {
		pid_t pid = -1;

		while (waitpid(-1, NULL, WNOHANG) > 0)
			running--;

		if (running < REQUESTS_MAX)
			pid = fork();
		if (!pid) {
			helper_run_request(&request);
			_exit(0);
		}

		running += pid > 0;
		if (pid < 0 && request.action.kind != DAEMON_KILL)
			log_error(
				"a hook was not run: %d are still running, or there is no memory for another",
				running);
	}
}

static void helper_run(const struct helper *helper, int *fds)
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

	helper_serve();
	paused_disarm(FD_HOST);
	paused_resume_all(FD_PAUSED, FD_PROC);
	poll(NULL, 0, LINGER_MS);
	paused_resume_all(FD_PAUSED, FD_PROC);
	paused_unpin(&helper->daemon);
}

static int helper_pin(struct helper *helper, const struct daemon_sensor *sensor)
{
	int err = process_read_pid(sensor->config.bpf.proc_fd, getpid(), &helper->daemon);

	if (!err && paused_pin(daemon_bpf_paused_fd(sensor->bpf), &helper->daemon))
		log_line(
			LOG_LEVEL_VERBOSE,
			"nothing can be pinned in /sys/fs/bpf, so only the keeper can resume after a crash");
	return err;
}

int helper_start(struct helper *helper, const struct daemon_sensor *sensor)
{
	int channel[2];
	int err = helper->daemon.pid ? 0 : helper_pin(helper, sensor);

	if (err || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel))
		return err ?: last_error();

	fd_close(&helper->fd);
	helper->fd = channel[0];
	helper->pid = fork();
	if (!helper->pid) {
		helper_run(helper, (int[FD_END]){ [FD_CHANNEL] = channel[1],
						  [FD_PAUSED] = daemon_bpf_paused_fd(sensor->bpf),
						  [FD_HOST] = daemon_bpf_host_fd(sensor->bpf),
						  [FD_PROC] = sensor->config.bpf.proc_fd });
		_exit(0);
	}

	err = helper->pid < 0 ? last_error() : 0;
	daemon_bpf_host(sensor->bpf)->keeper_pid = (uint32_t)helper->pid;
	close(channel[1]);
	return err;
}

void helper_notify(const struct helper *helper, const struct daemon_action *action,
		   const struct daemon_rules *rules)
{
	struct hook_request request;

	if (rules->policy.dry_run ||
	    (action->kind != DAEMON_KILL && !hook_is_due(action, &rules->hooks)))
		return;

	request = hook_pack(action, &rules->hooks);
	send(helper->fd, &request, sizeof(request), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void helper_finish(struct helper *helper)
{
	fd_close(&helper->fd);
	if (helper->pid > 0)
		waitpid(helper->pid, NULL, 0);
	helper->pid = 0;
}
