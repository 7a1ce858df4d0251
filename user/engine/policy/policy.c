/* The policy's entry point: records an observation, then lets each part of the policy decide. */
#include "engine/policy/state.h"

/* Room for actions is made in advance, so that a step rarely allocates when memory is short. */
#define ACTIONS_PER_SLOT 8
#define ACTIONS_PER_RUN 16

/* How many new jobs are kept queued, so that admission has one to hold or to fill a gap with. */
#define LOOKAHEAD_JOBS 2

/* With more active jobs than this, some observations skip part or all of the decision. */
#define MANY_JOBS 32

int policy_new(const struct policy_config *config, struct policy **policy)
{
	uint64_t slots = policy_config_max_slots(config);
	size_t actions = slots * ACTIONS_PER_SLOT + ACTIONS_PER_RUN;

	if (!config->slots || slots > POLICY_MAX_SLOTS || !config->poll_ns)
		return -EINVAL;

	*policy = calloc(1, sizeof(**policy));
	if (!*policy)
		return -ENOMEM;

	(*policy)->action_room = actions;
	(*policy)->actions = calloc(actions, sizeof(struct action));
	if (!(*policy)->actions) {
		free(TAKE(*policy));
		return -ENOMEM;
	}

	(*policy)->config = *config;
	(*policy)->page_out_bytes_per_s = config->page_out_bytes_per_s;
	(*policy)->chunk_items = MAX(config->chunk_items, 1);
	(*policy)->granted.line_bytes = UINT64_MAX;
	(*policy)->deadline_ns = UINT64_MAX;
	budget_update_room(*policy, config->available_bytes);
	return 0;
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;

	while (policy->oldest)
		job_remove(policy, policy->oldest);
	free(policy->actions);
	free(policy);
}

void policy_emit(struct policy *policy, struct action action)
{
	if (policy->action_count == policy->action_room) {
		struct action *more =
			reallocarray(policy->actions, 2 * policy->action_room, sizeof(*more));

		if (!more) {
			policy->lost_action = true;
			return;
		}
		policy->actions = more;
		policy->action_room *= 2;
	}
	policy->actions[policy->action_count++] = action;
}

static void policy_note_peak(struct policy *policy, uint64_t peak_bytes)
{
	policy->totals.peak_bytes = MAX(policy->totals.peak_bytes, peak_bytes);
}

static void policy_note_job(struct policy *policy, struct job *job, const struct observation *seen)
{
	switch (seen->kind) {
	case OBSERVED_SAMPLE:
		job->attempt.usage_bytes = seen->usage_bytes;
		break;
	case OBSERVED_USAGE:
		job->attempt.usage_bytes = seen->usage_bytes;
		job->attempt.peak_bytes =
			MAX(job->attempt.peak_bytes,
			    MAX(seen->usage_bytes + seen->paged_bytes, seen->peak_bytes));
		job->attempt.shmem_bytes = seen->shmem_bytes;
		job->attempt.swap_bytes = seen->swap_bytes;
		job->attempt.paged_bytes = seen->paged_bytes;
		job->attempt.exact = seen->exact || seen->lower_bound;
		job->attempt.unpausable |= seen->unpausable;
		disturbance_note(job, seen);
		job->attempt.braked |= seen->braked;
		break;
	case OBSERVED_KILLED:
		stop_note_killed(policy, job, seen);
		break;
	case OBSERVED_EVICTED:
		if (job_is_live(job))
			stop_begin(policy, job,
				   stop_at_limit(policy, job, REASON_DAEMON,
						 budget_line_bytes(policy)));
		break;
	case OBSERVED_LOOKED:
		irreversible_note_look(policy, job, seen);
		break;
	case OBSERVED_PAGED_OUT:
		paging_note_end(policy, job, seen);
		break;
	case OBSERVED_EXITED:
		if (job_is_live(job))
			job->attempt.leftovers_ns =
				(job->state == JOB_PAUSED ? job->attempt.paused_ns :
							    policy->now_ns) +
				policy->config.grace_ns;
		break;
	case OBSERVED_ENDED:
		job->attempt.peak_bytes = MAX(job->attempt.peak_bytes, seen->peak_bytes);
		policy_note_peak(policy, job->attempt.peak_bytes);
		policy->totals.paged_out_bytes += seen->swap_bytes;
		irreversible_note_end(policy, job, seen);
		standoff_note_progress(policy);
		outcome_decide(policy, job, seen);
		break;
	default:
		break;
	}
}

static int policy_note(struct policy *policy, const struct observation *seen)
{
	struct job *job;

	switch (seen->kind) {
	case OBSERVED_SUBMIT:
		return job_submit(policy, seen);
	case OBSERVED_POLL:
		policy->waiting_steps = seen->waiting_steps;
		policy->resting_id = seen->job;
		standoff_note_poll(policy, seen);
		units_note_poll(policy, seen);
		projection_note_poll(policy);
		estimate_note_poll(policy);
		sizing_note_poll(policy);
		admission_note_pressure(policy, seen);
		peers_note_poll(policy, seen);
		__attribute__((fallthrough));
	case OBSERVED_SHORTAGE:
		budget_update_room(policy, seen->available_bytes);
		if (seen->kind == OBSERVED_POLL)
			budget_follow_room(policy);
		policy->swap_free_bytes = seen->swap_bytes;
		__attribute__((fallthrough));
	case OBSERVED_MEASURED:
		policy_note_peak(policy, seen->peak_bytes);
		policy->round_over = true;
		policy->measure_pending = false;
		return 0;
	case OBSERVED_SUSPEND:
		pause_suspend(policy);
		return 0;
	case OBSERVED_CONTINUE:
		pause_continue(policy);
		return 0;
	case OBSERVED_INTERRUPT:
		stop_everything(policy);
		return 0;
	case OBSERVED_SET_SLOTS:
		control_set_slots(policy, seen->slots);
		return 0;
	case OBSERVED_SET_BUDGET:
		control_set_budget(policy, seen->budget_bytes);
		return 0;
	case OBSERVED_SIGNALLED:
		units_note_signal(policy, seen->job);
		return 0;
	case OBSERVED_DRAIN:
		control_drain(policy);
		return 0;
	case OBSERVED_CANCEL:
		control_cancel(policy, seen->job, REASON_CANCELLED);
		return 0;
	case OBSERVED_WITHDRAWN:
		control_cancel(policy, seen->job, REASON_INTERRUPT);
		return 0;
	default:
		job = job_find_active(policy, seen->job);
		if (job)
			policy_note_job(policy, job, seen);
		return 0;
	}
}

/* A submit or an exit cannot raise usage past a line, so in a large batch it skips the ladder. */
static bool policy_can_skip_ladder(const struct policy *policy, enum observation_kind kind)
{
	return (kind == OBSERVED_SUBMIT || kind == OBSERVED_ENDED) &&
	       policy->totals.active > MANY_JOBS && !policy->totals.paused &&
	       !policy->config.has_dependents;
}

static void policy_decide(struct policy *policy, enum observation_kind kind)
{
	control_advance(policy);
	if (!policy_can_skip_ladder(policy, kind)) {
		stop_advance(policy);
		ladder_run_checks(policy);
	}
	admission_run(policy, kind == OBSERVED_POLL);
	budget_grant(policy);
	peers_note_decision(policy);
}

/*
 * A decision visits every job. So with many jobs, several observations that are not urgent share
 * one decision. Those are samples, which the brake backs up, and submits while no slot is free. The
 * next poll always decides.
 */
static bool policy_can_defer_decision(struct policy *policy, enum observation_kind kind)
{
	bool no_slot =
		policy->totals.active >= policy->config.slots && !policy->config.has_dependents;

	return (kind == OBSERVED_SAMPLE || (kind == OBSERVED_SUBMIT && no_slot)) &&
	       ++policy->undecided * MANY_JOBS < policy->totals.active;
}

static uint64_t policy_job_deadline_ns(const struct policy *policy, const struct job *job)
{
	/* A root's leftovers may get longer, and then each poll checks them. */
	uint64_t deadline_ns =
		job->attempt.leftovers_ns > policy->now_ns ? job->attempt.leftovers_ns : UINT64_MAX;

	if (job->state != JOB_RUNNING)
		return job_is_stopping(job) ? job->attempt.escalation.deadline_ns : UINT64_MAX;
	if (!policy->config.timeout_ns)
		return deadline_ns;

	return MIN(deadline_ns,
		   job->attempt.started_ns + job->attempt.waited_ns + policy->config.timeout_ns);
}

static void policy_update_totals(struct policy *policy)
{
	uint64_t usage_bytes = 0, paused = 0, paged_out = 0, unscheduled = 0,
		 deadline_ns = UINT64_MAX;

	for_each_active_job(job, policy) {
		job->attempt.exact = false;
		usage_bytes += job->attempt.usage_bytes;
		paused += job->state == JOB_PAUSED;
		paged_out += job_is_paged_out(job) || job_is_paging(job);
		unscheduled += job_is_unscheduled(job);
		deadline_ns = MIN(deadline_ns, policy_job_deadline_ns(policy, job));
	}

	if (policy->totals.queued && policy->next_start_ns > policy->now_ns)
		deadline_ns = MIN(deadline_ns, policy->next_start_ns);

	policy->totals.usage_bytes = usage_bytes;
	policy->totals.paused = paused;
	policy->totals.paged_out = paged_out;
	policy->totals.unscheduled = unscheduled;
	policy->deadline_ns = policy->suspended ? UINT64_MAX : deadline_ns;
	policy->undecided = 0;
}

int policy_step(struct policy *policy, const struct observation *observation,
		const struct action **actions)
{
	int err;

	policy->now_ns = MAX(policy->now_ns, observation->time_ns);
	policy->totals.wall_ns = policy->now_ns;
	policy->action_count = 0;
	policy->lost_action = false;
	policy->round_over = false;
	*actions = policy->actions;

	err = policy_note(policy, observation);
	if (err)
		return err;

	/* Wait for the end of the round: until then, some jobs' figures are stale. */
	if (observation->kind == OBSERVED_USAGE ||
	    policy_can_defer_decision(policy, observation->kind))
		return 0;

	if (!policy->suspended)
		policy_decide(policy, observation->kind);

	policy_update_totals(policy);
	*actions = policy->actions;
	return policy->lost_action ? -ENOMEM : (int)policy->action_count;
}

uint64_t policy_deadline_ns(const struct policy *policy)
{
	return policy->deadline_ns;
}

bool policy_wants_jobs(const struct policy *policy)
{
	uint64_t fresh = 0;

	for (struct job *job = job_oldest_queued(policy); job; job = job->younger)
		fresh += job->state == JOB_QUEUED && !job->attempts && job->role == ROLE_ORDINARY;

	return policy->phase == PHASE_OPEN && fresh < LOOKAHEAD_JOBS;
}

bool policy_wants_activity(const struct policy *policy)
{
	return policy->is_crowded || policy->totals.paused || units_root_has_exited(policy) ||
	       (policy->totals.queued && policy->config.has_dependents);
}

bool policy_is_idle(const struct policy *policy)
{
	for_each_job(job, policy) {
		if (job->state != JOB_SURVIVOR || policy->phase != PHASE_ENDING)
			return false;
	}
	return true;
}

const struct policy_totals *policy_totals(const struct policy *policy)
{
	return &policy->totals;
}

const struct policy_config *policy_settings(const struct policy *policy)
{
	return &policy->config;
}
