/*
 * Buffers allocations on each CPU, so that a single one writes no cache line that CPUs share. A
 * buffer holds one process's allocations, until it is full or another process allocates on that
 * CPU. So each CPU can hold up to cpu_batch_bytes of copies, and as much of other allocations, that
 * the ledger does not show yet.
 *
 * Only one BPF program may use these functions. They take no lock, and rely on the kernel never
 * running that program twice at once on one CPU.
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

/* Empties another process's buffer. If that process has exited, only its shmem still counts. */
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

/* self is the entry of the current process. */
static __always_inline bool cpu_buffer_is_own(const struct hw_cpu_buffer *batch,
					      const struct hw_proc *self)
{
	return batch->tgid == (__u32)bpf_get_current_task_btf()->tgid &&
	       batch->start_ns == self->start_ns;
}

/* Gives the buffer to the current process. Returns true if it belonged to another process. */
static __always_inline bool cpu_buffer_claim(struct hw_total *total, const struct hw_job *job,
					     const struct hw_proc *self,
					     struct hw_cpu_buffer *batch)
{
	__u32 tgid = bpf_get_current_task_btf()->tgid;

	if (cpu_buffer_is_own(batch, self))
		return false;

	if (batch->copy_bytes || batch->gross_bytes)
		cpu_buffer_return(total, batch);
	*batch = (struct hw_cpu_buffer){
		.tgid = tgid, .slot = self->slot, .start_ns = self->start_ns, .job = job->job
	};
	return true;
}
