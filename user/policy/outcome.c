/* What becomes of a job when an attempt has ended: it is finished, or back in the queue. */
#include "policy/state.h"

static void outcome_requeue(struct policy *policy, struct job *job)
{
	const struct action *stop = &job->now.stop;
	uint64_t reached_bytes = job->now.peak_bytes;

	/* To start again in the same room would only be stopped at the same place. */
	if (stop->reason == REASON_OTHERS)
		reached_bytes += budget_useful_bytes(policy);

	if (stop->fate == FATE_REQUEUE_GROWN) {
		job->cap_bytes = stop->grown_bytes;
		if (job->cap_is_reserved)
			reached_bytes = job->cap_bytes;
	}

	job->state = JOB_QUEUED;
	job->alone |= stop->fate == FATE_REQUEUE_ALONE;
	job->yielding = stop->fate != FATE_REQUEUE_GROWN;
	job->requeued_ns = policy->now_ns;
	job->reservation_bytes = MAX(job->reservation_bytes, reached_bytes);
	if (stop->reason != REASON_OTHERS)
		job->reservation_bytes = MIN(job->reservation_bytes, policy->config.budget_bytes);

	policy->totals.active--;
	policy->totals.queued++;
	policy_emit(policy, (struct action){ .kind = ACTION_REQUEUE,
					     .job = job->id,
					     .usage_bytes = job->reservation_bytes });
}

static void outcome_finish(struct policy *policy, struct job *job, enum reason reason,
			   uint64_t status)
{
	if (reason == REASON_DONE)
		policy->totals.done++;
	else if (reason == REASON_TOO_BIG)
		policy->totals.too_big++;
	else if (reason != REASON_INTERRUPT)
		policy->totals.failed++;

	policy_emit(policy, (struct action){ .kind = ACTION_FINISH,
					     .reason = reason,
					     .job = job->id,
					     .count = job->attempts,
					     .status = status,
					     .usage_bytes = job->now.peak_bytes,
					     .duration_ns = job_running_ns(policy, job) });
	job_remove(policy, job);

	for_each_job(other, policy)
		other->yielding = false;
}

void outcome_decide(struct policy *policy, struct job *job, const struct observation *ended)
{
	const struct action *stop = &job->now.stop;

	policy->totals.cpu_ns += ended->cpu_ns;
	if (job_is_live(job) || stop->reason == REASON_LEFTOVERS) {
		outcome_finish(policy, job, ended->status ? REASON_FAILED : REASON_DONE,
			       ended->status);
		return;
	}

	if (stop->reason != REASON_INTERRUPT)
		policy->totals.lost_cpu_ns += ended->cpu_ns;
	if (ended->shmem_bytes >= MIB)
		policy_emit(policy, (struct action){ .kind = ACTION_SHMEM_LEFT,
						     .job = job->id,
						     .shmem_bytes = ended->shmem_bytes });

	if (stop->fate == FATE_FINISH)
		outcome_finish(policy, job, stop->reason, ended->status);
	else if (policy->ending)
		outcome_finish(policy, job, REASON_INTERRUPT, ended->status);
	else
		outcome_requeue(policy, job);
}
