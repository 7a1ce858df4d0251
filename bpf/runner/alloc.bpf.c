/*
 * Sees the memory that RSS does not show: copies of shared pages, tmpfs, memfd and kernel memory.
 *
 * A copy is certainly new memory, so it is booked as usage. Other allocations go into a gross
 * count, which includes pages that are freed again at once. That count only wakes user space to
 * measure, and brakes the job only if user space does not answer.
 */
#include "common/copy_on_write.h"
#include "runner/brake.h"
#include "runner/cpu_buffer.h"

#include <bpf/bpf_tracing.h>

/* A process collects this much before it writes to its job's counters, which CPUs share. */
#define BATCH_BYTES (128LL << 10)

/* Limits the wake-ups from a job that stays near a line and only moves data through pipes. */
#define WAKE_MIN_BYTES (4LL << 20)

#define UNANSWERED_NS 100000000

/* Returns the bytes that it has booked. */
static __always_inline __s64 alloc_book_copy(struct hw_total *total, struct hw_job *job,
					     struct hw_proc *proc)
{
	__s64 bytes;

	if (proc->copy_batch_bytes < BATCH_BYTES)
		return 0;

	bytes = __sync_lock_test_and_set(&proc->copy_batch_bytes, 0);
	__sync_fetch_and_add(&proc->copied_bytes, bytes);
	ledger_add(total, job, bytes);
	ledger_sample(total, job, proc, bpf_ktime_get_ns());
	return bytes;
}

static __always_inline bool alloc_may_have_crossed(const struct hw_total *total,
						   const struct hw_job *job)
{
	__s64 job_bytes = job->usage_bytes + job->gross_bytes;

	return job->gross_bytes >= WAKE_MIN_BYTES &&
	       (job_bytes > job->cap_bytes || job_bytes > job->kill_bytes ||
		total->usage_bytes + total->gross_bytes > total->line_bytes ||
		(job->is_follower &&
		 total->followers_bytes + job->gross_bytes > total->followers_line_bytes));
}

/* Returns whether the process needs brake_apply(). */
static __always_inline bool alloc_book_gross(struct hw_total *total, struct hw_job *job,
					     struct hw_proc *proc)
{
	__u64 now_ns, woken_ns;

	if (proc->gross_batch_bytes < BATCH_BYTES)
		return false;

	ledger_add_gross(total, job, proc);
	if (job->paused && job->gross_bytes >= WAKE_MIN_BYTES)
		return true;
	if (!alloc_may_have_crossed(total, job))
		return false;

	now_ns = bpf_ktime_get_ns();
	woken_ns = __sync_val_compare_and_swap(&job->woken_ns, 0, now_ns);
	if (!woken_ns)
		ledger_alarm(total, job, CAUSE_ALLOCATION);
	return woken_ns && (__s64)(now_ns - woken_ns) > UNANSWERED_NS;
}

/* brake_apply() is called in one place, because each copy of it is slow to verify at the start. */
static __always_inline void alloc_book(struct hw_total *total, struct hw_job *job,
				       struct hw_proc *proc)
{
	struct grower grower = { total, job, proc, proc->gross_batch_bytes, CAUSE_ALLOCATION };
	bool must_brake = alloc_book_gross(total, job, proc);
	struct hw_job *own_job = job_get_own(proc);
	__s64 copied_bytes = own_job ? alloc_book_copy(total, own_job, proc) : 0;

	/* A unit's writes are booked on its root, but it is the unit that has been paused. */
	if (own_job && own_job != job && own_job->paused && job->gross_bytes >= WAKE_MIN_BYTES) {
		grower.job = own_job;
		must_brake = true;
	}
	if (own_job && copied_bytes) {
		grower.job = own_job;
		grower.step_bytes = copied_bytes;
		grower.cause = CAUSE_COPY_ON_WRITE;
		must_brake |= brake_check_lines(&grower);
	}
	if (must_brake)
		brake_apply(&grower);
}

/*
 * A page joins its file only after it has been allocated. So a job's page is looked at when the
 * same CPU allocates its next one, for any process. That finds shmem however the job fills it.
 */
static __always_inline void alloc_settle_new_page(struct hw_cpu *cpu)
{
	const struct page *page = (const void *)cpu->new_page;
	struct hw_job *job;

	if (!page)
		return;

	cpu->new_page = 0;
	job = job_get(cpu->batch.slot);
	if (job && job->job == cpu->batch.job && compat_is_shmem(page))
		__sync_fetch_and_add(&job->written_bytes, cpu->new_page_bytes);
}

static __always_inline void alloc_gather(struct hw_cpu *cpu, struct hw_job *job,
					 struct hw_proc *proc, const void *page, __s64 bytes,
					 unsigned int flags)
{
	if (job->forks > 0 && copy_on_write_claim(&cpu->writer, flags)) {
		cpu->batch.copy_bytes += bytes;
		return;
	}

	if (compat_is_movable(flags)) {
		cpu->new_page = (__u64)page;
		cpu->new_page_bytes = bytes;
	}

	/*
	 * A huge page may be anonymous. It counts here only if RSS has not grown by the next one.
	 */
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

	cpu = cpu_get();
	if (!cpu)
		return 0;

	/* Between a page and its joining the file, the same thread may allocate for the kernel. */
	proc = proc_get(bpf_get_current_task_btf());
	if (compat_is_movable(flags) || (proc && !cpu_buffer_is_own(&cpu->batch, proc)))
		alloc_settle_new_page(cpu);
	if (!proc)
		return 0;

	job = job_get(proc->slot);
	total = total_get();
	if (!job || !total)
		return 0;

	/*
	 * A process may lose the CPU before its buffer is full, so it is also checked when it
	 * returns.
	 */
	claimed = cpu_buffer_claim(total, job, proc, &cpu->batch);
	alloc_gather(cpu, job, proc, page, bytes, flags);
	if (!claimed && !cpu_buffer_is_full(&cpu->batch))
		return 0;

	cpu_buffer_move(&cpu->batch, proc);
	alloc_book(total, job, proc);
	return 0;
}

/* With written_bytes, this gives a lower bound on what a job holds in tmpfs: see sensor/shmem.c. */
SEC("tp_btf/mm_filemap_delete_from_page_cache")
int BPF_PROG(hw_page_delete, struct page *folio)
{
	struct hw_total *total = total_get();
	struct hw_cpu *cpu = cpu_get();
	struct hw_proc *proc;
	struct hw_job *job;

	if (!total || !cpu || !compat_is_shmem(folio))
		return 0;

	/* This page has not been counted yet, and now never will be. */
	if (cpu->new_page == (__u64)folio) {
		cpu->new_page = 0;
		return 0;
	}

	proc = proc_get(bpf_get_current_task_btf());
	job = proc ? job_get(proc->slot) : NULL;
	if (job)
		__sync_fetch_and_add(&job->written_bytes, -compat_folio_max_bytes(folio));
	else
		__sync_fetch_and_add(&total->freed_shmem_bytes, compat_folio_max_bytes(folio));
	return 0;
}
