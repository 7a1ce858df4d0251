/*
 * User space's side of the ledger. BPF may add to it at any time, so this adds and never assigns.
 */
#include "engine/sensor/source.h"

uint64_t ledger_usage_bytes(const struct hw_job *job)
{
	int64_t usage_bytes = LEDGER_READ(job->usage_bytes);

	return (uint64_t)MAX(usage_bytes, 0);
}

/* What a job may still take before the nearest line. */
int64_t ledger_room_bytes(const struct sensor *sensor, uint32_t slot)
{
	const struct hw_job *job = &sensor->jobs[slot];
	int64_t own_bytes = MIN(job->cap_bytes, job->kill_bytes) - LEDGER_READ(job->usage_bytes);
	int64_t total_bytes = sensor->total->line_bytes - LEDGER_READ(sensor->total->usage_bytes);

	if (job->is_follower && !sensor->watches[slot].is_root)
		total_bytes = MIN(total_bytes, sensor->total->followers_line_bytes -
						       LEDGER_READ(sensor->total->followers_bytes));
	return MIN(own_bytes, total_bytes);
}

void ledger_add(struct sensor *sensor, uint32_t slot, int64_t bytes)
{
	__atomic_fetch_add(&sensor->jobs[slot].usage_bytes, bytes, __ATOMIC_SEQ_CST);
	__atomic_fetch_add(&sensor->total->usage_bytes, bytes, __ATOMIC_SEQ_CST);
	if (sensor->jobs[slot].is_follower)
		__atomic_fetch_add(&sensor->total->followers_bytes, bytes, __ATOMIC_SEQ_CST);
}

/* BPF's additions meanwhile leave an error of a few steps, which the next count takes back. */
void ledger_recount_followers(struct sensor *sensor)
{
	int64_t bytes = -LEDGER_READ(sensor->total->followers_bytes);

	for_each_watch(watch, sensor) {
		const struct hw_job *job = watch_job(sensor, watch);

		bytes += job->is_follower ? LEDGER_READ(job->usage_bytes) : 0;
	}
	__atomic_fetch_add(&sensor->total->followers_bytes, bytes, __ATOMIC_SEQ_CST);
}

/*
 * The job kept running while it was measured. So the ledger is taken to be right if the measurement
 * lies between its values before and after. Otherwise it moves by the gap. Returns the correction.
 */
int64_t ledger_correct(struct sensor *sensor, uint32_t slot, int64_t before_bytes,
		       uint64_t measured_bytes)
{
	int64_t after_bytes = LEDGER_READ(sensor->jobs[slot].usage_bytes);
	int64_t low_bytes = MIN(before_bytes, after_bytes);
	int64_t high_bytes = MAX(before_bytes, after_bytes);
	int64_t true_bytes = (int64_t)measured_bytes;
	int64_t correction_bytes = true_bytes - MAX(low_bytes, MIN(true_bytes, high_bytes));

	ledger_add(sensor, slot, correction_bytes);
	return correction_bytes;
}

/*
 * The peak since the last call. If the ledger has turned out too high, the peak is lowered with it.
 */
uint64_t ledger_collect_peak(__s64 *peak_bytes, int64_t correction_bytes)
{
	int64_t bytes = __atomic_exchange_n(peak_bytes, 0, __ATOMIC_SEQ_CST);

	bytes += MIN(correction_bytes, 0);
	return (uint64_t)MAX(bytes, 0);
}

void ledger_discard_total_peak(struct sensor *sensor)
{
	LEDGER_WRITE(sensor->total->peak_bytes, 0);
	sensor->peak_correction_bytes = 0;
}

/*
 * A measurement has shown how much of the gross count is still in use, so that count starts again.
 */
void ledger_reset_gross(struct sensor *sensor, uint32_t slot)
{
	struct hw_job *job = &sensor->jobs[slot];
	int64_t gross_bytes = __atomic_exchange_n(&job->gross_bytes, 0, __ATOMIC_SEQ_CST);

	__atomic_fetch_sub(&sensor->total->gross_bytes, gross_bytes, __ATOMIC_SEQ_CST);
	LEDGER_WRITE(job->woken_ns, 0);
}

void ledger_clear(struct sensor *sensor, uint32_t slot)
{
	ledger_reset_gross(sensor, slot);
	ledger_add(sensor, slot, -LEDGER_READ(sensor->jobs[slot].usage_bytes));
	sensor->jobs[slot] = (struct hw_job){ .cap_bytes = HW_NO_LINE,
					      .kill_bytes = HW_NO_LINE,
					      .unit_bytes = HW_NO_LINE,
					      .slot = slot };
}
