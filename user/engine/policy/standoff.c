/*
 * Nothing waits for ever. A paused job may hold what the running ones wait for: the other end of a
 * pipe, a lock, a server. So when nothing runs any more, this tries the remedies in the order of
 * their cost, and ends a job only if none is left.
 */
#include "engine/policy/state.h"

/* How long a standstill must last if no thread will wake by itself. */
#define BLOCKED_NS (300 * MS_NS)

/*
 * And if one may. The jobs that have the right of way may then only be asleep, and wake up to grow
 * all at once. So this doubles with each further one.
 */
#define IDLE_NS (5 * SECOND_NS)
#define MAX_DOUBLINGS 16

/* How long a job that has outgrown its reserve waits for idle jobs to free their memory. */
#define OUTGROWN_WAIT_NS (15 * SECOND_NS)

/* Ending a job that holds less than this part of the line would only put the next end off. */
#define ENOUGH_DIVISOR 16

struct standoff {
	struct job *waiter;   /* the oldest job that gives way */
	struct job *largest;  /* of those that are paused at the line */
	struct job *youngest; /* of those that are large enough to be worth ending */
	uint64_t longest_pause_ns;
	bool any_may_end_by_itself;
	bool any_can_be_requeued;
};

void standoff_note_poll(struct policy *policy, const struct observation *poll)
{
	policy->idle_since_ns = poll->idle ? policy->idle_since_ns ?: policy->now_ns : 0;
	policy->spinning_since_ns =
		poll->idle || poll->spinning ? policy->spinning_since_ns ?: policy->now_ns : 0;
	policy->blocked_since_ns = poll->blocked ? policy->blocked_since_ns ?: policy->now_ns : 0;
}

/* What a job does between two polls goes unseen, so a start, a resume or an end counts as work. */
void standoff_note_progress(struct policy *policy)
{
	policy->idle_since_ns = policy->blocked_since_ns = policy->spinning_since_ns = 0;
	policy->has_told_of_stall = false;
}

static bool standoff_has_lasted(const struct policy *policy, uint64_t since_ns, uint64_t wait_ns)
{
	return since_ns && policy->now_ns - since_ns >= MIN(wait_ns, policy->config.max_wait_ns);
}

bool standoff_is_standstill(const struct policy *policy)
{
	uint64_t with_way = 0;

	if (!policy->idle_since_ns)
		return false;

	for_each_active_job(job, policy)
		with_way += job_has_way(job);
	return standoff_has_lasted(policy, policy->blocked_since_ns, BLOCKED_NS) ||
	       standoff_has_lasted(policy, policy->idle_since_ns,
				   IDLE_NS << MIN(saturating_sub(with_way, 1), MAX_DOUBLINGS));
}

static struct standoff standoff_survey(const struct policy *policy, const struct job *sole)
{
	uint64_t enough_bytes = budget_shared_bytes(policy) / ENOUGH_DIVISOR;
	struct standoff found = { 0 };

	for_each_active_job(job, policy) {
		uint64_t usage_bytes = job->attempt.usage_bytes;
		bool is_leaf = job_is_leaf(job);

		if (!job_is_live(job))
			continue;

		found.any_can_be_requeued |=
			victim_is_eligible(policy, job) && job != sole && !job->workers;
		found.any_may_end_by_itself |= is_leaf && job->state == JOB_RUNNING;
		if (is_leaf && usage_bytes >= enough_bytes)
			found.youngest = job;
		if (job_gives_way(job))
			found.waiter = found.waiter ?: job;
		if (job->state != JOB_PAUSED || job_gives_way(job) || paging_must_wait(policy, job))
			continue;

		found.longest_pause_ns = MAX(found.longest_pause_ns, job_paused_ns(policy, job));
		if (!found.largest || usage_bytes > found.largest->attempt.usage_bytes)
			found.largest = job;
	}
	return found;
}

/* The stages of a pipeline have one parent, so the leader most likely waits for a sibling. */
static struct job *standoff_find_sibling(const struct policy *policy, const struct job *leader)
{
	for_each_active_job(job, policy) {
		if (leader && job_gives_way(job) && job->parent_pid == leader->parent_pid)
			return job;
	}
	return NULL;
}

/* A leader that spins in a way that looks like work still does not grow. */
static void standoff_let_next_go(struct policy *policy, struct job *waiter)
{
	const struct job *leader = job_find_active(policy, policy->leader_id);

	if (standoff_is_standstill(policy) ||
	    standoff_has_lasted(policy, policy->spinning_since_ns, IDLE_NS) ||
	    (leader ? policy->now_ns - leader->attempt.grew_ns : job_paused_ns(policy, waiter)) >=
		    policy->config.max_wait_ns) {
		way_give(policy, standoff_find_sibling(policy, leader) ?: waiter);
		way_review(policy);
		pause_review(policy);
	}
}

static bool standoff_is_outgrown(const struct policy *policy, const struct job *job)
{
	return job && policy->config.has_dependents &&
	       job->attempt.usage_bytes > way_reserve_bytes(policy);
}

static uint64_t standoff_idle_wait_ns(const struct policy *policy, const struct standoff *found)
{
	return MIN(standoff_is_outgrown(policy, found->largest) ? OUTGROWN_WAIT_NS : UINT64_MAX,
		   policy->config.max_wait_ns);
}

static bool standoff_is_hopeless(const struct policy *policy, const struct standoff *found)
{
	/* A paused root has processes that do not grow, and so run on. */
	if (found->largest->role == ROLE_ROOT && !policy->idle_since_ns)
		return false;
	if (found->any_may_end_by_itself)
		return standoff_has_lasted(policy, policy->idle_since_ns,
					   standoff_idle_wait_ns(policy, found));

	return standoff_is_standstill(policy) ||
	       found->longest_pause_ns >= policy->config.max_wait_ns;
}

/*
 * The paused jobs may need only a little more, or nothing at all if a system call has taken them
 * past the line. So before one is ended they get half the margin, once.
 */
static bool standoff_reprieve(struct policy *policy)
{
	uint64_t bytes = MAX(budget_used_bytes(policy), budget_line_bytes(policy)) +
			 policy->config.margin_bytes / 2;

	if (policy->reprieve_bytes || bytes > policy->room_bytes)
		return false;

	policy->reprieve_bytes = roundup(bytes, MIB);
	pause_review(policy);
	return true;
}

/* The raised line follows the usage down, until that is well within the usual one. */
void standoff_review_reprieve(struct policy *policy)
{
	uint64_t used_bytes = policy->reprieve_bytes ? budget_used_bytes(policy) : 0;

	policy->reprieve_bytes =
		MIN(policy->reprieve_bytes, roundup(used_bytes + policy->config.margin_bytes, MIB));
	if (policy->reprieve_bytes &&
	    used_bytes + budget_min_gain_bytes(policy) <= budget_usual_line_bytes(policy))
		policy->reprieve_bytes = 0;
}

static void standoff_tell_of_stall(struct policy *policy, const struct standoff *found)
{
	if (policy->has_told_of_stall ||
	    !standoff_has_lasted(policy, policy->idle_since_ns, IDLE_NS))
		return;

	policy->has_told_of_stall = true;
	policy_emit(policy, (struct action){ .kind = ACTION_STALLED,
					     .job = found->largest->id,
					     .usage_bytes = budget_used_bytes(policy),
					     .limit_bytes = budget_shared_bytes(policy),
					     .duration_ns = standoff_idle_wait_ns(policy, found) });
}

/* A job that has taken more than was kept for it would take the others' memory too, and more. */
static void standoff_end_one(struct policy *policy, const struct standoff *found)
{
	bool is_outgrown = standoff_is_outgrown(policy, found->largest);
	struct job *victim = is_outgrown || !found->youngest ? found->largest : found->youngest;

	if (victim && stop_require_exact_usage(policy, NULL))
		stop_begin(policy, victim,
			   (struct action){ .reason = REASON_NO_ROOM,
					    .usage_bytes = budget_used_bytes(policy),
					    .limit_bytes = budget_shared_bytes(policy),
					    .ceiling_bytes = policy->ceiling_bytes });
}

static void standoff_resolve(struct policy *policy, const struct standoff *found)
{
	bool is_hopeless = standoff_is_hopeless(policy, found);

	if ((is_hopeless || standoff_is_standstill(policy)) && standoff_reprieve(policy))
		return;

	if (is_hopeless)
		standoff_end_one(policy, found);
	else
		standoff_tell_of_stall(policy, found);
}

void standoff_check(struct policy *policy)
{
	/* The host needs the memory back, and jobs that compete for it cannot all keep theirs. */
	bool is_urgent = !policy->config.has_dependents && budget_is_shared(policy) &&
			 budget_is_urgent(policy);
	struct standoff found;

	if ((!policy->totals.paused && !is_urgent) || stop_is_pending(policy))
		return;

	found = standoff_survey(policy, dependents_find_sole(policy));
	if (found.waiter && !found.largest && !is_urgent) {
		if (!policy->leader_waits_for_peers)
			standoff_let_next_go(policy, found.waiter);
		return;
	}
	if ((!found.any_can_be_requeued || standoff_is_standstill(policy)) &&
	    paging_make_room(policy))
		return;

	if (dependents_can_lend_more(policy)) {
		if (standoff_is_standstill(policy) ||
		    found.longest_pause_ns >= policy->config.max_wait_ns) {
			policy->lends_everything = true;
			pause_review(policy);
		}
	} else if (!found.any_can_be_requeued && is_urgent) {
		standoff_end_one(policy, &found);
	} else if (!found.any_can_be_requeued && found.largest &&
		   !budget_is_taken_by_others(policy, UINT64_MAX)) {
		standoff_resolve(policy, &found);
	}
}
