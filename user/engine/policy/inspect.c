#include "engine/policy/inspect.h"

#include "engine/policy/state.h"

struct inspection inspect_policy(const struct policy *policy)
{
	return (struct inspection){ .hold = policy->hold,
				    .line_bytes = policy->totals.active ?
							  budget_line_bytes(policy) :
							  budget_shared_bytes(policy),
				    .projected_bytes = projection_total_bytes(policy),
				    .pressure = policy->pressure };
}

static void inspect_attempt(const struct policy *policy, const struct job *job,
			    struct inspected_job *seen)
{
	double polls_per_s = (double)SECOND_NS / (double)policy->config.poll_ns;

	seen->usage_bytes = job->attempt.usage_bytes;
	seen->peak_bytes = MAX(job->attempt.peak_bytes, job->attempt.usage_bytes);
	seen->paged_bytes = job->attempt.paged_bytes;
	seen->projected_bytes = projection_job_bytes(policy, job);
	seen->rate_bytes_per_s =
		(int64_t)((double)job->attempt.growth.last_poll_bytes * polls_per_s);
	if (job->state == JOB_RUNNING) {
		seen->state = INSPECTED_RUNNING;
	} else if (job->state == JOB_PAUSED) {
		seen->state = INSPECTED_PAUSED;
		seen->paused_ns = policy->now_ns - job->attempt.paused_ns;
	} else {
		seen->state = INSPECTED_STOPPING;
		seen->stop = &job->attempt.stop;
	}
}

static struct inspected_job inspect_job(const struct policy *policy,
					const struct estimate *estimate, const struct job *job)
{
	struct inspected_job seen = { .id = job->id,
				      .attempts = job->attempts,
				      .cap_bytes = job->cap_bytes,
				      .need_bytes = estimate_need_bytes(estimate, job) };

	if (job->state != JOB_QUEUED)
		inspect_attempt(policy, job, &seen);
	return seen;
}

void inspect_jobs(const struct policy *policy, inspect_visitor *visitor, void *context)
{
	const struct estimate estimate = estimate_make(policy);

	for (int queued = 0; queued <= 1; queued++) {
		for_each_job(job, policy) {
			struct inspected_job seen;

			if ((job->state == JOB_QUEUED) != queued)
				continue;

			seen = inspect_job(policy, &estimate, job);
			visitor(context, &seen);
		}
	}
}
