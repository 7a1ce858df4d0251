/* A process's entry, its pid as the daemon sees it, and whether it may be signalled. */
#pragma once

#include "daemon/maps.h"

#define STEP_BYTES (256LL << 10)
#define CGROUP_MAX_DEPTH 32
#define OOM_SCORE_ADJ_MIN (-1000)

/* If an exit was missed, the entry that is left has another start time, and is not found. */
static __always_inline struct hw_task *task_find(const struct task_struct *task)
{
	__u32 tgid = task->tgid;
	struct hw_task *entry = bpf_map_lookup_elem(&hw_tasks, &tgid);

	return entry && entry->start_ns == task->group_leader->start_time ? entry : NULL;
}

/*
 * Makes the entry if there is none. That covers a new process, one that is older than the daemon,
 * and one that started while the map was full.
 */
static __always_inline struct hw_task *task_get(const struct task_struct *task)
{
	struct hw_task *entry = task_find(task);
	struct hw_task fresh = {};
	__u32 tgid = task->tgid;
	struct hw_host *host;

	if (entry || !task->mm || task->flags & (PF_EXITING | PF_KTHREAD))
		return entry;

	fresh.start_ns = task->group_leader->start_time;
	fresh.rss_bytes = rss_anonymous_bytes(task->mm);
	fresh.inherited_bytes = fresh.rss_bytes;
	fresh.rate_ns = bpf_ktime_get_ns();
	if (!bpf_map_update_elem(&hw_tasks, &tgid, &fresh, BPF_ANY))
		return bpf_map_lookup_elem(&hw_tasks, &tgid);

	host = host_get();
	if (host)
		host->updates_untracked++;
	return NULL;
}

/* Stores the size once it has moved by a step. Returns how much of that change is its own. */
static __always_inline __s64 task_update_rss(struct hw_task *entry, __s64 rss_bytes)
{
	__s64 before_bytes = entry->rss_bytes;

	if (rss_bytes - before_bytes < STEP_BYTES && before_bytes - rss_bytes < STEP_BYTES)
		return 0;

	before_bytes = __sync_lock_test_and_set(&entry->rss_bytes, rss_bytes);
	before_bytes -= entry->inherited_bytes;
	return rss_own_bytes(rss_bytes, &entry->inherited_bytes) - before_bytes;
}

static __always_inline __s64 task_booked_bytes(const struct hw_task *entry)
{
	return entry->rss_bytes + entry->copied_bytes + entry->shmem_bytes;
}

/* An upper bound, because locked_vm also counts anonymous memory. */
static __always_inline __s64 task_locked_file_bytes(const struct mm_struct *mm)
{
	__s64 pages = COMPAT_PAGES(mm, MM_FILEPAGES), locked_pages = (__s64)mm->locked_vm;

	return compat_pages_bytes(pages < locked_pages ? pages : locked_pages);
}

static __always_inline __u64 task_cgroup_id(const struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

/* 0 for a process outside the daemon's pid namespace. */
static __always_inline __u32 task_pid(const struct hw_host *host, const struct task_struct *task)
{
	__u32 inode = 0;
	__u32 pid = compat_pid_at(task, host->namespace_level, &inode);

	return inode == pid_namespace_inode ? pid : 0;
}

static __always_inline bool task_is_guarded(const struct task_struct *task)
{
	const struct cgroup *cgroup;

	if (!guarded_cgroup_id)
		return true;

	cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	for (int depth = 0; cgroup && depth < CGROUP_MAX_DEPTH; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == guarded_cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* bpf_send_signal() checks no permission, so this is the only check before a signal. */
static __always_inline bool task_is_excluded(const struct hw_host *host,
					     const struct task_struct *task, __u32 pid)
{
	return pid <= 1 || pid == host->daemon_pid || pid == host->keeper_pid ||
	       task->flags & PF_KTHREAD || task->signal->oom_score_adj == OOM_SCORE_ADJ_MIN;
}

static __always_inline struct hw_mark *task_mark(const struct task_struct *task, __u32 pid)
{
	struct hw_mark *mark = bpf_map_lookup_elem(&hw_marks, &pid);

	return mark && mark->start_ticks == compat_start_ticks(task) ? mark : NULL;
}

/* Only a process itself can read its arguments, and not while their page is being moved. */
static __always_inline void task_copy_own_command(struct hw_command *command)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	const void *start = (const void *)BPF_CORE_READ(current, mm, arg_start);
	__u64 size = BPF_CORE_READ(current, mm, arg_end) - (__u64)start;

	if (size > sizeof(command->text))
		size = sizeof(command->text);
	command->size = bpf_probe_read_user(command->text, size, start) ? 0 : size;
}
