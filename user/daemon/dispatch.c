/* Hands each observation to the policy, and carries out the actions. Nothing here allocates or
 * waits. */
#include "base/clock.h"
#include "daemon/kill.h"
#include "daemon/loop.h"
#include "daemon/sensor/paused.h"

static void act_on(struct guard *guard, const struct guard_action *action)
{
	struct sentry *sentry = &guard->sentry;

	switch (action->kind) {
	case GUARD_GRANT:
		sentry_grant(sentry, action, guard_policy_interval_ns(&guard->policy));
		break;
	case GUARD_CENSUS:
		sentry->census_wanted = true;
		break;
	case GUARD_RESUME:
		paused_resume_all(probe_paused_fd(sentry->probe), sentry->config.probe.proc_fd);
		break;
	case GUARD_STOP:
		if (!guard->policy.config.dry_run)
			victim_stop(sentry, &action->suspect, action->limit_bytes);
		break;
	case GUARD_KILL:
		victim_kill(sentry, &action->suspect);
		break;
	default:
		break;
	}
}

void act_observe(void *context, struct guard_observation *seen)
{
	struct guard *guard = context;
	const struct guard_policy *policy = &guard->policy;

	seen->time_ns = guard->epoch_ns + clock_now_ns();
	guard_policy_step(&guard->policy, seen);
	guard->sentry.victim = guard_policy_victim(policy);
	guard->rounds += seen->kind == GUARD_SAW_ROOM;

	for (size_t i = 0; i < policy->action_count; i++)
		act_on(guard, &policy->actions[i]);

	tell_later(guard,
		   &(struct daemon_record){ .type = RECORD_OBSERVATION, .observation = *seen });
	for (size_t i = 0; i < policy->action_count; i++) {
		guard->actions[policy->actions[i].kind]++;
		warden_notify(&guard->warden, &policy->actions[i], &guard->rules);
		tell_later(guard, &(struct daemon_record){ .type = RECORD_ACTION,
							   .action = policy->actions[i] });
	}
}
