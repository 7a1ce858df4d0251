/* Splits a chunk of items (-n) that needs too much memory in halves. Halves are never rejoined. */
#include "engine/policy/state.h"

/* The chunk size doubles after this many chunks in a row have succeeded at the current size. */
#define RECOVERY_SUCCESSES 8

/*
 * Moves the items after the first `kept` to a new job, next in age. If that job cannot be
 * allocated, the chunk stays whole.
 */
static struct job *split_in_two(struct policy *policy, struct job *job, uint64_t kept,
				enum reason reason)
{
	struct job *rest = job_insert_after(policy, job, POLICY_FIRST_SPLIT_JOB + policy->splits);

	if (!rest)
		return NULL;

	policy->splits++;
	rest->items = job->items - kept;
	job->items = kept;
	policy->totals.jobs++;
	policy_emit(policy, (struct action){ .kind = ACTION_SPLIT,
					     .reason = reason,
					     .job = job->id,
					     .new_job = rest->id,
					     .items = kept });
	return rest;
}

/* Whether a stop shows that the chunk itself is too large, and not that the host is busy. */
bool split_is_needed(const struct policy *policy, const struct job *job, enum reason reason)
{
	uint64_t share_bytes = policy->config.budget_bytes / policy->config.slots;

	if (job->items < 2 || reason == REASON_OTHERS)
		return false;

	return reason == REASON_CAP || reason == REASON_TOO_BIG ||
	       (!job->cap_is_reserved &&
		MAX(job->attempt.peak_bytes, job->attempt.usage_bytes) > share_bytes);
}

/* Call once the job is queued again. Both halves forget the earlier stops and peak. */
void split_after_stop(struct policy *policy, struct job *job, enum reason reason)
{
	uint64_t half = (job->items + 1) / 2;

	/*
	 * Only a chunk's first split lowers the size of later chunks. Otherwise one heavy item
	 * would bring that size down to 1.
	 */
	if (!job->was_split)
		policy->chunk_items = MIN(policy->chunk_items, half);
	policy->chunk_successes = 0;

	job->was_split = true;
	job->stops = 0;
	job->expected_bytes = job->wanted_bytes = 0;
	job->attempts = 0;
	if (job->company == COMPANY_NONE_AFTER_STOPS && !job_is_unbraked(job))
		job->company = COMPANY_ANY;
	job->reservation_bytes = job->cap_is_reserved ? job->cap_bytes : 0;
	split_in_two(policy, job, half, reason);
}

/* A chunk that was made before the chunk size dropped is split to that size when it starts. */
void split_to_size(struct policy *policy, struct job *job)
{
	if (!job->was_split && !job->attempts && job->items > policy->chunk_items)
		split_in_two(policy, job, policy->chunk_items, REASON_NONE);
}

void split_note_success(struct policy *policy, const struct job *job)
{
	if (job->items < policy->chunk_items || ++policy->chunk_successes < RECOVERY_SUCCESSES)
		return;

	policy->chunk_successes = 0;
	policy->chunk_items = MIN(policy->chunk_items * 2, MAX(policy->config.chunk_items, 1));
}

uint64_t policy_chunk_items(const struct policy *policy)
{
	return policy->chunk_items;
}
