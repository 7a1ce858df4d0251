/*
 * The brake's protocol, for a thread that grows past a line:
 *
 *   1. BPF sends no signal. It names the thread in hw_parks, at every step of growth, until user
 *      space has parked the thread with ptrace. Nobody else can see that.
 *   2. If the growth goes on for half the margin, BPF sends SIGSTOP. The job can see that, but
 *      safety then does not depend on the scheduler.
 *
 * Each program keeps its own notes of the processes that it has braked, and its own kill line.
 */
#pragma once

#include "common/compat.h"

#include "brake_abi.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} hw_parks SEC(".maps");

/* At full speed, small pages take about 0.5 ms for EARLY_BYTES, and huge pages for EARLY_STEPS. */
#define EARLY_BYTES (1LL << 20)
#define EARLY_STEPS 2
#define EARLY_INTERVAL_NS 2000000

enum brake_step {
	BRAKE_WAIT, /* nothing can be done, or needs to be done, before the system call returns */
	BRAKE_PARK,
	BRAKE_SUSPEND,
};

struct brake_growth {
	__s64 step_bytes;    /* what the current thread has just added */
	__s64 process_bytes; /* what its process has added since it was first braked */
	__s64 margin_bytes;
};

/*
 * late_bytes points to the growth of all threads since user space last took a request. That
 * covers many small growers, and process_bytes covers a thread that cannot be parked.
 */
static __always_inline enum brake_step brake_choose(__s64 *late_bytes,
						    const struct brake_growth *growth)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	__s64 half_bytes = growth->margin_bytes >> 1;

	/* Linux 6.1 books a thread's last faults as it exits, when it can no longer be stopped. */
	if (current->flags & PF_EXITING || current->jobctl & JOBCTL_TRAP_STOP)
		return BRAKE_WAIT;
	if (__sync_fetch_and_add(late_bytes, growth->step_bytes) + growth->step_bytes > half_bytes)
		return BRAKE_SUSPEND;

	return growth->process_bytes > half_bytes ? BRAKE_SUSPEND : BRAKE_PARK;
}

/* Asks user space to park the current thread. Returns an error if the ring is full. */
static __always_inline long brake_request_park(__u32 namespace_level, __u32 group,
					       const struct brake_growth *growth)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	__u32 inode;
	struct hw_park_request request = {
		.time_ns = bpf_ktime_get_ns(),
		.pid = compat_pid_at(current, namespace_level, &inode),
		.thread = compat_thread_at(current, namespace_level, &inode),
		.group = group,
		.even_if_asleep = growth->process_bytes >= HW_CREEP_BYTES,
	};

	return bpf_ringbuf_output(&hw_parks, &request, sizeof(request), BPF_RB_FORCE_WAKEUP);
}

/*
 * The early alarm, for a thread that is about to reach a line. The parking thread then moves to
 * this CPU, so that the real request preempts the grower before its next page fault. Waking a
 * thread on an idle CPU would take longer than faulting in a huge page.
 */
static __always_inline void brake_raise_early_alarm(__s64 room_bytes, __s64 step_bytes,
						    __u64 *last_ns)
{
	struct hw_park_request request = { 0 };

	if (room_bytes > EARLY_BYTES + EARLY_STEPS * step_bytes)
		return;

	request.time_ns = bpf_ktime_get_ns();
	if (request.time_ns - *last_ns < EARLY_INTERVAL_NS)
		return;

	*last_ns = request.time_ns;
	request.cpu = bpf_get_smp_processor_id();
	/* As an initializer, this would cost a map of its own for clang's copy of the constant. */
	request.is_early = true;
	bpf_ringbuf_output(&hw_parks, &request, sizeof(request), BPF_RB_FORCE_WAKEUP);
}

/*
 * Call at every step of growth, because anybody's SIGCONT undoes an earlier SIGSTOP. The signal
 * goes to the thread, since one for the process could wait behind a sibling's long system call.
 *
 * Write the process's note after this call. User space deletes the note before it sends SIGCONT,
 * so a process that ends up suspended always has one.
 */
static __always_inline long brake_suspend(void)
{
	return bpf_send_signal_thread(SIGSTOP);
}

/*
 * Whether the current process, leaving its parent aside, could tell that it had been suspended and
 * resumed. SIGSTOP interrupts system calls, its own and its other threads', and is reported to a
 * debugger. SIGCONT can be caught.
 */
static __always_inline bool brake_suspension_is_visible(void)
{
	struct task_struct *current = bpf_get_current_task_btf();
	unsigned long handler =
		(unsigned long)BPF_CORE_READ(current, sighand, action[SIGCONT - 1].sa.sa_handler);

	return current->signal->live.counter > 1 || current->ptrace || handler > 1 ||
	       BPF_CORE_READ(current, blocked.sig[0]) & 1UL << (SIGCONT - 1) ||
	       compat_is_in_system_call(current);
}
