/*
 * Follows every process's growth: anonymous RSS, copies of shared pages, and shmem that it creates.
 * Mapping shmem that exists takes no memory, so shmem RSS plays no part. Until the daemon attaches
 * the page-fault hooks, only the timer tick runs, and follows RSS alone.
 *
 * A process is booked in steps, so most page faults write nothing that CPUs share, and the host's
 * counter is written once for each step. That counter lags by at most three steps for each process.
 */
#include "common/copy_on_write.h"
#include "common/tick.h"
#include "daemon/booking.h"
#include "daemon/files.h"

#include <bpf/bpf_tracing.h>

/* Atomic allocations are mostly made by interrupts, and reclaimable ones are only a cache. */
#define GFP_RECLAIMABLE 0x10
#define GFP_HIGH 0x20

/* Adds to a batch. Once the batch is a full step, empties it and returns its size. */
static __always_inline __s64 growth_gather(__s64 *batch_bytes, __s64 bytes)
{
	if (__sync_fetch_and_add(batch_bytes, bytes) + bytes < STEP_BYTES)
		return 0;

	return __sync_lock_test_and_set(batch_bytes, 0);
}

/* The kernel's counter moves once in 32 or more faults, so the other faults need no hash lookup. */
static __always_inline bool growth_rss_has_moved(const struct mm_struct *mm, __s64 rss_bytes)
{
	struct hw_last_rss *last = last_rss_get();

	if (!last || (last->address_space == (__u64)mm && last->rss_bytes == rss_bytes))
		return false;

	last->address_space = (__u64)mm;
	last->rss_bytes = rss_bytes;
	return true;
}

static __always_inline void growth_count_locked_files(const struct task_struct *owner,
						      const struct mm_struct *mm)
{
	struct hw_task *entry = task_get(owner);
	__s64 bytes = entry ? task_locked_file_bytes(mm) - entry->locked_bytes : 0;

	if (!entry || (bytes >= 0 && bytes < STEP_BYTES))
		return;

	entry->locked_bytes += bytes;
	if (bytes > 0 && bpf_get_current_task_btf()->tgid == owner->tgid)
		growth_book_kernel_memory(owner, entry, bytes);
}

static __always_inline void growth_count_rss(const struct task_struct *owner, __s64 rss_bytes)
{
	struct hw_task *entry = task_get(owner);
	__s64 grown_bytes = entry ? task_update_rss(entry, rss_bytes) : 0;

	/* With hw_tasks full, the daemon polls for as long as such a process changes. */
	if (!entry)
		growth_wake(CAUSE_RSS);
	else if (grown_bytes)
		growth_book(owner, entry, grown_bytes, CAUSE_RSS);
}

SEC("tp_btf/rss_stat")
int BPF_PROG(hwd_rss_stat, struct mm_struct *mm, int member)
{
	struct task_struct *owner = rss_owner(mm);
	__s64 rss_bytes;

	if (member == MM_FILEPAGES && mm->locked_vm && owner)
		growth_count_locked_files(owner, mm);
	if (member != MM_ANONPAGES || !owner)
		return 0;

	rss_bytes = rss_anonymous_bytes(mm);
	if (growth_rss_has_moved(mm, rss_bytes))
		growth_count_rss(owner, rss_bytes);
	return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(hwd_tick)
{
	const struct task_struct *current = bpf_get_current_task_btf(), *owner;
	const struct mm_struct *mm = current->mm;
	struct hw_last_rss *last;
	struct hw_host *host;
	__u64 now_ns;

	if (!current->pid)
		return 0;

	host = host_get();
	last = last_rss_get();
	now_ns = host && last ? tick_begin(&host->tick, &last->tick_ns) : 0;
	if (!host || !now_ns)
		return 0;

	owner = mm && !(current->flags & PF_EXITING) ? rss_owner(mm) : NULL;
	if (mm && owner)
		growth_count_rss(owner, rss_anonymous_bytes(mm));
	if (tick_sees_hidden_growth(&host->tick, host->grown_bytes, now_ns))
		growth_call_daemon(host, CAUSE_TICK, now_ns);
	return 0;
}

static __always_inline __u32 *growth_copier(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&hw_copiers, &key);
}

/* If the same thread allocates next, that is the copy of a copy-on-write. */
SEC("tp_btf/page_fault_user")
int BPF_PROG(hwd_page_fault, unsigned long address, void *registers, unsigned long error_code)
{
	__u32 *copier = growth_copier();

	if (copier)
		copy_on_write_note_fault(copier, error_code);
	return 0;
}

/*
 * When a process with one fork copies a page, the fork keeps the old one. The fork has then grown,
 * and stopping it frees the page. A process can copy only the pages that it has, so any further
 * copy replaces an earlier one.
 */
static __always_inline void growth_count_copies(const struct task_struct *current,
						struct hw_task *entry, __s64 bytes)
{
	__u32 pid = entry->forks_xor;
	struct hw_task *fork = entry->forks == 1 ? bpf_map_lookup_elem(&hw_tasks, &pid) : NULL;

	if (fork && fork->forked_from == (__u32)current->tgid &&
	    fork->copied_bytes < fork->inherited_bytes) {
		__sync_fetch_and_add(&fork->copied_bytes, bytes);
		__sync_fetch_and_add(&fork->kept_bytes, bytes);
		growth_note_step(fork, bpf_ktime_get_ns());
	} else if (entry->copied_bytes < entry->rss_bytes) {
		__sync_fetch_and_add(&entry->copied_bytes, bytes);
	} else {
		return;
	}
	growth_book(current, entry, bytes, CAUSE_COPY_ON_WRITE);
}

/*
 * The brake acts only after a fork, so in a fork bomb each new member would start one more before
 * it was held. The child of a braked process is therefore braked at its first allocation.
 */
static __always_inline struct hw_task *growth_get_allocator(const struct task_struct *current)
{
	struct hw_task *entry = task_get(current);
	struct hw_host *host;

	if (!entry || !entry->follows_parent)
		return entry;

	host = host_get();
	if (host && brake_holds(task_pid(host, current->real_parent)))
		brake_enforce(host, entry, FORK_BYTES);
	else
		entry->follows_parent = false;
	return entry;
}

SEC("tp_btf/mm_page_alloc")
int BPF_PROG(hwd_page_alloc, void *page, unsigned int order, unsigned int flags)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__s64 bytes = 1LL << (order + page_shift);
	struct hw_task *entry;
	__u32 *copier;

	if (!allocation_bypasses_rss(page, flags, bytes))
		return 0;

	if (!compat_is_movable(flags)) {
		entry = flags & (GFP_RECLAIMABLE | GFP_HIGH) ? NULL : growth_get_allocator(current);
		bytes = entry ? growth_gather(&entry->kernel_batch_bytes, bytes) : 0;
		if (entry && bytes)
			growth_book_kernel_memory(current, entry, bytes);
		return 0;
	}

	copier = growth_copier();
	if (!copier || !copy_on_write_claim(copier, flags))
		return 0;
	entry = growth_get_allocator(current);
	bytes = entry ? growth_gather(&entry->copy_batch_bytes, bytes) : 0;
	if (entry && bytes)
		growth_count_copies(current, entry, bytes);
	return 0;
}

/*
 * Each new page of tmpfs, a memfd or shared anonymous memory passes here, as part of a small batch
 * that is booked to the process that completes it. A huge page counts as a small one, so a shortage
 * from those is found only by reclaim or by the timer.
 */
SEC("tp_btf/mm_lru_insertion")
int BPF_PROG(hwd_lru_insert, struct page *folio)
{
	struct task_struct *current;
	struct hw_task *entry;
	__s64 bytes;

	if (!compat_is_shmem(folio))
		return 0;

	current = bpf_get_current_task_btf();
	entry = task_get(current);
	bytes = entry ? growth_gather(&entry->shmem_batch_bytes, 1LL << page_shift) : 0;
	if (!entry || !bytes)
		return 0;

	__sync_fetch_and_add(&entry->shmem_bytes, bytes);
	__sync_fetch_and_add(&entry->unseen_shmem_bytes, bytes);
	files_note_writer(current, entry, BPF_CORE_READ(folio, mapping, host));
	growth_book(current, entry, bytes, CAUSE_ALLOCATION);
	return 0;
}
