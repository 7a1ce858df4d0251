/* The runner's maps. runner_abi.h describes the values. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "runner_abi.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_total);
} hw_total SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* user space sets it to the number of slots */
	__type(key, __u32);
	__type(value, struct hw_job);
} hw_jobs SEC(".maps");

/* A reaper's pid, in highwater's namespace, to the slot that its children join. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* as hw_jobs */
	__type(key, __u32);
	__type(value, __u32);
} hw_reapers SEC(".maps");

/* A unit's pid, in highwater's namespace, to the slot that its own size is booked on. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* as hw_jobs */
	__type(key, __u32);
	__type(value, __u32);
} hw_units SEC(".maps");

/* The hashes are preallocated: they must work when memory is short. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, HW_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct hw_proc);
} hw_procs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, HW_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct hw_brake);
} hw_braked SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_cpu);
} hw_cpus SEC(".maps");

/* Two rings, so that a flood of samples cannot crowd out an alarm. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} hw_samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} hw_alarms SEC(".maps");

/* Defined in settings.bpf.c. */
extern const volatile __s64 cpu_batch_bytes;

static __always_inline struct hw_total *total_get(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&hw_total, &key);
}

static __always_inline struct hw_cpu *cpu_get(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&hw_cpus, &key);
}

static __always_inline struct hw_job *job_get(__u32 slot)
{
	return bpf_map_lookup_elem(&hw_jobs, &slot);
}

/*
 * The job that a process's RSS and copies are booked on. For a unit, that is not the job of its
 * `slot`, which keeps its children and its other allocations.
 */
static __always_inline struct hw_job *job_get_own(const struct hw_proc *proc)
{
	__u32 pid = proc->pid;
	const __u32 *slot = proc->reported_mib || proc->shmem_bytes ?
				    bpf_map_lookup_elem(&hw_units, &pid) :
				    NULL;

	return job_get(slot ? *slot : proc->slot);
}

/*
 * The entry of a task's process. The start time rules out an entry that a missed exit has left
 * behind.
 */
static __always_inline struct hw_proc *proc_get(const struct task_struct *task)
{
	__u32 tgid = task->tgid;
	struct hw_proc *proc = bpf_map_lookup_elem(&hw_procs, &tgid);

	return proc && proc->start_ns == task->group_leader->start_time ? proc : NULL;
}
