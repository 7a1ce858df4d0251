#include "daemon/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/packet.h"
#include "daemon/hook.h"
#include "daemon/sensor/paused.h"

/* Hooks that hang must not pile up on a host that is short of memory. */
#define REQUESTS_MAX 16

/* The helper's descriptors. It closes all others, including the links of the BPF programs. */
enum {
	FD_CHANNEL = STDERR_FILENO + 1,
	FD_PAUSED,
	FD_HOST,
	FD_PROC,
	FD_END
};

enum request_kind {
	REQUEST_RELEASE,
	REQUEST_HOOK,
	REQUEST_EVIDENCE, /* with the child's end of its socket */
};

struct request {
	enum request_kind kind;
	union {
		struct kill_result killed;
		struct hook_request hook;
		struct evidence_request evidence;
	};
};

static void helper_run_request(struct request *request, int fd)
{
	const struct process *killed = request->killed.killed;

	close(FD_CHANNEL);
	if (request->kind == REQUEST_EVIDENCE)
		evidence_gather(&request->evidence, FD_PROC, fd);
	if (request->kind == REQUEST_HOOK) {
		closefrom(FD_CHANNEL);
		hook_run(&request->hook);
		return;
	}

	for (size_t i = 0; i < KILL_RELEASES_MAX && killed[i].pid; i++)
		process_kill_and_release(FD_PROC, &killed[i]);
}

static void helper_serve(void)
{
	struct request request;
	int running = 0, fds[PACKET_FDS];

	while (!packet_receive(FD_CHANNEL, &request, sizeof(request), fds)) {
		bool is_hook = request.kind == REQUEST_HOOK;
		pid_t pid = -1;

		while (waitpid(-1, NULL, WNOHANG) > 0)
			running--;

		if (running < REQUESTS_MAX * (is_hook ? 1 : 2))
			pid = fork();
		if (!pid) {
			helper_run_request(&request, fds[0]);
			_exit(0);
		}

		fd_close(&fds[0]);
		running += pid > 0;
		if (pid < 0 && is_hook)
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
	prctl(PR_SET_NAME, "hwd-helper");
	log_set_sink(NULL, NULL);

	file_keep_only(fds, FD_END);
	helper_serve();
	paused_disarm(FD_HOST);
	paused_resume_and_wait(FD_PAUSED, FD_PROC);
	paused_unpin(&helper->daemon);
}

static int helper_pin(struct helper *helper, const struct daemon_sensor *sensor)
{
	int err = process_read_pid(sensor->config.bpf.proc_fd, getpid(), &helper->daemon);

	if (!err && paused_pin(daemon_bpf_paused_fd(sensor->bpf), &helper->daemon))
		log_line(
			LOG_LEVEL_VERBOSE,
			"nothing can be pinned in /sys/fs/bpf, so only the helper can resume after a crash");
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
	fcntl(helper->fd, F_SETFL, O_NONBLOCK);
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

static void helper_send(const struct helper *helper, const struct request *request)
{
	packet_send(helper->fd, request, sizeof(*request), NULL, 0);
}

void helper_release_memory(const struct helper *helper, const struct kill_result *result)
{
	if (result->killed[0].pid)
		helper_send(helper, &(struct request){ .killed = *result });
}

void helper_run_hooks(const struct helper *helper, const struct daemon_action *action,
		      const struct daemon_hooks *hooks)
{
	struct request request = { .kind = REQUEST_HOOK };

	if (hook_request_for_action(action, hooks, &request.hook))
		helper_send(helper, &request);
}

void helper_run_warning_hook(const struct helper *helper, const struct unit_forecast *unit,
			     const struct daemon_hooks *hooks)
{
	struct request request = { .kind = REQUEST_HOOK };

	if (hook_request_for_warning(unit, hooks, &request.hook))
		helper_send(helper, &request);
}

int helper_gather_evidence(const struct helper *helper, const struct evidence_request *request)
{
	const struct request whole = { .kind = REQUEST_EVIDENCE, .evidence = *request };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return last_error();

	/* If the request is lost, the socket reads as empty. */
	packet_send(helper->fd, &whole, sizeof(whole), &ends[1], 1);
	close(ends[1]);
	return ends[0];
}

void helper_finish(struct helper *helper)
{
	fd_close(&helper->fd);
	if (helper->pid > 0)
		waitpid(helper->pid, NULL, 0);
	helper->pid = 0;
}
