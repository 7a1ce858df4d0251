/*
 * Notes the kernel's own OOM kills, for the daemon's incidents. The victim and its cgroup may have
 * gone before the daemon looks, so all that it needs is copied here.
 */
#include "daemon/task.h"

#include <bpf/bpf_tracing.h>

#define MEMCG_MAX_DEPTH 16

/* The lowest limit that the victim's memory cgroup, or one above it, has reached. Or 0. */
static __always_inline __s64 oom_reached_limit_bytes(const struct task_struct *task)
{
	const struct page_counter *counter = (const void *)compat_memory_cgroup(task) +
					     bpf_core_field_offset(struct mem_cgroup, memory);

	for (int depth = 0; counter && depth < MEMCG_MAX_DEPTH; depth++) {
		__s64 max_pages = (__s64)BPF_CORE_READ(counter, max);

		if (BPF_CORE_READ(counter, usage.counter) >= max_pages - (max_pages >> 4))
			return compat_pages_bytes(max_pages);
		counter = BPF_CORE_READ(counter, parent);
	}
	return 0;
}

static __always_inline void oom_copy_cgroup(const struct task_struct *task,
					    struct hw_oom_kill *kill)
{
	const struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	/* Past the root, each read fails, which leaves an empty name. */
	for (int depth = 0; depth < HW_OOM_CGROUP_DEPTH; depth++) {
		bpf_probe_read_kernel_str(kill->cgroups[depth], sizeof(kill->cgroups[depth]),
					  BPF_CORE_READ(cgroup, kn, name));
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
}

static __always_inline void oom_copy_command(struct hw_host *host, struct hw_oom_kill *kill,
					     bool is_last_chance)
{
	if (kill->has_run || kill->tgid != (__u32)bpf_get_current_task_btf()->tgid)
		return;

	task_copy_own_command(&kill->command);
	kill->has_run = kill->command.size || is_last_chance;
	host_wake(host, CAUSE_OOM_VICTIM);
}

/* This runs in the killer's context. An old kernel names only a pid, which helps if it is ours. */
SEC("tp_btf/mark_victim")
int hwd_oom_victim(void *context)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	const struct task_struct *task = compat_victim(context);
	struct hw_host *host = host_get();
	const struct mm_struct *mm;
	struct hw_oom_kill *kill;
	__u32 index;

	if ((__s64)task == current->pid)
		task = BPF_CORE_READ(current, group_leader);
	if (!host || (__s64)task >= 0 || !task_is_guarded(task))
		return 0;

	/* The kernel holds oom_lock here, so no other CPU is in this program. */
	index = host->oom_kills % HW_OOM_KILLS;
	kill = bpf_map_lookup_elem(&hw_oom_kills, &index);
	if (!kill)
		return 0;

	mm = BPF_CORE_READ(task, mm);
	kill->time_ns = bpf_ktime_get_ns();
	kill->age_ns = kill->time_ns - BPF_CORE_READ(task, group_leader, start_time);
	kill->start_ticks = BPF_CORE_READ(task, group_leader, start_boottime) / COMPAT_TICK_NS;
	kill->usage_bytes = compat_pages_bytes(COMPAT_PROBE_PAGES(mm, MM_ANONPAGES) +
					       COMPAT_PROBE_PAGES(mm, MM_SHMEMPAGES) +
					       COMPAT_PROBE_PAGES(mm, MM_SWAPENTS));
	kill->limit_bytes = oom_reached_limit_bytes(task);
	kill->tgid = BPF_CORE_READ(task, tgid);
	kill->pid = task_pid(host, task);
	kill->uid = BPF_CORE_READ(task, real_cred, uid.val);
	kill->oom_score_adj = BPF_CORE_READ(task, signal, oom_score_adj);
	kill->has_run = kill->command.size = 0;
	BPF_CORE_READ_STR_INTO(&kill->name, task, group_leader, comm);
	oom_copy_cgroup(task, kill);

	host->oom_kills++;
	oom_copy_command(host, kill, false);
	return 0;
}

/* Every victim passes here as it dies, while it still has its memory. */
SEC("tp_btf/signal_deliver")
int BPF_PROG(hwd_oom_signal, int signal)
{
	struct hw_host *host = signal == SIGKILL ? host_get() : NULL;

	for (__u32 i = 0; host && host->oom_kills && i < HW_OOM_KILLS; i++) {
		__u32 index = i;
		struct hw_oom_kill *kill = bpf_map_lookup_elem(&hw_oom_kills, &index);

		if (kill && !kill->has_run &&
		    kill->tgid == (__u32)bpf_get_current_task_btf()->tgid) {
			oom_copy_command(host, kill, true);
			break;
		}
	}
	return 0;
}
