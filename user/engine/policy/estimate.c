/*
 * Guesses the need of a job that has requested no memory. Guessing too low is cheap because of the
 * brake, and guessing too high leaves memory idle. So the guess starts below the mean usage, and
 * moves toward the mean peak as stops waste work. The constants come from tools/bench/admission.
 */
#include "engine/policy/state.h"

/* While no work has been lost, the guess is this fraction of the mean usage. */
#define MEAN_FRACTION 0.6

/* At its highest, the guess has moved halfway to the mean peak. */
#define FULL_CAUTION 0.5

/* The guess is at its highest once stops have cost this part of all running time. */
#define LOSS_AT_FULL_CAUTION 0.02

/* A stopped job is assumed to need this multiple of the peak that it reached. */
#define REQUEUED_FACTOR 1.5

/* After this many polls, a running job's usage counts toward the guess for other jobs. */
#define SAMPLE_POLLS 50

/* A job has levelled off after LEVEL_POLLS polls in a row with less growth than LEVEL_BYTES. */
#define LEVEL_BYTES (512 * KIB)
#define LEVEL_POLLS 3

/* After this many, it no longer wants the room that was kept for it when it resumed. */
#define PROMISE_POLLS 20

bool estimate_has_levelled_off(const struct job *job)
{
	return job->attempt.level_polls >= LEVEL_POLLS;
}

void estimate_note_poll(struct policy *policy)
{
	for_each_active_job(job, policy) {
		bool level = job->attempt.growth.last_poll_bytes < (int64_t)LEVEL_BYTES;

		if (job->state == JOB_RUNNING && job->role == ROLE_UNIT)
			job->attempt.level_polls = level ? job->attempt.level_polls + 1 : 0;
		if (job->state != JOB_RUNNING || job_is_unscheduled(job))
			continue;

		job->attempt.polls++;
		outlook_note_poll(job);
		job->attempt.byte_polls += (double)job->attempt.usage_bytes;
		job->attempt.level_polls = level ? job->attempt.level_polls + 1 : 0;
		if (job->attempt.level_polls >= PROMISE_POLLS)
			job->attempt.promised_bytes = 0;
		policy->learned.run_polls++;
		policy->learned.has_sample |= estimate_has_levelled_off(job);
	}
}

void estimate_note_end(struct policy *policy, const struct job *job)
{
	double peak_bytes = (double)job->attempt.peak_bytes;
	double mean_bytes = job->attempt.polls ?
				    job->attempt.byte_polls / (double)job->attempt.polls :
				    peak_bytes;
	struct learned *learned = &policy->learned;

	units_note_peak(policy, job, job->attempt.peak_bytes);
	if (job->role == ROLE_ROOT || job->role == ROLE_UNIT)
		return;

	outlook_note_end(policy, job);
	learned->has_sample = true;
	learned->attempts = MIN(learned->attempts + 1, AVERAGED_ATTEMPTS);
	learned->mean_bytes += (mean_bytes - learned->mean_bytes) / learned->attempts;
	learned->peak_bytes += (peak_bytes - learned->peak_bytes) / learned->attempts;
}

void estimate_note_stop(struct policy *policy, struct job *job)
{
	double wanted_bytes = (double)job->attempt.peak_bytes * REQUEUED_FACTOR;

	policy->learned.lost_polls += (double)job->attempt.polls;
	job->wanted_bytes = MIN((uint64_t)wanted_bytes, policy->config.budget_bytes);
}

struct estimate estimate_make(const struct policy *policy)
{
	const struct learned *learned = &policy->learned;
	double loss = learned->lost_polls / MAX(learned->run_polls, 1);
	double caution = FULL_CAUTION * MIN(loss / LOSS_AT_FULL_CAUTION, 1);
	double guess_bytes =
		learned->mean_bytes * MEAN_FRACTION * (1 - caution) + learned->peak_bytes * caution;
	double total_bytes = guess_bytes * learned->attempts;
	double count = learned->attempts;

	/* Running jobs count too, or a batch of long jobs would give no estimate for hours. */
	for_each_active_job(job, policy) {
		if (job->attempt.polls >= SAMPLE_POLLS) {
			total_bytes += (double)job->attempt.usage_bytes;
			count++;
		}
	}

	/* Runs whose jobs do not fit two at a time must take turns, and a low guess would not show
	 * that. */
	if (policy->share.runs && learned->peak_bytes > (double)peers_total_bytes(policy) / 2)
		total_bytes = learned->peak_bytes * count;

	return (struct estimate){
		.learned = learned,
		.typical_bytes = count > 0 ? (uint64_t)(total_bytes / count) : 0,
		.irreversible_bytes = irreversible_need_bytes(policy),
		.part_of_peak =
			(1 + (learned->peak_bytes > 0 ? guess_bytes / learned->peak_bytes : 1)) / 2,
	};
}

/* A peak from history changes only this guess. Pauses and stops depend on measurements. */
uint64_t estimate_need_bytes(const struct estimate *estimate, const struct job *job)
{
	uint64_t guess_bytes =
		job->expected_bytes ?
			(uint64_t)((double)job->expected_bytes * estimate->part_of_peak) :
			estimate->typical_bytes;

	if (job_is_unscheduled(job))
		return 0;

	if (job->state != JOB_QUEUED && !job->expected_bytes)
		guess_bytes = outlook_need_bytes(estimate->learned, job, guess_bytes);
	if (job->repeat == REPEAT_AFTER_LOOK && estimate->irreversible_bytes)
		guess_bytes = MAX(guess_bytes, job->expected_bytes ?: estimate->irreversible_bytes);
	guess_bytes = MIN(MAX(guess_bytes, job->wanted_bytes), job->cap_bytes ?: UINT64_MAX);
	return MAX(job->reservation_bytes, guess_bytes);
}
