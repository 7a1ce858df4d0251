/* Gives each observation to the policy, and carries out the actions before logging them. */
#include "base/clock.h"
#include "daemon/loop.h"

/* Returns true if it has tried to signal a victim, and then fills in result. */
static bool dispatch_action(struct daemon *daemon, const struct daemon_action *action,
			    struct kill_result *result)
{
	struct daemon_sensor *sensor = &daemon->sensor;

	switch (action->kind) {
	case DAEMON_GRANT:
		daemon_sensor_grant(sensor, action, daemon_policy_interval_ns(&daemon->policy));
		return false;
	case DAEMON_SCAN:
		sensor->scan_wanted = true;
		return false;
	case DAEMON_RESUME:
		daemon_brake_release_all(&sensor->brake);
		return false;
	case DAEMON_STOP:
		victim_details_begin_stop(daemon, action);
		if (daemon->policy.config.dry_run)
			return false;

		sensor->stop = ++daemon->last_stop;
		kill_mark_victim(sensor, &daemon->policy.choice, action->margin_bytes);
		daemon_brake_tally(&sensor->brake);
		*result = kill_terminate(sensor, action->candidate.main_pid);
		return true;
	case DAEMON_KILL:
		*result = kill_destroy(sensor);
		return true;
	case DAEMON_SURVIVOR:
		/* The marks stay, so that later scans pass over these processes. */
		sensor->stop = 0;
		return false;
	case DAEMON_REQUEUE:
	case DAEMON_YIELD:
	case DAEMON_ADMIT:
	case DAEMON_REQUEUED:
		compiler_queue_carry_out(&sensor->compilers, action);
		return false;
	default:
		return false;
	}
}

/* Returns true if signals were sent, and then replaces the observation with their outcome. */
static bool dispatch_observation(struct daemon *daemon, struct daemon_observation *seen)
{
	const struct daemon_policy *policy = &daemon->policy;
	struct daemon_sensor *sensor = &daemon->sensor;
	struct kill_result result;
	bool has_signalled = false;

	seen->time_ns = daemon->epoch_ns + clock_now_ns();
	daemon_policy_step(&daemon->policy, seen);
	for (size_t i = 0; i < policy->action_count; i++)
		has_signalled |= dispatch_action(daemon, &policy->actions[i], &result);
	if (sensor->stop && !daemon_policy_is_stopping(policy)) {
		daemon_bpf_clear_marks(sensor->bpf, sensor->stop);
		sensor->stop = 0;
	}

	event_log_observation(daemon, seen);
	for (size_t i = 0; i < policy->action_count; i++)
		event_log_action(daemon, &policy->actions[i]);
	if (!has_signalled)
		return false;

	helper_release_memory(&daemon->helper, &result);
	*seen = (struct daemon_observation){ .kind = DAEMON_SAW_SIGNALS,
					     .room = seen->room,
					     .outcome = result.outcome };
	return true;
}

void daemon_observe(void *context, struct daemon_observation *seen)
{
	while (dispatch_observation(context, seen))
		;
}
