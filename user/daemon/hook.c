#include "daemon/hook.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/log.h"
#include "daemon/memlock.h"
#include "daemon/sensor/unit.h"
#include "daemon/slurm.h"
#include "daemon/trace_format.h"

bool hook_is_due(const struct daemon_action *action, const struct daemon_hooks *hooks)
{
	if (action->kind == DAEMON_STOP)
		return hooks->slurm_requeues && action->candidate.unit == VICTIM_SLURM_JOB;

	return (action->kind == DAEMON_GONE || action->kind == DAEMON_SURVIVOR) &&
	       (hooks->on_stop || hooks->script);
}

struct hook_request hook_pack(const struct daemon_action *action, const struct daemon_hooks *hooks)
{
	struct hook_request request = { .action = *action,
					.slurm_requeues = hooks->slurm_requeues };

	snprintf(request.on_stop, sizeof(request.on_stop), "%s", hooks->on_stop ?: "");
	snprintf(request.script, sizeof(request.script), "%s", hooks->script ?: "");
	return request;
}

static void hook_set_environment(const struct daemon_action *action)
{
	const struct candidate *victim = &action->candidate;
	const struct {
		const char *name, *text;
		uint64_t number;
	} variables[] = {
		{ "HIGHWATER_VICTIM", .text = victim_kind_names[victim->unit] },
		{ "HIGHWATER_REASON", .text = daemon_reason_names[action->reason] },
		{ "HIGHWATER_NAME", .text = victim->name },
		{ "HIGHWATER_CGROUP", .text = victim->cgroup },
		{ "HIGHWATER_PID", .number = victim->pid },
		{ "HIGHWATER_UID", .number = victim->uid },
		{ "HIGHWATER_SLURM_JOB", .number = unit_slurm_job(victim->cgroup) },
		{ "HIGHWATER_PROCESSES", .number = victim->processes },
		{ "HIGHWATER_USAGE_BYTES", .number = victim->usage_bytes },
		{ "HIGHWATER_GROWTH_BYTES", .number = victim->growth_bytes },
		{ "HIGHWATER_AVAILABLE_BYTES", .number = action->room.available_bytes },
		{ "HIGHWATER_SWAP_FREE_BYTES", .number = action->room.swap_free_bytes },
		{ "HIGHWATER_SURVIVED", .number = action->kind == DAEMON_SURVIVOR },
		{ "EARLYOOM_NAME", .text = victim->name },
		{ "EARLYOOM_PID", .number = victim->pid },
		{ "EARLYOOM_UID", .number = victim->uid },
		{ "EARLYOOM_VM_RSS_MB", .number = victim->own_usage_bytes / MIB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		char number[24];

		snprintf(number, sizeof(number), "%" PRIu64, variables[i].number);
		setenv(variables[i].name, variables[i].text ?: number, 1);
	}
}

static void hook_spawn(const char *flag, const char *const *argv)
{
	int status = 0;
	pid_t pid;
	int err = posix_spawn(&pid, argv[0], NULL, NULL, (char *const *)argv, environ);

	if (err)
		log_errno(-err, "%s: cannot run %s", flag, argv[0]);
	else if (waitpid(pid, &status, 0) == pid && status)
		log_error("%s has failed with %s %d", flag,
			  WIFEXITED(status) ? "exit status" : "signal",
			  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

void hook_run(const struct hook_request *request)
{
	sigset_t none;

	/* A hook is an ordinary process, which the daemon and the kernel may stop. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	setpriority(PRIO_PROCESS, 0, 0);
	memlock_set_oom_score("0");
	unsetenv("NOTIFY_SOCKET");

	if (request->action.kind == DAEMON_STOP) {
		slurm_requeue(unit_slurm_job(request->action.candidate.cgroup),
			      request->slurm_requeues);
		return;
	}

	hook_set_environment(&request->action);
	if (*request->on_stop)
		hook_spawn("--on-stop",
			   (const char *[]){ "/bin/sh", "-c", request->on_stop, NULL });
	if (*request->script)
		hook_spawn("-N", (const char *[]){ request->script, NULL });
}
