#include <string.h>

#include "engine/policy/state.h"

/* A peak differs by up to about this part from one run to the next. */
#define NOISE_DIVISOR 20

/* Admission reserves about this part more than a job has used. */
#define HEADROOM_DIVISOR 10

/* What a job needs that was too short to be measured. A need of 0 means that none has ended. */
#define LEAST_BYTES (4 * KIB)

void sizing_add_job(struct sizing *sizing, struct sizing_job job)
{
	struct sizing_class *class = job.is_pinned ? &sizing->pinned : &sizing->ordinary;
	uint64_t noise_bytes = job.was_cut ? 0 : job.peak_bytes / NOISE_DIVISOR;
	uint64_t bytes = MAX(MAX(job.peak_bytes + noise_bytes, job.reserved_bytes), LEAST_BYTES);
	size_t at = class->count;

	sizing->has_cut_job |= job.was_cut;
	while (at && class->peaks_bytes[at - 1] < bytes)
		at--;
	if (at == ARRAY_SIZE(class->peaks_bytes))
		return;

	class->count = MIN(class->count + 1, ARRAY_SIZE(class->peaks_bytes));
	memmove(&class->peaks_bytes[at + 1], &class->peaks_bytes[at],
		(class->count - 1 - at) * sizeof(bytes));
	class->peaks_bytes[at] = bytes;
}

/* As if the hungriest reached their peaks together. */
static uint64_t sizing_together_bytes(const struct sizing_class *class, uint64_t count)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < MIN(count, class->count); i++)
		bytes += class->peaks_bytes[i];
	return bytes;
}

/* Admission takes the next job to be like the hungriest that it has seen. */
static uint64_t sizing_ordinary_bytes(const struct sizing_class *class)
{
	uint64_t width = MAX(class->width, 1);

	return class->count > width ?
		       sizing_together_bytes(class, width - 1) + class->peaks_bytes[0] :
		       sizing_together_bytes(class, width);
}

/*
 * Pinned jobs may wait for each other, or sit idle on their memory, so they are sure to finish only
 * in what they were seen to hold together. All but one of them share what the reserve leaves.
 */
struct needs sizing_compute(const struct sizing *sizing)
{
	const struct sizing_class *ordinary = &sizing->ordinary, *pinned = &sizing->pinned;
	uint64_t noise_bytes = sizing->has_cut_job ? 0 : sizing->held_bytes / NOISE_DIVISOR;
	uint64_t followers_bytes = sizing_together_bytes(pinned, saturating_sub(pinned->width, 1));
	uint64_t min_bytes =
		MAX(sizing->held_bytes + noise_bytes,
		    sizing->root_bytes + MAX(ordinary->peaks_bytes[0] + sizing->beside_bytes,
					     pinned->peaks_bytes[0]));
	uint64_t full_bytes = MAX(sizing_ordinary_bytes(ordinary) + sizing->beside_bytes,
				  sizing_together_bytes(pinned, pinned->width));

	min_bytes = MIN(min_bytes, sizing->enough_bytes ?: UINT64_MAX);
	full_bytes = MAX(full_bytes + full_bytes / HEADROOM_DIVISOR,
			 followers_bytes * 16 / (16 - WAY_RESERVE_SIXTEENTHS));
	return (struct needs){
		.min_budget_bytes = roundup(min_bytes, MIB),
		.full_speed_budget_bytes =
			roundup(MAX(sizing->root_bytes + full_bytes, min_bytes), MIB),
		.root_bytes = sizing->root_bytes,
		.is_lower_bound = sizing->has_cut_job,
	};
}

/* A batch's reserve is only what its jobs are known to need, so they can count as ordinary. */
static bool sizing_is_pinned(const struct policy *policy, const struct job *job)
{
	return policy->config.has_dependents && job->role != ROLE_ROOT && !job_can_repeat(job);
}

void sizing_note_poll(struct policy *policy)
{
	struct sizing *sizing = &policy->sizing;
	uint64_t running = 0, pinned = 0, root_bytes = 0, beside_bytes = 0;

	for_each_active_job(job, policy) {
		if (job->role == ROLE_ROOT)
			root_bytes = job->attempt.usage_bytes;
		else if (job->workers || sizing_is_pinned(policy, job))
			beside_bytes += job->attempt.usage_bytes;
		else
			running++;
		pinned += sizing_is_pinned(policy, job);
	}
	sizing->root_bytes = MAX(sizing->root_bytes, root_bytes);
	sizing->held_bytes = MAX(sizing->held_bytes, root_bytes + beside_bytes);
	if (running)
		sizing->beside_bytes = MAX(sizing->beside_bytes, beside_bytes);
	sizing->pinned.width = MAX(sizing->pinned.width, pinned);
	sizing->ordinary.width = MIN(MAX(sizing->ordinary.width, running + policy->waiting_steps),
				     policy->config.slots);
}

/* A budget that follows the room, or that swap has helped out, proves nothing. */
static uint64_t sizing_enough_bytes(const struct policy *policy, enum reason reason)
{
	struct budget budget = budget_in_force(policy);
	bool is_proof = reason == REASON_DONE && !policy->sizing.has_cut_job && budget.is_given &&
			!policy->config.budget_part && !policy->totals.page_outs;

	return is_proof ? budget.bytes : 0;
}

void sizing_note_end(struct policy *policy, const struct job *job, enum reason reason)
{
	struct sizing *sizing = &policy->sizing;

	/* A build tool may keep fewer steps going than there are slots. */
	if (!policy->config.has_dependents)
		sizing->ordinary.width = policy->config.slots;
	if (job->role != ROLE_ROOT) {
		sizing_add_job(sizing,
			       (struct sizing_job){
				       .peak_bytes = job->attempt.peak_bytes,
				       .reserved_bytes = job->cap_is_reserved ? job->cap_bytes : 0,
				       .is_pinned = sizing_is_pinned(policy, job),
				       .was_cut = reason_is_stop(reason) });
		return;
	}

	/* With no ordinary job, the run's peak has what the polls have missed. */
	sizing->has_cut_job |= reason_is_stop(reason);
	sizing->enough_bytes = sizing_enough_bytes(policy, reason);
	sizing->held_bytes = MAX(sizing->held_bytes, LEAST_BYTES);
	if (!sizing->ordinary.count)
		sizing->held_bytes = MAX(sizing->held_bytes, policy->totals.peak_bytes);
}

struct needs policy_needs(const struct policy *policy)
{
	return sizing_compute(&policy->sizing);
}
