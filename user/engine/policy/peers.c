/*
 * This run's part in sharing the host with other runs: what it claims, and what it does with the
 * share that it is told. rules/shares.h has the rules that all runs follow.
 */
#include "engine/policy/state.h"

/* The other runs learn of a stop, and of the room that it has freed, within this many polls. */
#define FREEING_POLLS 3

/* How long a paused job waits for another run to yield, beyond the patience that both have. */
#define YIELD_WAIT_NS (2 * SECOND_NS)

void peers_note_poll(struct policy *policy, const struct observation *poll)
{
	policy->share = poll->share;
	if (poll->share.peers_work)
		policy->progress_ns = policy->now_ns;
}

/* A budget that the user has given bounds only this run. */
static uint64_t peers_budget_bytes(const struct policy *policy)
{
	return policy->config.budget_given ? UINT64_MAX : policy->config.budget_bytes;
}

/* What all runs together may commit. */
uint64_t peers_total_bytes(const struct policy *policy)
{
	return MIN(policy->room_bytes + policy->share.peers_bytes, peers_budget_bytes(policy));
}

/* Whether the other runs leave this one room to have committed total_bytes. */
bool peers_allow(const struct policy *policy, uint64_t total_bytes)
{
	return !policy->share.runs || total_bytes <= policy->share.allowance_bytes;
}

static bool peers_have_kept_waiting_long(const struct policy *policy)
{
	return policy->waiting_since_ns &&
	       policy->now_ns - policy->waiting_since_ns >= policy->config.max_wait_ns;
}

/* As peers_allow(), for a run's only job. That must start in the end, whatever the others claim. */
bool peers_allow_first(const struct policy *policy, uint64_t total_bytes)
{
	return peers_allow(policy, total_bytes) || policy->share.has_turn ||
	       policy->config.runs_once || peers_have_kept_waiting_long(policy);
}

/* Whether they hold enough to be worth waiting for. Those that wait for their turn free nothing. */
bool peers_are_large(const struct policy *policy)
{
	return policy->share.peers_bytes >= budget_min_gain_bytes(policy) / 4 &&
	       (policy->share.peers_work || policy->share.peers_are_blocked);
}

/* The host's figure shows what another run has taken before that run's claim does. */
bool peers_may_explain(const struct policy *policy, const struct job *job)
{
	return policy->share.runs && budget_alone_bytes(policy) >= policy->room_bytes &&
	       (job->state != JOB_PAUSED ||
		job_paused_ns(policy, job) < SETTLING_POLLS * policy->config.poll_ns);
}

/* Whether it is the other runs that keep the paused jobs from growing. */
static bool peers_hold_room(const struct policy *policy)
{
	return peers_are_large(policy) && budget_line_bytes(policy) >= policy->room_bytes;
}

/* Whether the shortage can be left to the runs, which settle among them who yields. */
bool peers_will_settle(const struct policy *policy)
{
	return peers_hold_room(policy) && !budget_is_urgent(policy);
}

/* Whether another run's attempt is younger than any of this run's, and so should go first. */
bool peers_will_yield(const struct policy *policy, const struct job *needy)
{
	return policy->share.peer_yields && peers_hold_room(policy) &&
	       (double)job_paused_ns(policy, needy) <
		       (double)YIELD_WAIT_NS + (double)job_running_ns(policy, needy) * PATIENCE;
}

static struct job *peers_find_youngest(const struct policy *policy)
{
	struct job *youngest = NULL;

	for_each_active_job(job, policy) {
		if (victim_is_eligible(policy, job) && job_is_leaf(job) &&
		    job->attempt.usage_bytes >= budget_min_gain_bytes(policy) / 4 &&
		    (!youngest || job->attempt.started_ns >= youngest->attempt.started_ns))
			youngest = job;
	}
	return youngest;
}

void peers_check_yield(struct policy *policy)
{
	struct job *youngest = policy->share.must_yield ? peers_find_youngest(policy) : NULL;

	if (youngest && !stop_is_pending(policy) && stop_require_exact_usage(policy, NULL)) {
		policy->share.must_yield = false;
		victim_evict(policy, youngest,
			     (struct action){ .reason = REASON_PEERS,
					      .usage_bytes = budget_used_bytes(policy),
					      .limit_bytes = policy->share.bytes });
	}
}

/*
 * A job that would not fit if the other runs had gone waits for other programs, and not for them.
 */
static bool peers_keep_job_waiting(const struct policy *policy)
{
	const struct job *next = policy->share.runs ? job_oldest_queued(policy) : NULL;

	return next && (policy->hold == REASON_PEERS || policy->hold == REASON_OTHERS) &&
	       next->reservation_bytes <= policy->room_bytes + policy->share.peers_bytes;
}

/* Call after each decision. */
void peers_note_decision(struct policy *policy)
{
	bool waits = policy->leader_waits_for_peers || peers_keep_job_waiting(policy);

	policy->waiting_since_ns = waits ? policy->waiting_since_ns ?: MAX(policy->now_ns, 1) : 0;
	if (policy->share.runs && stop_is_pending(policy))
		policy->freeing_until_ns = policy->now_ns + FREEING_POLLS * policy->config.poll_ns;
}

static void peers_claim_attempts(const struct policy *policy, uint64_t epoch_ns,
				 struct claim *claim)
{
	const struct job *youngest = peers_find_youngest(policy);
	bool lacks_room = policy->totals.paused && peers_hold_room(policy);

	claim->youngest_started_ns = youngest ? epoch_ns + youngest->attempt.started_ns : 0;
	for_each_active_job(job, policy) {
		uint64_t started_ns = epoch_ns + job->attempt.started_ns;

		claim->is_working |= job->state == JOB_RUNNING && !policy->idle_since_ns;
		claim->committed_bytes += job->attempt.paged_bytes;
		if (!lacks_room || job->state != JOB_PAUSED || job_gives_way(job) ||
		    job_is_paged_out(job) ||
		    (claim->blocked_started_ns && claim->blocked_started_ns < started_ns))
			continue;

		claim->blocked_started_ns = started_ns;
		claim->blocked_since_ns = epoch_ns + job->attempt.paused_ns;
	}
}

struct claim policy_claim(const struct policy *policy, uint64_t epoch_ns)
{
	const struct estimate estimate = estimate_make(policy);
	const struct job *next = job_oldest_queued(policy);
	uint64_t most_bytes = MIN(policy->config.budget_bytes, peers_total_bytes(policy));
	struct claim claim = {
		.usage_bytes = budget_used_bytes(policy),
		.committed_bytes =
			admission_committed_bytes(policy, &estimate) + way_ahead_bytes(policy),
		.waiting_since_ns =
			policy->waiting_since_ns ? epoch_ns + policy->waiting_since_ns : 0,
		.is_freeing = policy->now_ns < policy->freeing_until_ns,
	};

	/*
	 * A new run is about to start jobs, so one that begins a moment later must wait for those.
	 */
	if (!policy->last_id && policy->polls <= 1)
		return (struct claim){ .demand_bytes = most_bytes,
				       .next_bytes = most_bytes,
				       .waiting_since_ns = epoch_ns };

	peers_claim_attempts(policy, epoch_ns, &claim);
	if (policy->leader_waits_for_peers)
		claim.next_bytes = way_leader_bytes(policy, NULL);
	else if (policy->waiting_since_ns && next)
		claim.next_bytes = MAX(estimate_need_bytes(&estimate, next), most_bytes / 16);

	/* The room that it waits for stays empty, and one long attempt may keep it from ever
	 * sufficing. */
	if (peers_have_kept_waiting_long(policy))
		claim.next_bytes = MIN(claim.next_bytes, policy->share.bytes);

	claim.demand_bytes = claim.waiting_since_ns || policy->totals.paused || policy->hold ?
				     most_bytes :
				     MIN(claim.committed_bytes, most_bytes);
	return claim;
}

struct shares_query policy_shares_query(const struct policy *policy, uint64_t available_bytes)
{
	return (struct shares_query){
		.room_bytes = saturating_sub(budget_used_bytes(policy) + available_bytes,
					     policy->config.reserve_bytes),
		.budget_bytes = peers_budget_bytes(policy),
	};
}
