/*
 * What a running job is expected to need from now on. Some kinds of job stay at their peak, and
 * others pass it early and then run for long well below it. So this learns from the jobs that have
 * ended how much of the way back to its peak a job of that age goes, on average over the rest of
 * its run. The constants come from tools/bench/admission.
 */
#include "engine/policy/state.h"

/* A job that is at its peak may go on to this multiple of it. */
#define PEAK_FACTOR 1.1

/* Of the way there, for an age that no job has outlived yet. */
#define FIRST_PART 0.5

/* A job below this part of its peak has passed it, so other jobs' sizes say nothing about it. */
#define PAST_PEAK 0.8

/* Each age is twice as long as the one before. */
static size_t outlook_age(const struct job *job)
{
	return MIN((size_t)(63 - __builtin_clzll(job->attempt.polls | 1)), OUTLOOK_AGES - 1);
}

static double outlook_way_bytes(const struct job *job)
{
	return MAX((double)job->attempt.peak_bytes * PEAK_FACTOR - (double)job->attempt.usage_bytes,
		   0);
}

/* Call when the poll has been added to the attempt's polls, and not yet to its byte_polls. */
void outlook_note_poll(struct job *job)
{
	struct attempt_state *attempt = &job->attempt;
	size_t age = outlook_age(job);

	if (attempt->polls == UINT64_C(1) << age)
		attempt->ages[age] =
			(struct age_sample){ .usage_bytes = (float)attempt->usage_bytes,
					     .way_bytes = (float)outlook_way_bytes(job),
					     .byte_polls = (float)attempt->byte_polls };
}

void outlook_note_end(struct policy *policy, const struct job *job)
{
	const double kept = 1 - 1.0 / AVERAGED_ATTEMPTS;

	for (size_t age = 0; job->attempt.polls && age <= outlook_age(job); age++) {
		const struct age_sample *then = &job->attempt.ages[age];
		struct outlook *sums = &policy->learned.outlooks[age];
		double mean_bytes = (job->attempt.byte_polls - then->byte_polls) /
				    (double)(job->attempt.polls - (UINT64_C(1) << age) + 1);

		sums->way_bytes = sums->way_bytes * kept + then->way_bytes;
		sums->gone_bytes = sums->gone_bytes * kept +
				   MIN(mean_bytes - then->usage_bytes, then->way_bytes);
	}
}

/* typical_bytes is the guess for a job of which nothing is known. */
uint64_t outlook_need_bytes(const struct learned *learned, const struct job *job,
			    uint64_t typical_bytes)
{
	const struct outlook *sums = &learned->outlooks[outlook_age(job)];
	const struct attempt_state *attempt = &job->attempt;
	bool is_known = sums->way_bytes > 0;
	double part = is_known ? MAX(sums->gone_bytes / sums->way_bytes, 0) : FIRST_PART;
	uint64_t bytes = attempt->usage_bytes + (uint64_t)(outlook_way_bytes(job) * part);

	if (is_known && (double)attempt->usage_bytes < (double)attempt->peak_bytes * PAST_PEAK)
		return bytes;

	return MAX(bytes, typical_bytes);
}
