/*
 * Projects usage two polls ahead. Growth is measured over one whole poll interval, so a burst is
 * not mistaken for a trend. It falls to zero one poll after the last sample.
 */
#include "rules/projection.h"
#include "engine/policy/state.h"

static int64_t projection_since_mark_bytes(const struct job *job)
{
	return (int64_t)job->attempt.usage_bytes - (int64_t)job->attempt.growth.mark_bytes;
}

/* The time since the last poll, in poll intervals. More than 1 if the runner was delayed. */
static double projection_elapsed_polls(const struct policy *policy)
{
	return (double)(policy->now_ns - policy->polled_ns) / (double)policy->config.poll_ns;
}

static int64_t projection_growth_bytes(const struct policy *policy, const struct job *job)
{
	double since_mark_bytes = (double)projection_since_mark_bytes(job);
	double polls = projection_elapsed_polls(policy);

	if (polls >= 1)
		return (int64_t)(since_mark_bytes / polls);

	return (int64_t)(since_mark_bytes +
			 (double)job->attempt.growth.last_poll_bytes * (1 - polls));
}

void projection_note_poll(struct policy *policy)
{
	for_each_active_job(job, policy) {
		job->attempt.growth = (struct growth){
			.last_poll_bytes = projection_growth_bytes(policy, job),
			.mark_bytes = job->attempt.usage_bytes,
		};
	}
	policy->polled_ns = policy->now_ns;
}

uint64_t projection_job_bytes(const struct policy *policy, const struct job *job)
{
	uint64_t usage_bytes = job->attempt.usage_bytes;
	uint64_t projected_bytes;
	int64_t growth_bytes;

	/* Skip the division for a job that is not growing. With many jobs, most are not. */
	if (!job->attempt.growth.last_poll_bytes && !projection_since_mark_bytes(job))
		return usage_bytes;

	growth_bytes = projection_growth_bytes(policy, job);
	if (job->state != JOB_RUNNING || growth_bytes <= 0)
		return usage_bytes;

	projected_bytes = projection_bytes(usage_bytes, (uint64_t)growth_bytes);
	if (job->cap_bytes)
		return MAX(usage_bytes, MIN(projected_bytes, job->cap_bytes));

	return projected_bytes;
}

uint64_t projection_total_bytes(const struct policy *policy)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy)
		total_bytes += projection_job_bytes(policy, job);

	return total_bytes;
}
