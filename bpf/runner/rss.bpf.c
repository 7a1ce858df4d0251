/*
 * Follows each address space's anonymous, shmem and locked RSS, and brakes it at a line.
 *
 * RSS counts a shared page once for each mapping, so the sum can be too high. It only decides when
 * to brake, and user space corrects it by measuring. alloc.bpf.c sees what RSS misses.
 */
#include "common/rss.h"
#include "runner/brake.h"

#include <bpf/bpf_tracing.h>

/* The kernel's counters move in steps, so a rate over a shorter time would be noise. */
#define RATE_SPAN_NS 10000000ULL

/*
 * A shmem page that a fault allocates shows in both RSS and the gross count, so it is taken off the
 * latter. Mapping existing pages raises RSS too, so no more than this is taken off in advance.
 * Shmem may live on when it is unmapped, so then it goes back into the gross count.
 */
#define GROSS_CREDIT_BYTES (512LL << 10)

/*
 * What is locked beyond the anonymous and shmem pages must be file pages, if there are that many.
 */
static __always_inline __s64 rss_held_bytes(const struct mm_struct *mm)
{
	__s64 bytes = rss_resident_bytes(mm);
	__s64 locked_bytes = compat_pages_bytes((__s64)mm->locked_vm);
	__s64 all_bytes;

	if (locked_bytes <= bytes)
		return bytes;

	all_bytes = bytes + compat_pages_bytes(COMPAT_PAGES(mm, MM_FILEPAGES));
	return locked_bytes < all_bytes ? locked_bytes : all_bytes;
}

static __always_inline void rss_update_rate(struct hw_proc *proc, __s64 rss_bytes, __u64 now_ns)
{
	__s64 span_ns = (__s64)(now_ns - proc->rate_ns);
	__s64 grown_bytes = rss_bytes - proc->rate_rss_bytes;

	if (span_ns < (__s64)RATE_SPAN_NS)
		return;

	proc->rate_bytes_per_s = rss_rate_bytes_per_s(grown_bytes, span_ns);
	proc->rate_rss_bytes = rss_bytes;
	proc->rate_ns = now_ns;
}

/* Returns the growth. Absolute values are stored, so the next run makes up for a missed one. */
static __always_inline __s64 rss_update(struct hw_proc *proc, __s64 rss_bytes)
{
	__s64 charged_bytes;

	if (rss_bytes - proc->rss_bytes >= HUGE_PAGE_BYTES >> 1)
		proc->huge_page_bytes = 0;

	proc->rss_bytes = rss_bytes;
	if (rss_bytes > proc->peak_bytes)
		proc->peak_bytes = rss_bytes;

	charged_bytes = rss_own_bytes(rss_bytes, &proc->inherited_bytes);
	return charged_bytes - __sync_lock_test_and_set(&proc->charged_bytes, charged_bytes);
}

/*
 * Returns the process that owns an address space, if its size has changed. The kernel's counter
 * moves only once in 32 or more faults. The other faults return at the first test, and write
 * nothing.
 */
static __always_inline struct hw_proc *rss_find_changed(const struct mm_struct *mm, __s64 rss_bytes)
{
	struct hw_cpu *cpu = cpu_get();
	struct task_struct *owner;
	struct hw_proc *proc;

	if (!cpu || (cpu->address_space == (__u64)mm && cpu->rss_bytes == rss_bytes))
		return NULL;

	owner = rss_owner(mm);
	if (!owner)
		return NULL;

	cpu->address_space = (__u64)mm;
	cpu->rss_bytes = rss_bytes;
	proc = proc_get(owner);
	return proc && proc->rss_bytes != rss_bytes ? proc : NULL;
}

SEC("tp_btf/rss_stat")
int BPF_PROG(hw_rss_stat, struct mm_struct *mm, int member)
{
	__s64 rss_bytes, grown_bytes;
	struct hw_proc *proc;
	struct task_struct *current;
	struct hw_total *total;
	struct hw_job *job;
	__u64 now_ns;

	if (member != MM_ANONPAGES && member != MM_SHMEMPAGES && !mm->locked_vm)
		return 0;

	rss_bytes = rss_held_bytes(mm);
	proc = rss_find_changed(mm, rss_bytes);
	if (!proc)
		return 0;

	total = total_get();
	job = job_get_own(proc);
	if (!total || !job)
		return 0;

	now_ns = bpf_ktime_get_ns();
	grown_bytes = rss_update(proc, rss_bytes);
	if (member == MM_SHMEMPAGES &&
	    (grown_bytes < 0 || proc->gross_batch_bytes > -GROSS_CREDIT_BYTES))
		__sync_fetch_and_add(&proc->gross_batch_bytes, -grown_bytes);
	rss_update_rate(proc, rss_bytes, now_ns);
	ledger_add(total, job, grown_bytes);

	/* Reclaim, khugepaged and debuggers change address spaces that are not their own. */
	current = bpf_get_current_task_btf();
	if (grown_bytes > 0 && current->mm == mm) {
		const struct grower grower = { total, job, proc_get(current), grown_bytes,
					       CAUSE_RSS };

		if (grower.proc && brake_check_lines(&grower))
			brake_apply(&grower);
	}

	ledger_sample(total, job, proc, now_ns);
	return 0;
}
