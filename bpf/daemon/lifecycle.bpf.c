/* Follows forks, execs and exits: who inherits a mark, and who takes over what is left. */
#include "daemon/arrival.h"
#include "daemon/booking.h"

#include <bpf/bpf_tracing.h>

/* To clean up, a victim may have this many more processes. One that starts yet more is killed. */
#define MAX_VICTIM_FORKS 64

/* About what the kernel allocates for a small process. That is too little to fill a batch. */
#define FORK_KERNEL_BYTES (128LL << 10)

/* That, with the copies and the heap that such a process takes without filling a batch either. */
#define FORK_UNBOOKED_BYTES (2 * STEP_BYTES)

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
