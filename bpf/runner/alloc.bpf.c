/*
 * Sees the memory that RSS does not show: copies of shared pages, tmpfs, memfd and kernel memory.
 *
 * A copy is certain, and is booked as usage. The rest is a gross count, which includes pages that
 * are freed at once. That only wakes user space, unless the alarm goes unanswered.
 */
#include "common/copy_on_write.h"
#include "runner/brake.h"
#include "runner/cpu_buffer.h"

#include <bpf/bpf_tracing.h>

/* What a process gathers before it touches the cache lines that its job shares. */
#define BATCH_BYTES (128LL << 10)

/* A job that sits at a line and moves data through pipes wakes user space once for this much. */
#define WAKE_MIN_BYTES (4LL << 20)

#define UNANSWERED_NS 100000000

static __always_inline void alloc_book_copy(struct hw_total *total, struct hw_job *job,
					    struct hw_proc *proc)
{
	__s64 bytes;

	if (proc->copy_batch_bytes < BATCH_BYTES)
		return;

	bytes = __sync_lock_test_and_set(&proc->copy_batch_bytes, 0);
	__sync_fetch_and_add(&proc->copied_bytes, bytes);
	ledger_add(total, job, bytes);
	brake_enforce(total, job, proc, proc->rss_bytes, CAUSE_COPY_ON_WRITE);
	ledger_sample(total, job, proc, bpf_ktime_get_ns());
}

static __always_inline bool alloc_may_have_crossed(const struct hw_total *total,
						   const struct hw_job *job)
{
	__s64 job_bytes = job->usage_bytes + job->gross_bytes;

	return job->gross_bytes >= WAKE_MIN_BYTES &&
	       (job_bytes > job->cap_bytes || job_bytes > job->kill_bytes ||
		total->usage_bytes + total->gross_bytes > total->line_bytes);
}

static __always_inline void alloc_book_gross(struct hw_total *total, struct hw_job *job,
					     struct hw_proc *proc)
{
	__u64 now_ns, woken_ns;

	if (proc->gross_batch_bytes < BATCH_BYTES)
		return;

	ledger_add_gross(total, job, proc);
	if (!alloc_may_have_crossed(total, job))
		return;

	now_ns = bpf_ktime_get_ns();
	woken_ns = __sync_val_compare_and_swap(&job->woken_ns, 0, now_ns);
	if (!woken_ns)
		ledger_alarm(total, job, proc, CAUSE_ALLOCATION);
	else if ((__s64)(now_ns - woken_ns) > UNANSWERED_NS)
		brake_apply(total, job, proc, proc->rss_bytes, CAUSE_ALLOCATION);
}

static __always_inline void alloc_gather(struct hw_cpu *cpu, const struct hw_job *job,
					 struct hw_proc *proc, __s64 bytes, unsigned int flags)
{
	if (job->forks > 0 && copy_on_write_claim(&cpu->writer, flags)) {
		cpu->batch.copy_bytes += bytes;
		return;
	}

	/* A huge page counts only if RSS has not claimed it by the time of the next one. */
	if (bytes >= HUGE_PAGE_BYTES)
		bytes = __sync_lock_test_and_set(&proc->huge_page_bytes, bytes);
	if (compat_is_movable(flags))
		cpu->batch.shmem_bytes += bytes;
	cpu->batch.gross_bytes += bytes;
}

SEC("tp_btf/mm_page_alloc")
int BPF_PROG(hw_page_alloc, void *page, unsigned int order, unsigned int flags)
{
	__s64 bytes = 1LL << (order + page_shift);
	struct hw_total *total;
	struct hw_proc *proc;
	struct hw_cpu *cpu;
	struct hw_job *job;
	bool claimed;

	if (!allocation_bypasses_rss(page, flags, bytes))
		return 0;

	proc = proc_get(bpf_get_current_task_btf());
	if (!proc)
		return 0;

	job = job_get(proc->slot);
	total = total_get();
	cpu = cpu_get();
	if (!job || !total || !cpu)
		return 0;

	/* A process that never keeps a CPU for a whole batch is checked when it comes back. */
	claimed = cpu_buffer_claim(total, job, proc, &cpu->batch);
	alloc_gather(cpu, job, proc, bytes, flags);
	if (!claimed && !cpu_buffer_is_full(&cpu->batch))
		return 0;

	cpu_buffer_move(&cpu->batch, proc);
	alloc_book_copy(total, job, proc);
	alloc_book_gross(total, job, proc);
	return 0;
}
