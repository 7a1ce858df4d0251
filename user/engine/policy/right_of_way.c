/*
 * Keeps room for one of the pinned jobs, which are those that cannot be run again. If they all grew
 * up to the line, none could finish. So one of them, the leader, may grow, and the others, its
 * followers, share what is left beside a reserve for it. A follower that finds no room there gives
 * way: it is paused early, while it is still small.
 *
 * There is a leader only while somebody would have to give way, and it is the oldest of those. When
 * the leader waits for a follower, standoff.c gives that one the right of way too. So does
 * shared_way.c, when the reserve is known to be enough for both.
 */
#include "engine/policy/state.h"

/* A root of this part of the line has more than its processes' shells. */
#define ROOT_DIVISOR 8

/* The followers' line moves in steps of this part of the budget, and so not at every sample. */
#define LINE_STEP_DIVISOR 256

struct way_survey {
	uint64_t line_bytes;	/* for the followers together */
	uint64_t used_bytes;	/* by them */
	uint64_t claimed_bytes; /* with what they are expected to take yet */
	uint64_t root_bytes;	/* part of used_bytes */
	uint64_t contenders;
	struct job *largest;	   /* among the followers */
	struct job *oldest_waiter; /* the same */
};

/*
 * A batch's jobs are alike, so those that have ended show what one needs. In a build, the next
 * process may be unlike all before it.
 */
uint64_t way_reserve_bytes(const struct policy *policy)
{
	uint64_t half_bytes = budget_shared_bytes(policy) / 16 * WAY_RESERVE_SIXTEENTHS;

	if (policy->config.has_dependents)
		return MAX(half_bytes, policy->learned.unit_peak_bytes);

	return policy->irreversible_peak_bytes ? irreversible_need_bytes(policy) : half_bytes;
}

/* What the other runs must leave for a leader, or for the next one if job is NULL. */
uint64_t way_leader_bytes(const struct policy *policy, const struct job *job)
{
	uint64_t need_bytes = policy->config.has_dependents ? shared_way_need_bytes(policy) :
							      irreversible_need_bytes(policy);

	if (need_bytes && (!job || job->attempt.usage_bytes <= need_bytes))
		return need_bytes;

	return MIN(policy->config.budget_bytes, peers_total_bytes(policy)) / 16 *
	       WAY_RESERVE_SIXTEENTHS;
}

static uint64_t way_yet_to_take_bytes(const struct policy *policy, const struct job *leader)
{
	return saturating_sub(way_leader_bytes(policy, leader), leader->attempt.usage_bytes);
}

/* What those that have the right of way may take yet. */
uint64_t way_ahead_bytes(const struct policy *policy)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy) {
		if (job_has_way(job))
			total_bytes += way_yet_to_take_bytes(policy, job);
	}
	return total_bytes;
}

/* Others wait for a spawner, and a reserved cap is a promise, so those jobs never give way. */
static bool way_is_contender(const struct job *job)
{
	return job_is_live(job) && !job_can_repeat(job) && job->role != ROLE_ROOT &&
	       !job->workers && !job->is_spawner && !job->cap_is_reserved;
}

static bool way_descends_from(const struct policy *policy, const struct job *job,
			      const struct job *ancestor)
{
	while (job && job != ancestor)
		job = job_find(policy, job->ancestor_id);
	return job;
}

/* A test and the server that it has started are of use only together. */
static bool way_is_follower(const struct policy *policy, const struct job *leader,
			    const struct job *job)
{
	return way_is_contender(job) && !job_has_way(job) &&
	       !(leader && (way_descends_from(policy, job, leader) ||
			    way_descends_from(policy, leader, job)));
}

static bool way_wants_room(const struct job *job)
{
	return job->state == JOB_PAUSED || job->attempt.braked ||
	       job->attempt.usage_bytes > job->attempt.growth.mark_bytes + GROWTH_NOISE_BYTES;
}

/* What a follower is expected to take yet. This only makes older ones finish sooner. */
static uint64_t way_claim_bytes(const struct policy *policy, const struct job *job)
{
	uint64_t need_bytes = job->role == ROLE_UNIT ? policy->learned.unit_peak_bytes :
						       irreversible_need_bytes(policy);

	if (!way_wants_room(job) && estimate_has_levelled_off(job))
		return 0;

	return MAX(saturating_sub(job->expected_bytes ?: need_bytes, job->attempt.usage_bytes),
		   job->attempt.paged_bytes);
}

static uint64_t way_step_bytes(const struct policy *policy)
{
	return MAX(budget_shared_bytes(policy) / LINE_STEP_DIVISOR / MIB, 1) * MIB;
}

/* The root's small processes are not paused at the followers' line, but they count toward it. */
static struct way_survey way_measure(const struct policy *policy, const struct job *leader)
{
	uint64_t apart_bytes = way_reserve_bytes(policy);
	struct way_survey survey = { 0 };

	for_each_active_job(job, policy) {
		bool is_follower = way_is_follower(policy, leader, job);

		survey.root_bytes += job->role == ROLE_ROOT ? job->attempt.usage_bytes : 0;
		survey.contenders += way_is_contender(job);
		if (is_follower || job->role == ROLE_ROOT)
			survey.used_bytes += job->attempt.usage_bytes;
		else if (job != leader && !job_can_repeat(job))
			apart_bytes += job->attempt.usage_bytes;
		if (is_follower && (!survey.largest ||
				    job->attempt.usage_bytes > survey.largest->attempt.usage_bytes))
			survey.largest = job;
	}

	survey.line_bytes = saturating_sub(budget_shared_bytes(policy), apart_bytes);
	if (policy->share.runs)
		survey.line_bytes = MIN(survey.line_bytes,
					policy->share.bytes / 16 * (16 - WAY_RESERVE_SIXTEENTHS));
	survey.line_bytes -= survey.line_bytes % way_step_bytes(policy);
	return survey;
}

void way_stop_yielding(struct job *job)
{
	if (job_gives_way(job))
		job->attempt.way = WAY_NONE;
}

/* Decides which jobs give way. Older followers come first. */
static struct way_survey way_survey(struct policy *policy)
{
	const struct job *leader = job_find_active(policy, policy->leader_id);
	struct way_survey survey = way_measure(policy, leader);
	/* With less room than this, a resumed job would be braked again at once. */
	uint64_t step_bytes = budget_min_gain_bytes(policy) / 4;

	survey.claimed_bytes = survey.used_bytes;
	for_each_active_job(job, policy) {
		way_stop_yielding(job);
		if (!way_is_follower(policy, leader, job))
			continue;

		if (way_wants_room(job) && !job_handles_signal(job) &&
		    survey.claimed_bytes + (job->state == JOB_PAUSED ? step_bytes : 0) +
				    paging_return_bytes(policy, job) >
			    survey.line_bytes) {
			job->attempt.way = WAY_YIELDED;
			survey.oldest_waiter = survey.oldest_waiter ?: job;
		}
		survey.claimed_bytes += way_claim_bytes(policy, job);
	}
	return survey;
}

void way_give(struct policy *policy, struct job *job)
{
	policy->leader_id = job->id;
	job->attempt.way = WAY_HELD;
	job->attempt.shares_way = false;
	job->attempt.grew_ns = policy->now_ns;
	job->attempt.way_peak_bytes = job->attempt.usage_bytes;
}

static bool way_has_freed_most(const struct job *job)
{
	return job_has_way(job) && job->state == JOB_RUNNING &&
	       job->attempt.usage_bytes + job->attempt.paged_bytes <
		       job->attempt.way_peak_bytes / 2;
}

uint64_t policy_may_be_resting(const struct policy *policy)
{
	for_each_active_job(job, policy) {
		if (policy->totals.paused && way_has_freed_most(job) && job->attempt.level_polls)
			return job->id;
	}
	return 0;
}

/*
 * A worker that lives for many tests frees its memory between them. Once it is no larger than the
 * oldest waiter, the two can change places, and the followers hold no more than before. If it rests
 * with more than that, waiting would free nothing further.
 */
static bool way_is_finished_with(const struct policy *policy, const struct job *job,
				 const struct way_survey *survey)
{
	uint64_t usage_bytes = job->attempt.usage_bytes + paging_return_bytes(policy, job);
	uint64_t gain_bytes = budget_min_gain_bytes(policy);

	if (job_is_paging(job))
		return false;
	if (!way_is_contender(job))
		return true;
	if (!survey->oldest_waiter)
		return survey->claimed_bytes + usage_bytes + gain_bytes <= survey->line_bytes;

	if (job->id == policy->resting_id && way_has_freed_most(job))
		return true;

	return usage_bytes + gain_bytes < job->attempt.way_peak_bytes &&
	       usage_bytes <= survey->oldest_waiter->attempt.usage_bytes + gain_bytes;
}

/* Takes the right of way from one job that has no more use for it. Returns whether it has. */
static bool way_take_back(struct policy *policy, const struct way_survey *survey)
{
	for_each_active_job(job, policy) {
		if (!job_has_way(job))
			continue;

		if (job->attempt.usage_bytes > job->attempt.way_peak_bytes + GROWTH_NOISE_BYTES) {
			job->attempt.way_peak_bytes = job->attempt.usage_bytes;
			job->attempt.grew_ns = policy->now_ns;
		}
		if (shared_way_is_outgrown(policy, job)) {
			job->attempt.way = WAY_NONE;
			return true;
		}
		if (way_is_finished_with(policy, job, survey)) {
			job->attempt.way = WAY_NONE;
			if (survey->oldest_waiter)
				units_note_peak(policy, job, job->attempt.way_peak_bytes);
			return true;
		}
	}
	return false;
}

/*
 * A follower that fills the followers' room by itself must end before any other has room. So must
 * one that has outgrown its share of the reserve. If the root has taken the reserve, as with
 * scratch files, nobody leads until that is free again.
 */
static struct job *way_choose_leader(const struct policy *policy, const struct way_survey *survey)
{
	uint64_t largest_bytes = survey->largest ? survey->largest->attempt.usage_bytes : 0;

	if (!survey->oldest_waiter ||
	    (survey->root_bytes > budget_shared_bytes(policy) / ROOT_DIVISOR &&
	     survey->used_bytes - largest_bytes > survey->line_bytes))
		return NULL;
	if (largest_bytes > survey->line_bytes && largest_bytes > survey->used_bytes / 2)
		return survey->largest;
	if (largest_bytes > shared_way_need_bytes(policy) && survey->largest->attempt.shares_way)
		return survey->largest;

	return survey->oldest_waiter;
}

static void way_appoint(struct policy *policy, struct job *job)
{
	uint64_t ahead_bytes = way_yet_to_take_bytes(policy, job);

	policy->leader_waits_for_peers =
		!peers_allow_first(policy, budget_used_bytes(policy) + ahead_bytes);
	if (policy->leader_waits_for_peers)
		return;

	policy->waiting_since_ns = 0;
	way_give(policy, job);
}

/*
 * Borrowers are braked with the followers, so that none gets far past its share between two polls.
 */
static uint64_t way_brake_bytes(const struct policy *policy, const struct way_survey *survey)
{
	uint64_t lent_bytes = 0;

	for_each_active_job(job, policy)
		lent_bytes +=
			shared_way_is_borrower(policy, job) ? shared_way_need_bytes(policy) : 0;

	return MAX(MAX(survey->line_bytes, 1),
		   lent_bytes ?
			   roundup(survey->used_bytes + lent_bytes + MIB, way_step_bytes(policy)) :
			   0);
}

/*
 * A late brake lets followers get past their line. That is not the leader's doing, so the total may
 * pass the budget by as much, unless a job that can be run again would take that room.
 */
static uint64_t way_overshoot_bytes(const struct policy *policy)
{
	uint64_t paused_bytes = 0;

	if (!policy->leader_id || !policy->config.has_dependents ||
	    dependents_count_ordinary(policy))
		return 0;

	for_each_active_job(job, policy)
		paused_bytes += job_gives_way(job) ? job->attempt.usage_bytes : 0;
	return saturating_sub(paused_bytes, budget_shared_bytes(policy) / 2) / MIB * MIB;
}

static void way_tell_sensor(struct policy *policy, bool is_in_force)
{
	const struct job *leader = job_find_active(policy, policy->leader_id);

	for_each_active_job(job, policy) {
		bool is_follower = is_in_force && way_is_follower(policy, leader, job);

		if (!is_follower)
			way_stop_yielding(job);
		is_follower |= shared_way_is_borrower(policy, job);
		if (is_follower == job->attempt.is_follower)
			continue;

		job->attempt.is_follower = is_follower;
		policy_emit(policy,
			    (struct action){ .kind = is_follower ? ACTION_FOLLOW : ACTION_LEAD,
					     .job = job->id });
	}
}

void way_review(struct policy *policy)
{
	struct job *leader = job_find_active(policy, policy->leader_id);
	struct way_survey survey = way_survey(policy);
	struct job *next = way_choose_leader(policy, &survey);
	/* A root can start many jobs at any moment, so its line is there before they are. */
	bool is_in_force = policy->config.has_dependents || survey.contenders > 1;
	bool has_changed = way_take_back(policy, &survey);

	policy->leader_waits_for_peers = false;
	if (!leader || !job_has_way(leader)) {
		leader = shared_way_find_other(policy, NULL);
		policy->leader_id = leader ? leader->id : 0;
		if (!leader && next && is_in_force)
			way_appoint(policy, next);
	}
	if (has_changed || next)
		survey = way_survey(policy);
	while (survey.oldest_waiter && shared_way_lend(policy, survey.oldest_waiter))
		survey = way_survey(policy);

	policy->followers_line_bytes = is_in_force ? way_brake_bytes(policy, &survey) : 0;
	way_tell_sensor(policy, is_in_force);
	policy->overshoot_bytes = way_overshoot_bytes(policy);
	for_each_active_job(job, policy) {
		if (job_gives_way(job) && job->state == JOB_RUNNING)
			pause_begin(policy, job,
				    (struct action){ .reason = REASON_GIVE_WAY,
						     .usage_bytes = job->attempt.usage_bytes,
						     .limit_bytes = way_reserve_bytes(policy),
						     .needy_job = policy->leader_id });
	}
}
