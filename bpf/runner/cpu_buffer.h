/*
 * Keeps single allocations off the cache lines that CPUs share. A CPU gathers those of one process,
 * until they fill a batch or another process allocates there. So for each CPU, up to
 * cpu_batch_bytes of copies and as much of other allocations are in no ledger yet.
 *
 * Only one program may use this: the kernel keeps a program from running twice on a CPU at once.
 */
#pragma once

#include "runner/maps.h"

static __always_inline bool cpu_buffer_is_full(const struct hw_cpu_buffer *batch)
{
	return batch->copy_bytes >= cpu_batch_bytes || batch->gross_bytes >= cpu_batch_bytes;
}

static __always_inline void cpu_buffer_move(struct hw_cpu_buffer *batch, struct hw_proc *proc)
{
	__sync_fetch_and_add(&proc->copy_batch_bytes, batch->copy_bytes);
	__sync_fetch_and_add(&proc->gross_batch_bytes, batch->gross_bytes);
	__sync_fetch_and_add(&proc->shmem_bytes, batch->shmem_bytes);
	batch->copy_bytes = 0;
	batch->gross_bytes = 0;
	batch->shmem_bytes = 0;
}

/* A process that has exited took its copies along. But its files in tmpfs are still its job's. */
static __always_inline void cpu_buffer_return(struct hw_total *total, struct hw_cpu_buffer *batch)
{
	struct hw_proc *proc = bpf_map_lookup_elem(&hw_procs, &batch->tgid);
	struct hw_job *job = job_get(batch->slot);

	if (proc && proc->start_ns == batch->start_ns) {
		cpu_buffer_move(batch, proc);
	} else if (job && job->job == batch->job) {
		__sync_fetch_and_add(&job->shmem_bytes, batch->shmem_bytes);
		__sync_fetch_and_add(&job->gross_bytes, batch->gross_bytes);
		__sync_fetch_and_add(&total->gross_bytes, batch->gross_bytes);
	}
}

/* Makes the batch the current process's, and says whether it was another's. */
static __always_inline bool cpu_buffer_claim(struct hw_total *total, const struct hw_job *job,
					     const struct hw_proc *self,
					     struct hw_cpu_buffer *batch)
{
	__u32 tgid = bpf_get_current_task_btf()->tgid;

	if (batch->tgid == tgid && batch->start_ns == self->start_ns)
		return false;

	if (batch->copy_bytes || batch->gross_bytes)
		cpu_buffer_return(total, batch);
	*batch = (struct hw_cpu_buffer){
		.tgid = tgid, .slot = self->slot, .start_ns = self->start_ns, .job = job->job
	};
	return true;
}
