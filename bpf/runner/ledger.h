/* Adds growth to a job and to the total, and tells user space about it. */
#pragma once

#include "runner/maps.h"

/* A sample goes out for every eighth of the way to the nearest line, within these bounds. */
#define SAMPLE_MIN_BYTES (1LL << 20)
#define SAMPLE_MAX_BYTES (32LL << 20)
#define SAMPLE_MIN_NS 1000000

#define CROWD_UNIT_BYTES(bytes) ((bytes) > 8LL << 20 ? (bytes) >> 3 : 1LL << 20)

static __always_inline void ledger_add(struct hw_total *total, struct hw_job *job, __s64 bytes)
{
	__s64 job_bytes = __sync_fetch_and_add(&job->usage_bytes, bytes) + bytes;
	__s64 total_bytes = __sync_fetch_and_add(&total->usage_bytes, bytes) + bytes;

	if (job->is_follower)
		__sync_fetch_and_add(&total->followers_bytes, bytes);

	/* Two CPUs can race here, which leaves a peak too low by one step at most. */
	if (job_bytes > job->peak_bytes)
		job->peak_bytes = job_bytes;
	if (total_bytes > total->peak_bytes)
		total->peak_bytes = total_bytes;
	job->changes++;
}

/* Moves the allocations that a process has collected into its job's gross count. */
static __always_inline void ledger_add_gross(struct hw_total *total, struct hw_job *job,
					     struct hw_proc *proc)
{
	__s64 bytes = __sync_lock_test_and_set(&proc->gross_batch_bytes, 0);
	__s64 shmem_bytes = proc->shmem_bytes;

	shmem_bytes -= __sync_lock_test_and_set(&proc->shmem_added_bytes, shmem_bytes);
	__sync_fetch_and_add(&job->shmem_bytes, shmem_bytes);
	__sync_fetch_and_add(&job->gross_bytes, bytes);
	__sync_fetch_and_add(&total->gross_bytes, bytes);
	job->changes++;
}

static __always_inline __s64 ledger_own_bytes(const struct hw_proc *proc)
{
	return proc->charged_bytes + proc->copied_bytes;
}

/* The policy lowers unit_bytes for a crowd too, but a crowd also keeps user space from running. */
static __always_inline bool ledger_is_large(const struct hw_total *total, const struct hw_job *job,
					    const struct hw_proc *proc)
{
	bool is_crowd = job->unit_bytes != HW_NO_LINE && job->usage_bytes > total->line_bytes >> 2;

	return ledger_own_bytes(proc) >=
	       (is_crowd ? CROWD_UNIT_BYTES(job->unit_bytes) : job->unit_bytes);
}

/* How much the process may still grow. Negative once its job or a total is past its line. */
static __always_inline __s64 ledger_room_bytes(const struct hw_total *total,
					       const struct hw_job *job, const struct hw_proc *proc)
{
	__s64 job_bytes = job->cap_bytes - job->usage_bytes;
	__s64 total_bytes = total->line_bytes - total->usage_bytes;
	__s64 followers_bytes = total->followers_line_bytes - total->followers_bytes;

	if (job->is_follower && followers_bytes < job_bytes &&
	    (job->unit_bytes == HW_NO_LINE || ledger_is_large(total, job, proc)))
		job_bytes = followers_bytes;
	return job_bytes < total_bytes ? job_bytes : total_bytes;
}

/* The report is repeated with each further MiB, until user space has made the process a unit. */
static __always_inline void ledger_report_if_large(struct hw_total *total, const struct hw_job *job,
						   struct hw_proc *proc)
{
	struct hw_event event = { .job = job->job, .slot = job->slot, .large_pid = proc->pid };
	__s64 own_bytes = ledger_own_bytes(proc);

	if (!ledger_is_large(total, job, proc) || own_bytes >> 20 == proc->reported_mib)
		return;

	proc->reported_mib = own_bytes >> 20;
	if (bpf_ringbuf_output(&hw_alarms, &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
		__sync_fetch_and_add(&total->alarms_dropped, 1);
}

static __always_inline void ledger_sample(struct hw_total *total, struct hw_job *job,
					  const struct hw_proc *proc, __u64 now_ns)
{
	struct hw_event event = { .job = job->job, .slot = job->slot };
	__s64 moved_bytes = job->usage_bytes - job->sampled_bytes;

	if (moved_bytes < 0)
		moved_bytes = -moved_bytes;
	if (moved_bytes < SAMPLE_MIN_BYTES || now_ns - job->sampled_ns < SAMPLE_MIN_NS)
		return;
	if (moved_bytes < SAMPLE_MAX_BYTES && moved_bytes * 8 < ledger_room_bytes(total, job, proc))
		return;

	job->sampled_bytes = job->usage_bytes;
	job->sampled_ns = now_ns;
	if (bpf_ringbuf_output(&hw_samples, &event, sizeof(event), 0))
		__sync_fetch_and_add(&total->samples_dropped, 1);
}

static __always_inline void ledger_alarm(struct hw_total *total, struct hw_job *job,
					 enum cause cause)
{
	struct hw_event event = { .job = job->job, .slot = job->slot, .cause = cause };

	job->alarm_cause = cause;
	if (bpf_ringbuf_output(&hw_alarms, &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
		__sync_fetch_and_add(&total->alarms_dropped, 1);
}

/* A process is being killed for memory, so its attempt has failed. */
static __always_inline void ledger_note_kill(struct hw_total *total, struct hw_job *job,
					     __s64 rss_bytes, enum cause cause)
{
	job->killed_rss_bytes = rss_bytes;
	job->kill_cause = cause;
	__sync_fetch_and_add(&job->kills, 1);
	ledger_alarm(total, job, cause);
}
