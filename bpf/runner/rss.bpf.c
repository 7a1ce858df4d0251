/*
 * Follows each address space's anonymous, shmem and locked RSS, and brakes it at a line.
 *
 * RSS counts a shared page once for each mapping, so the sum can be too high. It only decides when
 * to brake, and user space corrects it by measuring. alloc.bpf.c sees what RSS misses.
 *
 * Near a line this runs at each change of RSS, and otherwise at the timer tick.
 */
#include "common/rss.h"
#include "common/tick.h"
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
static __always_inline __s64 rss_with_locked_bytes(__s64 bytes, __s64 locked_pages,
						   __s64 file_pages)
{
	__s64 locked_bytes = compat_pages_bytes(locked_pages);
	__s64 all_bytes = bytes + compat_pages_bytes(file_pages);

	if (locked_bytes <= bytes)
		return bytes;

	return locked_bytes < all_bytes ? locked_bytes : all_bytes;
}

static __always_inline __s64 rss_held_bytes(const struct mm_struct *mm)
{
	return rss_with_locked_bytes(rss_resident_bytes(mm), (__s64)mm->locked_vm,
				     mm->locked_vm ? COMPAT_PAGES(mm, MM_FILEPAGES) : 0);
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

/* `member` is the counter that has changed, if that is known. */
static __always_inline void rss_book(const struct mm_struct *mm, struct hw_proc *proc,
				     __s64 rss_bytes, int member)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct hw_total *total = total_get();
	struct hw_job *job = job_get_own(proc);
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 grown_bytes;

	if (!total || !job)
		return;

	grown_bytes = rss_update(proc, rss_bytes);
	if (member == MM_SHMEMPAGES &&
	    (grown_bytes < 0 || proc->gross_batch_bytes > -GROSS_CREDIT_BYTES))
		__sync_fetch_and_add(&proc->gross_batch_bytes, -grown_bytes);
	rss_update_rate(proc, rss_bytes, now_ns);
	ledger_add(total, job, grown_bytes);

	/* Reclaim, khugepaged and debuggers change address spaces that are not their own. */
	if (grown_bytes > 0 && current->mm == mm) {
		const struct grower grower = { total, job, proc_get(current), grown_bytes,
					       CAUSE_RSS };

		if (grower.proc && brake_check_lines(&grower))
			brake_apply(&grower);
	}

	ledger_sample(total, job, proc, now_ns);
}

SEC("tp_btf/rss_stat")
int BPF_PROG(hw_rss_stat, struct mm_struct *mm, int member)
{
	struct hw_proc *proc;
	__s64 rss_bytes;

	if (member != MM_ANONPAGES && member != MM_SHMEMPAGES && !mm->locked_vm)
		return 0;

	rss_bytes = rss_held_bytes(mm);
	proc = rss_find_changed(mm, rss_bytes);
	if (proc)
		rss_book(mm, proc, rss_bytes, member);
	return 0;
}

static __always_inline void rss_note_files(struct hw_proc *proc, __s64 file_pages)
{
	if (compat_pages_bytes(file_pages) > proc->file_bytes)
		proc->file_bytes = compat_pages_bytes(file_pages);
}

static __always_inline void rss_look(const struct task_struct *current)
{
	const struct mm_struct *mm = current->mm;
	const struct task_struct *owner = mm ? rss_owner(mm) : NULL;
	struct hw_proc *proc = owner ? proc_get(owner) : NULL;
	__s64 rss_bytes;

	if (!mm || !proc)
		return;

	proc->faults = current->min_flt;
	rss_note_files(proc, COMPAT_PAGES(mm, MM_FILEPAGES));
	rss_bytes = rss_held_bytes(mm);
	if (rss_bytes != proc->rss_bytes)
		rss_book(mm, proc, rss_bytes, MM_ANONPAGES);
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(hw_tick)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	struct hw_event event = {};
	struct hw_total *total;
	struct hw_cpu *cpu;
	__u64 now_ns;

	if (!current->pid)
		return 0;

	total = total_get();
	cpu = cpu_get();
	now_ns = total && cpu ? tick_begin(&total->tick, &cpu->tick_ns) : 0;
	if (!total || !now_ns)
		return 0;

	rss_look(current);
	if (!tick_sees_hidden_growth(&total->tick, total->usage_bytes, now_ns))
		return 0;

	event.cause = CAUSE_TICK;
	if (bpf_ringbuf_output(&hw_alarms, &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
		__sync_fetch_and_add(&total->alarms_dropped, 1);
	return 0;
}

/* The address space may have been freed by now, so it counts only while the process owns it. */
static long rss_catch_up_process(void *map, const __u32 *tgid, struct hw_proc *proc, void *context)
{
	const struct mm_struct *mm = (const void *)proc->address_space;
	__s64 file_pages = COMPAT_PROBE_PAGES(mm, MM_FILEPAGES);
	__s64 rss_bytes =
		rss_with_locked_bytes(compat_pages_bytes(COMPAT_PROBE_PAGES(mm, MM_ANONPAGES) +
							 COMPAT_PROBE_PAGES(mm, MM_SHMEMPAGES)),
				      (__s64)BPF_CORE_READ(mm, locked_vm), file_pages);
	const struct task_struct *owner = BPF_CORE_READ(mm, owner);
	struct hw_job *job = job_get_own(proc);
	struct hw_total *total = total_get();

	if (!total || !job || rss_bytes == proc->rss_bytes ||
	    (__u32)BPF_CORE_READ(owner, tgid) != *tgid || BPF_CORE_READ(owner, mm) != mm)
		return 0;

	rss_note_files(proc, file_pages);
	rss_update_rate(proc, rss_bytes, bpf_ktime_get_ns());
	ledger_add(total, job, rss_update(proc, rss_bytes));
	ledger_report_if_large(total, job, proc);
	return 0;
}

/*
 * Books what the tick has missed. User space runs this before it measures. Otherwise the
 * measurement would book that growth, and the process's next tick would book it again.
 */
SEC("raw_tp")
int hw_catch_up(void *context)
{
	bpf_for_each_map_elem(&hw_procs, rss_catch_up_process, NULL, 0);
	return 0;
}
