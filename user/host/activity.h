/* What processes are doing at this moment, to tell a standstill from work. */
#pragma once

#include "host/pid_set.h"
#include "host/process.h"

/* Several threads together are as active as the most active one. */
enum activity {
	ACTIVITY_BLOCKED,  /* only another process can wake it */
	ACTIVITY_WAITING,  /* it may wake by itself, for a timer, a device or a socket */
	ACTIVITY_SPINNING, /* it runs, but may only be waiting for another process */
	ACTIVITY_RUNNING,
};

/* What a process had done when it was last seen to get anywhere. Start with all zeros. */
struct activity_spin {
	uint64_t progress; /* its page faults, and the bytes that it has read and written */
	uint64_t cpu_ticks, system_ticks;
};

/* Never gives ACTIVITY_SPINNING. Leaves out the processes in `apart`, which may be NULL. */
enum activity activity_read(int proc_fd, const struct process_list *list,
			    const struct pid_set *apart);

/* Beside its standard streams. What such a process waits for may come from anywhere. */
bool activity_has_socket(int proc_fd, const struct process *process);

/* For a process that is running. Compares it with *last, and updates that. */
bool activity_is_spinning(int proc_fd, const struct process *process, bool shares_memory,
			  struct activity_spin *last);
