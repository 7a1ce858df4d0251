/*
 * Follows every process's growth: anonymous RSS, copies of shared pages, and shmem that it creates.
 * Mapping shmem that exists takes no memory, so shmem RSS plays no part. Kernel memory is not seen:
 * reclaim and the daemon's timer find that.
 *
 * A process is booked in steps, so all that a page fault costs is a lookup, and the host's counter
 * is touched once for each step. It lags by at most three steps for each process.
 */
#include "common/copy_on_write.h"
#include "daemon/brake.h"

#include <bpf/bpf_tracing.h>

#define STEP_BYTES (256LL << 10)

/* What a fork counts as, toward making its parent a fast grower. */
#define FORK_BYTES (1LL << 20)

#define TMPFS_MAGIC 0x01021994

static __always_inline void growth_book(const struct task_struct *task, struct hw_task *entry,
					struct hw_streak *streak, __s64 bytes, enum cause cause)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 grown_bytes;

	growth_extend_streak(streak, bytes, now_ns);
	growth_add_burst(entry, bytes, now_ns);
	growth_add_rate(entry, bytes, now_ns);
	if (!host || !task_is_guarded(task))
		return;

	grown_bytes = __sync_fetch_and_add(&host->grown_bytes, bytes) + bytes;
	if (bytes <= 0)
		return;

	if (grown_bytes > host->wake_bytes && !host->woken_ns &&
	    !__sync_val_compare_and_swap(&host->woken_ns, 0, now_ns))
		host_wake(host, cause);

	/* Reclaim, khugepaged and debuggers change address spaces that are not their own. */
	if (bpf_get_current_task_btf()->tgid == task->tgid)
		brake_enforce(host, entry, now_ns);
}

/* Returns what is to be booked now, which is mostly nothing. */
static __always_inline __s64 growth_gather(__s64 *batch_bytes, __s64 bytes)
{
	if (__sync_fetch_and_add(batch_bytes, bytes) + bytes < STEP_BYTES)
		return 0;

	return __sync_lock_test_and_set(batch_bytes, 0);
}

SEC("tp_btf/rss_stat")
int BPF_PROG(hwd_rss_stat, struct mm_struct *mm, int member)
{
	struct task_struct *owner = rss_owner(mm);
	__s64 rss_bytes, before_bytes, grown_bytes;
	struct hw_task *entry;

	if (member != MM_ANONPAGES || !owner)
		return 0;

	/* With hw_tasks full, the daemon polls for as long as such a process changes. */
	entry = task_get(owner);
	if (!entry)
		return growth_wake(CAUSE_RSS);

	rss_bytes = rss_anonymous_bytes(mm);
	before_bytes = entry->rss_bytes;
	if (rss_bytes - before_bytes < STEP_BYTES && before_bytes - rss_bytes < STEP_BYTES)
		return 0;

	before_bytes = __sync_lock_test_and_set(&entry->rss_bytes, rss_bytes);

	before_bytes -= entry->inherited_bytes;
	grown_bytes = rss_own_bytes(rss_bytes, &entry->inherited_bytes) - before_bytes;
	if (grown_bytes)
		growth_book(owner, entry, &entry->growth, grown_bytes, CAUSE_RSS);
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

SEC("tp_btf/mm_page_alloc")
int BPF_PROG(hwd_page_alloc, void *page, unsigned int order, unsigned int flags)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__s64 bytes = 1LL << (order + page_shift);
	struct hw_task *entry;
	__u32 *copier;

	if (!allocation_bypasses_rss(page, flags, bytes))
		return 0;

	copier = growth_copier();
	if (!copier || !copy_on_write_claim(copier, flags))
		return 0;
	entry = task_get(current);
	bytes = entry ? growth_gather(&entry->copy_batch_bytes, bytes) : 0;
	if (!entry || !bytes)
		return 0;

	/* Only a page that it has can be copied. What is beyond that has replaced an earlier copy.
	 */
	if (entry->copied_bytes >= entry->rss_bytes)
		return 0;

	__sync_fetch_and_add(&entry->copied_bytes, bytes);
	growth_book(current, entry, &entry->growth, bytes, CAUSE_COPY_ON_WRITE);
	return 0;
}

/*
 * Each new page of tmpfs, a memfd or shared anonymous memory passes here, in a small batch that
 * whoever fills it hands in. A huge one counts as a small one, so reclaim has to find those.
 */
SEC("tp_btf/mm_lru_insertion")
int BPF_PROG(hwd_lru_insert, struct folio *folio)
{
	const struct address_space *mapping = BPF_CORE_READ(folio, mapping);
	struct task_struct *current;
	struct hw_task *entry;
	__s64 bytes;

	/* The low bits are set for anonymous pages. */
	if (!mapping || (__u64)mapping & 3 ||
	    BPF_CORE_READ(mapping, host, i_sb, s_magic) != TMPFS_MAGIC)
		return 0;

	current = bpf_get_current_task_btf();
	entry = task_get(current);
	bytes = entry ? growth_gather(&entry->shmem_batch_bytes, 1LL << page_shift) : 0;
	if (!entry || !bytes)
		return 0;

	__sync_fetch_and_add(&entry->shmem_bytes, bytes);
	growth_book(current, entry, &entry->shmem_growth, bytes, CAUSE_ALLOCATION);
	return 0;
}

/* Children that are each too small to be fast growers add up, so whoever makes them waits. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(hwd_fork, struct task_struct *parent, struct task_struct *child)
{
	struct hw_task *entry = child->tgid != parent->tgid ? task_find(parent) : NULL;
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!entry || !host)
		return 0;

	growth_add_burst(entry, FORK_BYTES, now_ns);
	if (brake_is_due(host, now_ns) && task_is_guarded(parent))
		brake_enforce(host, entry, now_ns);
	return 0;
}

/* Takes an address space off the books. The shmem that it created may outlive it, so that stays. */
static __always_inline void growth_settle(struct hw_host *host, const struct task_struct *task)
{
	const struct hw_task *entry = task_find(task);
	__u32 tgid = task->tgid;
	__s64 bytes;

	if (!entry)
		return;

	bytes = entry->rss_bytes - entry->inherited_bytes + entry->copied_bytes;
	if (!bpf_map_delete_elem(&hw_tasks, &tgid) && bytes && task_is_guarded(task))
		__sync_fetch_and_add(&host->grown_bytes, -bytes);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(hwd_exec, struct task_struct *task)
{
	struct hw_host *host = host_get();
	__u32 pid;

	if (!host)
		return 0;

	/* A mark is a verdict on a name, and the name has just changed. */
	pid = task_pid(host, task);
	bpf_map_delete_elem(&hw_marks, &pid);
	growth_settle(host, task);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(hwd_exit, struct task_struct *task)
{
	struct hw_host *host = host_get();
	__u32 pid;

	if (!host || !rss_is_last_thread(task))
		return 0;

	pid = task_pid(host, task);
	bpf_map_delete_elem(&hw_marks, &pid);
	bpf_map_delete_elem(&hw_paused, &pid);
	growth_settle(host, task);
	return 0;
}
