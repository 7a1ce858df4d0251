/*
 * Follows every process's growth: anonymous RSS, copies of shared pages, and shmem that it creates.
 * Mapping shmem that exists takes no memory, so shmem RSS plays no part.
 *
 * Allocations of kernel memory, as for sockets, page tables and locked files, are counted too, but
 * their freeing is not seen. So they count toward the line only until the next measurement, and
 * tell the daemon who may have caused a rise that it has measured.
 *
 * A process is booked in steps, so most page faults write nothing that CPUs share, and the host's
 * counter is written once for each step. That counter lags by at most three steps for each process.
 */
#include "common/copy_on_write.h"
#include "daemon/arrival.h"
#include "daemon/brake.h"
#include "daemon/files.h"

#include <bpf/bpf_tracing.h>

#define STEP_BYTES (256LL << 10)

/* To clean up, a victim may have this many more processes. One that starts yet more is killed. */
#define MAX_VICTIM_FORKS 64

/* What a fork counts as, toward making its parent a fast grower. */
#define FORK_BYTES (1LL << 20)

/* About what the kernel allocates for a small process. That is too little to fill a batch. */
#define FORK_KERNEL_BYTES (128LL << 10)

/* That, with the copies and the heap that such a process takes without filling a batch either. */
#define FORK_UNBOOKED_BYTES (2 * STEP_BYTES)

/* Atomic allocations are mostly made by interrupts, and reclaimable ones are only a cache. */
#define GFP_RECLAIMABLE 0x10
#define GFP_HIGH 0x20

#define KERNEL_WAKES_PER_POLL 10

static __always_inline void growth_call_daemon(struct hw_host *host, enum cause cause, __u64 now_ns)
{
	if (!host->woken_ns && !__sync_val_compare_and_swap(&host->woken_ns, 0, now_ns))
		host_wake(host, cause);
}

static __always_inline void growth_book(const struct task_struct *task, struct hw_task *entry,
					__s64 bytes, enum cause cause)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 grown_bytes, net_bytes;

	if (!host)
		return;

	net_bytes = growth_net_bytes(host, entry, bytes);
	growth_add_burst(entry, net_bytes, now_ns);
	growth_add_rate(entry, bytes, now_ns);
	if (bytes > 0)
		growth_note_step(entry, now_ns);
	if (!task_is_guarded(task))
		return;

	grown_bytes = __sync_fetch_and_add(&host->grown_bytes, bytes) + bytes;
	if (bytes <= 0)
		return;

	if (grown_bytes > host->wake_bytes)
		growth_call_daemon(host, cause, now_ns);

	/* Reclaim, khugepaged and debuggers change address spaces that are not their own. */
	if (bpf_get_current_task_btf()->tgid == task->tgid)
		brake_enforce(host, entry, brake_is_due(host, 0, now_ns) ? net_bytes : 0);
}

/*
 * Returns the kernel's allocations since the last measurement. The daemon is woken only so often
 * for those, since a busy server allocates and frees without end.
 */
static __always_inline __s64 growth_add_pending(struct hw_host *host, __s64 bytes, __u64 now_ns)
{
	__s64 pending_bytes = __sync_fetch_and_add(&host->kernel_bytes, bytes) + bytes;

	if (pending_bytes > host->kernel_wake_bytes &&
	    growth_may_wake(host, KERNEL_WAKES_PER_POLL, now_ns))
		growth_call_daemon(host, CAUSE_ALLOCATION, now_ns);
	return pending_bytes;
}

/* During a stop, a busy server would stay parked until the victim had gone, so it is not braked. */
static __always_inline void growth_book_kernel_memory(const struct task_struct *current,
						      struct hw_task *entry, __s64 bytes)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 pending_bytes;

	__sync_fetch_and_add(&entry->unseen_kernel_bytes, bytes);
	growth_note_step(entry, now_ns);
	if (!host || !task_is_guarded(current))
		return;

	pending_bytes = growth_add_pending(host, bytes, now_ns);
	if (host->stopping || !brake_is_due(host, pending_bytes, now_ns))
		return;

	growth_add_burst(entry, bytes, now_ns);
	brake_enforce(host, entry, bytes);
}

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
	__u32 key = 0;
	struct hw_last_rss *last = bpf_map_lookup_elem(&hw_last_rss, &key);

	if (!last || (last->address_space == (__u64)mm && last->rss_bytes == rss_bytes))
		return false;

	*last = (struct hw_last_rss){ (__u64)mm, rss_bytes };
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

SEC("tp_btf/rss_stat")
int BPF_PROG(hwd_rss_stat, struct mm_struct *mm, int member)
{
	struct task_struct *owner = rss_owner(mm);
	__s64 rss_bytes, before_bytes, grown_bytes;
	struct hw_task *entry;

	if (member == MM_FILEPAGES && mm->locked_vm && owner)
		growth_count_locked_files(owner, mm);
	if (member != MM_ANONPAGES || !owner)
		return 0;

	rss_bytes = rss_anonymous_bytes(mm);
	if (!growth_rss_has_moved(mm, rss_bytes))
		return 0;

	/* With hw_tasks full, the daemon polls for as long as such a process changes. */
	entry = task_get(owner);
	if (!entry)
		return growth_wake(CAUSE_RSS);

	before_bytes = entry->rss_bytes;
	if (rss_bytes - before_bytes < STEP_BYTES && before_bytes - rss_bytes < STEP_BYTES)
		return 0;

	before_bytes = __sync_lock_test_and_set(&entry->rss_bytes, rss_bytes);

	before_bytes -= entry->inherited_bytes;
	grown_bytes = rss_own_bytes(rss_bytes, &entry->inherited_bytes) - before_bytes;
	if (grown_bytes)
		growth_book(owner, entry, grown_bytes, CAUSE_RSS);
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

static __always_inline bool growth_has_forked_too_often(struct hw_host *host, __u32 stop)
{
	if (host->victim_forks_stop != stop) {
		host->victim_forks_stop = stop;
		host->victim_forks = 0;
	}
	return __sync_fetch_and_add(&host->victim_forks, 1) >= MAX_VICTIM_FORKS;
}

/* A child usually gets no kill line, because only user space can check it against --ignore. */
static __always_inline void growth_pass_mark_on(struct hw_host *host,
						const struct task_struct *parent,
						const struct task_struct *child)
{
	const struct hw_mark *mark = task_mark(parent, task_pid(host, parent));
	struct hw_mark copy = { .kill_bytes = HW_HOST_NO_LINE, .marks_children = true };
	__u32 pid;

	if (!mark || !mark->marks_children)
		return;

	pid = task_pid(host, child);
	copy.start_ticks = compat_start_ticks(child);
	copy.stop = mark->stop;
	copy.kills_children = mark->kills_children;

	/* A fork bomb would outrun the daemon's signals. So the child dies as soon as it grows. */
	if (mark->kills_children && growth_has_forked_too_often(host, mark->stop)) {
		copy.kill_bytes = -1;
		if (!task_is_excluded(host, parent, task_pid(host, parent)))
			brake_kill(host);
	}
	bpf_map_update_elem(&hw_marks, &pid, &copy, BPF_ANY);
}

/* A child of vfork borrows its parent's address space, and shares no pages with it. */
static __always_inline void growth_note_fork(const struct task_struct *parent,
					     struct hw_task *entry, const struct task_struct *child)
{
	struct hw_task *fork = child->mm == parent->mm ? NULL : task_get(child);

	if (!fork)
		return;

	fork->forked_from = parent->tgid;
	fork->unseen_kernel_bytes = FORK_KERNEL_BYTES;
	fork->grew_ns = fork->rate_ns;
	fork->follows_parent = true;
	__sync_fetch_and_add(&entry->forks, 1);
	__sync_fetch_and_xor(&entry->forks_xor, child->tgid);
}

/*
 * Children that are each too small to be fast growers add up, so their parent is braked. In a fork
 * bomb no process forks often, so a fork that forks counts as fast at once.
 */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(hwd_fork, struct task_struct *parent, struct task_struct *child)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 net_bytes, pending_bytes;
	struct hw_task *entry;

	if (!host || child->tgid == parent->tgid)
		return 0;

	growth_pass_mark_on(host, parent, child);
	entry = task_get(parent);
	if (!entry)
		return 0;

	growth_note_fork(parent, entry, child);
	net_bytes = growth_net_bytes(host, entry, FORK_BYTES);
	growth_add_burst(entry, net_bytes && entry->forked_from ? fast_grower_bytes : net_bytes,
			 now_ns);
	if (!task_is_guarded(parent))
		return 0;

	pending_bytes = growth_add_pending(host, FORK_UNBOOKED_BYTES, now_ns);
	if (brake_is_due(host, pending_bytes, now_ns))
		brake_enforce(host, entry, net_bytes);
	return 0;
}

/* Shmem and kernel memory can outlive the process that allocated them, so its parent takes over. */
static __always_inline void growth_hand_to_parent(const struct task_struct *task,
						  const struct hw_task *entry)
{
	struct hw_task *parent = task_find(task->real_parent);

	if (!parent)
		return;

	if (entry->forked_from == (__u32)task->real_parent->tgid && parent->forks) {
		__sync_fetch_and_add(&parent->forks, -1);
		__sync_fetch_and_xor(&parent->forks_xor, task->tgid);
	}
	if (!entry->unseen_shmem_bytes && entry->unseen_kernel_bytes <= FORK_KERNEL_BYTES)
		return;

	__sync_fetch_and_add(&parent->unseen_shmem_bytes,
			     entry->unseen_shmem_bytes + entry->shmem_batch_bytes);
	__sync_fetch_and_add(&parent->unseen_kernel_bytes, entry->unseen_kernel_bytes);
	growth_note_step(parent, bpf_ktime_get_ns());
}

/* Removes an address space from the host's count. The shmem that it created stays counted. */
static __always_inline void growth_settle(struct hw_host *host, const struct task_struct *task)
{
	const struct hw_task *entry = task_find(task);
	__u32 tgid = task->tgid;
	__s64 bytes;

	if (!entry)
		return;

	growth_hand_to_parent(task, entry);
	bytes = entry->rss_bytes - entry->inherited_bytes + entry->copied_bytes;
	if (!bpf_map_delete_elem(&hw_tasks, &tgid) && bytes && task_is_guarded(task))
		__sync_fetch_and_add(&host->grown_bytes, -bytes);
}

/*
 * An exemption and a kill line both depend on the process's name, so they end at exec and at exit.
 * A victim's mark stays, so that user space can wait until its memory is free.
 */
static __always_inline void growth_reset_mark(const struct task_struct *task, __u32 pid)
{
	struct hw_mark *mark = task_mark(task, pid);

	if (mark && mark->stop)
		mark->kill_bytes = HW_HOST_NO_LINE;
	else if (mark)
		bpf_map_delete_elem(&hw_marks, &pid);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(hwd_exec, struct task_struct *task)
{
	struct hw_host *host = host_get();

	if (!host)
		return 0;

	growth_reset_mark(task, task_pid(host, task));
	growth_settle(host, task);
	arrival_hold(host, task);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(hwd_exit, struct task_struct *task)
{
	struct hw_host *host = host_get();
	const struct hw_mark *mark;
	struct hw_task *parent;
	__u32 pid;

	if (!host || !rss_is_last_thread(task))
		return 0;

	/* A server that forks for each request does not grow. */
	parent = task_find(task->real_parent);
	if (parent)
		growth_net_bytes(host, parent, -FORK_BYTES);

	pid = task_pid(host, task);
	mark = task_mark(task, pid);
	if (mark && mark->stop && mark->stop == host->victim_forks_stop)
		__sync_fetch_and_add(&host->victim_forks, -1);

	bpf_map_delete_elem(&hw_paused, &pid);
	growth_reset_mark(task, pid);
	growth_settle(host, task);
	return 0;
}
