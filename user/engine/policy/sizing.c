#include <string.h>

#include "engine/policy/state.h"

/* A peak differs by up to about this part from one run to the next. */
#define NOISE_DIVISOR 20

/* Admission reserves about this part more than a job has used. */
#define HEADROOM_DIVISOR 10

void sizing_add_job(struct sizing *sizing, struct sizing_job job)
{
	struct sizing_class *class = job.is_pinned ? &sizing->pinned : &sizing->ordinary;
	uint64_t noise_bytes = job.was_cut ? 0 : job.peak_bytes / NOISE_DIVISOR;
	uint64_t bytes = MAX(job.peak_bytes + noise_bytes, job.reserved_bytes);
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

/* Of pinned jobs, only one is sure of the line's reserve, and the others share what is left. */
struct needs sizing_compute(const struct sizing *sizing)
{
	uint64_t ordinary_bytes = sizing->ordinary.peaks_bytes[0];
	uint64_t all_ordinary_bytes =
		sizing_together_bytes(&sizing->ordinary, MAX(sizing->ordinary.width, 1));
	uint64_t leader_bytes = sizing->pinned.peaks_bytes[0];
	uint64_t all_pinned_bytes =
		sizing_together_bytes(&sizing->pinned, MAX(sizing->pinned.width, 1));
	uint64_t pinned_bytes = MIN(all_pinned_bytes, leader_bytes * 16 / WAY_RESERVE_SIXTEENTHS);
	uint64_t followers_bytes =
		sizing_together_bytes(&sizing->pinned, saturating_sub(sizing->pinned.width, 1));
	uint64_t beside_bytes = MIN(sizing->beside_bytes, MAX(pinned_bytes, ordinary_bytes));
	uint64_t min_bytes = MAX(ordinary_bytes + beside_bytes, pinned_bytes);
	uint64_t full_bytes = MAX(all_ordinary_bytes + sizing->beside_bytes, all_pinned_bytes);

	if (!sizing->ordinary.count && !sizing->pinned.count)
		return (struct needs){ 0 };

	full_bytes = MAX(full_bytes + full_bytes / HEADROOM_DIVISOR,
			 followers_bytes * 16 / (16 - WAY_RESERVE_SIXTEENTHS));
	return (struct needs){
		.min_budget_bytes = roundup(sizing->root_bytes + MAX(min_bytes, 1), MIB),
		.full_speed_budget_bytes = roundup(sizing->root_bytes + MAX(full_bytes, 1), MIB),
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
	uint64_t running = 0, pinned = 0, beside_bytes = 0;

	for_each_active_job(job, policy) {
		if (job->role == ROLE_ROOT)
			sizing->root_bytes = MAX(sizing->root_bytes, job->attempt.usage_bytes);
		else if (job->workers || sizing_is_pinned(policy, job))
			beside_bytes += job->attempt.usage_bytes;
		else
			running++;
		pinned += sizing_is_pinned(policy, job);
	}
	if (running)
		sizing->beside_bytes = MAX(sizing->beside_bytes, beside_bytes);
	sizing->pinned.width = MAX(sizing->pinned.width, pinned);
	sizing->ordinary.width = MIN(MAX(sizing->ordinary.width, running + policy->waiting_steps),
				     policy->config.slots);
}

void sizing_note_end(struct policy *policy, const struct job *job, enum reason reason)
{
	struct sizing *sizing = &policy->sizing;

	/* A build tool may keep fewer steps going than there are slots. */
	if (!policy->config.has_dependents)
		sizing->ordinary.width = policy->config.slots;
	if (job->role != ROLE_ROOT)
		sizing_add_job(sizing,
			       (struct sizing_job){
				       .peak_bytes = job->attempt.peak_bytes,
				       .reserved_bytes = job->cap_is_reserved ? job->cap_bytes : 0,
				       .is_pinned = sizing_is_pinned(policy, job),
				       .was_cut = reason_is_stop(reason) });
	else
		sizing->has_cut_job |= reason_is_stop(reason);
}

struct needs policy_needs(const struct policy *policy)
{
	return sizing_compute(&policy->sizing);
}
