/*
 * Keeps hw_procs: a reaper's child joins the reaper's slot, and a member's child joins its
 * parent's. Sessions, process groups and reparenting play no part, so a process cannot leave its
 * job by changing them. A process that some server starts for a job is not seen.
 */
#include "common/rss.h"
#include "runner/ledger.h"

#include <bpf/bpf_tracing.h>

enum origin {
	ORIGIN_REAPER,
	ORIGIN_FORK,	 /* it shares pages with a process of the job */
	ORIGIN_UNSHARED, /* from vfork, or first seen at exec */
};

static __always_inline const __u32 *membership_reaper_slot(const struct task_struct *task)
{
	struct hw_total *total = total_get();
	__u32 level = task->thread_pid->level;
	__u32 inode = 0;
	__u32 pid = compat_pid_at(task, level, &inode);

	if (!total || inode != pid_namespace_inode)
		return NULL;

	if (total->namespace_level != level)
		total->namespace_level = level;
	return bpf_map_lookup_elem(&hw_reapers, &pid);
}

static __always_inline void membership_join(const struct task_struct *task, __u32 slot,
					    __s64 inherited_bytes, enum origin origin)
{
	struct hw_total *total = total_get();
	struct hw_job *job = job_get(slot);
	__u32 tgid = task->tgid;
	bool forked = origin == ORIGIN_FORK;
	__u32 inode;
	struct hw_proc proc = {
		.slot = slot,
		.start_ns = task->start_time,
		.rss_bytes = inherited_bytes,
		.peak_bytes = inherited_bytes,
		.inherited_bytes = inherited_bytes,
		.rate_rss_bytes = inherited_bytes,
		.rate_ns = bpf_ktime_get_ns(),
		.forked = forked,
		.is_command = origin == ORIGIN_REAPER,
	};

	if (!total || !job)
		return;

	proc.pid = compat_pid_at(task, total->namespace_level, &inode);
	proc.address_space = (__u64)task->mm;
	job->changes++;
	if (bpf_map_update_elem(&hw_procs, &tgid, &proc, BPF_ANY)) {
		__sync_fetch_and_add(&total->processes_untracked, 1);
		job->untracked = true;
	} else if (forked) {
		__sync_fetch_and_add(&job->forks, 1);
	}
}

/*
 * Books what an exiting process has taken since its last tick, so that the peaks have it. The
 * kernel's peak includes mapped files, and what ran before exec. So no more counts than the last
 * faults can have brought.
 */
static __always_inline void membership_book_last_growth(const struct task_struct *task,
							struct hw_proc *proc)
{
	__s64 bytes = compat_pages_bytes((__s64)task->signal->maxrss) - proc->file_bytes -
		      proc->peak_bytes;
	__s64 faulted_bytes = compat_pages_bytes((__s64)(task->min_flt - proc->faults));
	struct hw_total *total = total_get();
	struct hw_job *job = job_get_own(proc);

	bytes = bytes < faulted_bytes ? bytes : faulted_bytes;
	if (!total || !job || total->tick.has_fault_hooks || bytes <= 0)
		return;

	proc->charged_bytes += bytes;
	ledger_add(total, job, bytes);
}

/* Subtracts a process's address space from its job, at exec or exit. */
static __always_inline void membership_settle(struct hw_proc *proc)
{
	__s64 charged_bytes = __sync_lock_test_and_set(&proc->charged_bytes, 0);
	struct hw_total *total = total_get();
	struct hw_job *job = job_get(proc->slot), *own_job = job_get_own(proc);

	if (!total || !job || !own_job)
		return;

	if (__sync_lock_test_and_set(&proc->forked, 0))
		__sync_fetch_and_add(&job->forks, -1);

	/* Its children may still hold its pages. If not, the next measurement subtracts them. */
	if (proc->has_forked && job->forks > 0)
		charged_bytes = 0;

	/* The shmem that it has created and mapped may live on, which only a measurement shows. */
	__sync_fetch_and_add(&proc->gross_batch_bytes,
			     charged_bytes < proc->shmem_bytes ? charged_bytes : proc->shmem_bytes);
	charged_bytes += __sync_lock_test_and_set(&proc->copied_bytes, 0);
	ledger_add_gross(total, job, proc);
	ledger_add(total, own_job, -charged_bytes);
	ledger_sample(total, own_job, proc, bpf_ktime_get_ns());
}

/*
 * Adds a reaper's child, or a member's. is_copy says that it began as a copy of its parent.
 * In a build, a step's client is both a reaper and a member of the build tool's job.
 */
static __always_inline void membership_add_child(const struct task_struct *parent,
						 const struct task_struct *child, bool is_copy)
{
	const __u32 *slot = membership_reaper_slot(parent);
	struct hw_proc *member = proc_get(parent);

	if (slot) {
		membership_join(child, *slot, is_copy ? rss_resident_bytes(child->mm) : 0,
				ORIGIN_REAPER);
	} else if (member && is_copy && child->mm != parent->mm) {
		member->has_forked = true;
		membership_join(child, member->slot, rss_resident_bytes(child->mm), ORIGIN_FORK);
	} else if (member) {
		membership_join(child, member->slot, 0, ORIGIN_UNSHARED);
	}
}

static __always_inline void membership_leave(const struct task_struct *task, struct hw_proc *proc)
{
	__u32 tgid = task->tgid, pid = proc->pid;

	membership_settle(proc);
	bpf_map_delete_elem(&hw_braked, &pid);
	bpf_map_delete_elem(&hw_procs, &tgid);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(hw_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->tgid != parent->tgid)
		membership_add_child(parent, child, true);
	return 0;
}

/* Adds the processes that have started while the programs were loading. */
SEC("iter/task")
int hw_enrol(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;
	struct hw_proc *proc;
	char mark = 0;

	if (!task || !task->mm || task->pid != task->tgid || proc_get(task))
		return 0;

	membership_add_child(task->real_parent, task, task->flags & PF_FORKNOEXEC);
	proc = proc_get(task);

	/* hw_exit may have run for it already. */
	if (proc && rss_is_last_thread(task))
		membership_leave(task, proc);
	else if (proc)
		bpf_seq_write(context->meta->seq, &mark, sizeof(mark));
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(hw_exec, struct task_struct *task)
{
	struct hw_proc *proc = proc_get(task);

	if (proc) {
		membership_settle(proc);
		proc->rss_bytes = 0;
		proc->inherited_bytes = 0;
		proc->has_forked = false;
		proc->address_space = (__u64)task->mm;
		proc->faults = task->min_flt;
		return 0;
	}

	/* Adds a process whose fork was missed, or for which hw_procs had no room then. */
	proc = proc_get(task->real_parent);
	if (proc)
		membership_join(task, proc->slot, 0, ORIGIN_UNSHARED);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(hw_exit, struct task_struct *task)
{
	struct hw_proc *proc = rss_is_last_thread(task) ? proc_get(task) : NULL;

	if (!proc)
		return 0;

	membership_book_last_growth(task, proc);
	membership_leave(task, proc);
	return 0;
}
