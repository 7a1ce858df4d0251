/*
 * While the daemon requeues compilers, a process that takes one of their names is parked at its
 * exec. User space then looks at its program, and lets it go if it is no compiler.
 */
#pragma once

#include "daemon/brake.h"
#include "daemon/reaper.h"

/* The request comes first, so that user space cannot release the process before it is parked. */
static __always_inline void arrival_hold(struct hw_host *host, const struct task_struct *task)
{
	const struct brake_growth asleep_too = { .process_bytes = HW_CREEP_BYTES };
	__u32 pid = task_pid(host, task);
	char name[16] = {};

	/* A rewind makes an exec too, but under ptrace. */
	if (!host->holds_names || task->ptrace)
		return;

	bpf_probe_read_kernel_str(name, sizeof(name), task->comm);
	if (!bpf_map_lookup_elem(&hw_held_names, name) || task_is_excluded(host, task, pid) ||
	    !task_is_guarded(task) || !brake_may_pause(host, task) || reaper_find(host, task) ||
	    brake_request_park(host->namespace_level, HW_GROUP_QUEUED, &asleep_too))
		return;

	if (bpf_map_push_elem(&hw_arrivals, &pid, 0))
		__sync_fetch_and_add(&host->alarms_dropped, 1);
	host_wake(host, CAUSE_NONE);
}
