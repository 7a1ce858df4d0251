#include "daemon/hook.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <systemd/sd-bus.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/memlock.h"
#include "daemon/messages.h"
#include "daemon/slurm.h"
#include "daemon/trace_format.h"

struct variable {
	const char *name, *text; /* with no text, the value is the number */
	uint64_t number;
};

bool hook_request_for_action(const struct daemon_action *action, const struct daemon_hooks *hooks,
			     struct hook_request *request)
{
	request->action = *action;
	if (action->kind == DAEMON_STOPPED) {
		request->occasion = HOOK_STOP_BEGUN;
		if (action->candidate.kind == VICTIM_SLURM_JOB)
			request->slurm_requeues = hooks->slurm_requeues;
		snprintf(request->program, HOOK_MAX_BYTES, "%s", hooks->script_before ?: "");
	} else if (action->kind == DAEMON_GONE || action->kind == DAEMON_SURVIVOR) {
		request->occasion = HOOK_STOP_ENDED;
		request->notifies_desktop = hooks->notifies_desktop;
		snprintf(request->shell_text, HOOK_MAX_BYTES, "%s", hooks->on_stop ?: "");
		snprintf(request->program, HOOK_MAX_BYTES, "%s", hooks->script_after ?: "");
	}
	return request->slurm_requeues || request->notifies_desktop || *request->shell_text ||
	       *request->program;
}

bool hook_request_for_warning(const struct unit_forecast *unit, const struct daemon_hooks *hooks,
			      struct hook_request *request)
{
	request->occasion = HOOK_WARNING;
	request->unit = *unit;
	snprintf(request->shell_text, HOOK_MAX_BYTES, "%s", hooks->on_warning ?: "");
	return *request->shell_text;
}

static void hook_export(const struct variable *variables, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char number[24];

		snprintf(number, sizeof(number), "%" PRIu64, variables[i].number);
		setenv(variables[i].name, variables[i].text ?: number, 1);
	}
}

static void hook_export_stop(const struct daemon_action *action, const char *slurm_job)
{
	const struct candidate *victim = &action->candidate;
	const struct variable variables[] = {
		{ "HIGHWATER_VICTIM", .text = victim_kind_names[victim->kind] },
		{ "HIGHWATER_REASON", .text = daemon_reason_names[action->reason] },
		{ "HIGHWATER_RULE", .text = victim_rule_names[victim->rule] },
		{ "HIGHWATER_NAME", .text = victim->name },
		{ "HIGHWATER_CGROUP", .text = victim->cgroup },
		{ "HIGHWATER_PID", .number = victim->pid },
		{ "HIGHWATER_UID", .number = victim->uid },
		{ "HIGHWATER_SLURM_JOB", .text = *slurm_job ? slurm_job : "0" },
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

	hook_export(variables, ARRAY_SIZE(variables));
}

static void hook_export_warning(const struct unit_forecast *unit)
{
	char text[WARNING_BYTES];
	const struct variable variables[] = {
		{ "HIGHWATER_MESSAGE", .text = text },
		{ "HIGHWATER_NAME", .text = unit->name },
		{ "HIGHWATER_CGROUP", .text = unit->cgroup },
		{ "HIGHWATER_PID", .number = unit->pid },
		{ "HIGHWATER_USAGE_BYTES", .number = unit->usage_bytes },
		{ "HIGHWATER_GROWTH_BYTES",
		  .number = unit->trend.rise_bytes ?: unit->squeezing_bytes },
		{ "HIGHWATER_GROWTH_SECONDS", .number = unit->trend.duration_ns / SECOND_NS },
		{ "HIGHWATER_RESERVE_IN_SECONDS", .number = unit->reserve_in_ns / SECOND_NS },
	};

	daemon_message_warning(unit, text);
	hook_export(variables, ARRAY_SIZE(variables));
}

/* systembus-notify shows this signal on the desktop. D-Bus accepts only valid UTF-8. */
static void hook_notify_desktop(const struct candidate *victim)
{
	CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO_FREE char *name = daemon_message_name(victim);
	AUTO_FREE char *text = text_format("Memory ran short, so %s was stopped", name ?: "");
	AUTO_FREE char *escaped = text_escape(text ?: "");
	int err = sd_bus_open_system(&bus);

	if (err >= 0)
		err = sd_bus_emit_signal(bus, "/", "net.nuetzlich.SystemNotifications", "Notify",
					 "ss", "highwaterd", escaped ?: "");
	if (err < 0)
		log_errno(err, "-n: cannot reach the system's D-Bus");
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
	bool is_warning = request->occasion == HOOK_WARNING;
	char slurm_job[SLURM_JOB_BYTES];
	sigset_t none;

	/* A hook is an ordinary process, which the daemon and the kernel may stop. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	setpriority(PRIO_PROCESS, 0, 0);
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	memlock_set_oom_score("0");
	unsetenv("NOTIFY_SOCKET");

	names_slurm_job(request->action.candidate.cgroup, slurm_job);
	if (is_warning)
		hook_export_warning(&request->unit);
	else
		hook_export_stop(&request->action, slurm_job);

	if (request->slurm_requeues)
		slurm_requeue(slurm_job, request->slurm_requeues);
	if (request->notifies_desktop)
		hook_notify_desktop(&request->action.candidate);
	if (*request->shell_text)
		hook_spawn(is_warning ? "--on-warning" : "--on-stop",
			   (const char *[]){ "/bin/sh", "-c", request->shell_text, NULL });
	if (*request->program)
		hook_spawn(request->occasion == HOOK_STOP_BEGUN ? "-P" : "-N",
			   (const char *[]){ request->program, NULL });
}
