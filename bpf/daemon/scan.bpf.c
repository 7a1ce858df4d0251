/*
 * Lists every process in one pass, when the daemon reads the iterator. Unlike /proc it takes no
 * lock of an address space, so a thrashing process cannot hold it up. A process that has no entry,
 * because the map is full, is listed with its size alone.
 */
#include "daemon/growth_rate.h"
#include "daemon/task.h"

#define ANCESTORS_MAX 32

/* "hw-reape", as a little-endian number. User space checks who it really is. */
#define REAPER_NAME 0x65706165722d7768ULL

static __always_inline __u32 scan_find_reaper(const struct hw_host *host,
					      const struct task_struct *task)
{
	const struct task_struct *next = BPF_CORE_READ(task, real_parent);

	for (int depth = 0; depth < ANCESTORS_MAX && BPF_CORE_READ(next, tgid) > 1; depth++) {
		__u64 name = 0;

		bpf_core_read(&name, sizeof(name), &next->comm);
		if (name == REAPER_NAME)
			return task_pid(host, next);
		next = BPF_CORE_READ(next, real_parent);
	}
	return 0;
}

static __always_inline void scan_measure(const struct task_struct *task, const struct mm_struct *mm,
					 struct hw_process_info *info)
{
	const struct hw_task *entry = task_get(task);
	__u64 now_ns = bpf_ktime_get_ns();

	info->rss_bytes = rss_anonymous_bytes(mm);
	info->booked_bytes = info->rss_bytes;
	info->mapped_shmem_bytes = compat_pages_bytes(COMPAT_PAGES(mm, MM_SHMEMPAGES));
	info->untracked = !entry;
	if (!entry)
		return;

	/* A process that the brake holds has not stopped growing of its own accord. */
	if (info->paused)
		now_ns = entry->burst_ns;

	info->booked_bytes = task_booked_bytes(entry);
	info->shmem_bytes = entry->shmem_bytes;
	info->growth_bytes = growth_streak_bytes(&entry->growth, now_ns);
	info->shmem_growth_bytes = growth_streak_bytes(&entry->shmem_growth, now_ns);
	if (growth_since_ns(entry->rate_ns, now_ns) < SECOND_NS)
		info->rate_bytes_per_s = entry->rate_bytes_per_s;
}

SEC("iter/task")
int hwd_scan(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;
	struct hw_host *host = host_get();
	struct hw_process_info info = {};
	const struct hw_mark *mark;
	const struct mm_struct *mm;

	if (!task || !host || task->flags & PF_KTHREAD || task->exit_state)
		return 0;

	/*
	 * An address space is listed under its owner, which is another thread once the leader has
	 * left. A thread that has let go of it may still be freeing it.
	 */
	mm = task->mm;
	if (mm && mm->owner != task && task->pid != task->tgid)
		return 0;

	host->namespace_level = bpf_get_current_task_btf()->thread_pid->level;
	info.pid = task_pid(host, task);
	mark = task_mark(task, info.pid);

	info.reaper = scan_find_reaper(host, task);
	info.start_ticks = task_start_ticks(task);
	info.cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	info.uid = BPF_CORE_READ(task, real_cred, uid.val);
	info.oom_score_adj = task->signal->oom_score_adj;
	info.excluded = task_is_excluded(host, task, info.pid);
	info.outside = !task_is_guarded(task);
	info.has_terminal = task->signal->tty != NULL;
	info.paused = bpf_map_lookup_elem(&hw_paused, &info.pid) != NULL;
	info.condemned = mark && mark->kill_bytes != HW_HOST_NO_LINE;
	info.exiting = (task->flags & PF_EXITING) != 0;
	bpf_probe_read_kernel_str(info.name, sizeof(info.name), task->group_leader->comm);
	if (mm && mm->owner == task)
		scan_measure(task, mm, &info);

	bpf_seq_write(context->meta->seq, &info, sizeof(info));
	return 0;
}
