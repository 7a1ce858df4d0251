/* Hands each observation to the policy, and carries out the actions. Nothing here allocates or
 * waits. */
#include "base/clock.h"
#include "daemon/kill.h"
#include "daemon/loop.h"
#include "daemon/sensor/paused.h"

static void dispatch_on(struct daemon *daemon, const struct daemon_action *action)
{
	struct daemon_sensor *sensor = &daemon->sensor;

	switch (action->kind) {
	case DAEMON_GRANT:
		daemon_sensor_grant(sensor, action, daemon_policy_interval_ns(&daemon->policy));
		break;
	case DAEMON_SCAN:
		sensor->scan_wanted = true;
		break;
	case DAEMON_RESUME:
		paused_resume_all(daemon_bpf_paused_fd(sensor->bpf), sensor->config.bpf.proc_fd);
		break;
	case DAEMON_STOP:
		if (!daemon->policy.config.dry_run)
			victim_stop(sensor, &action->candidate, action->limit_bytes);
		break;
	case DAEMON_KILL:
		victim_kill(sensor, &action->candidate);
		break;
	default:
		break;
	}
}

void daemon_observe(void *context, struct daemon_observation *seen)
{
	struct daemon *daemon = context;
	const struct daemon_policy *policy = &daemon->policy;

	seen->time_ns = daemon->epoch_ns + clock_now_ns();
	daemon_policy_step(&daemon->policy, seen);
	daemon->sensor.victim = daemon_policy_victim(policy);
	daemon->rounds += seen->kind == DAEMON_SAW_ROOM;

	for (size_t i = 0; i < policy->action_count; i++)
		dispatch_on(daemon, &policy->actions[i]);

	event_log_later(daemon, &(struct daemon_record){ .type = RECORD_OBSERVATION,
							 .observation = *seen });
	for (size_t i = 0; i < policy->action_count; i++) {
		daemon->actions[policy->actions[i].kind]++;
		helper_notify(&daemon->helper, &policy->actions[i], &daemon->rules);
		event_log_later(daemon, &(struct daemon_record){ .type = RECORD_ACTION,
								 .action = policy->actions[i] });
	}
}
