/* What bpf/common/tick.h shares with user space. The includer supplies __u32 and its kin. */
#pragma once

struct hw_tick {
	/* The tick wakes user space at a fall or a rise by this much that RSS does not explain. */
	__s64 spare_step_bytes, shmem_step_bytes;
	__s64 most_spare_bytes, least_shmem_bytes; /* since the last such wake-up */
	__u64 read_ns;				   /* when the host's counters were last read */
	__u32 has_fault_hooks;			   /* they are attached, so the tick does nothing */
	__u32 unused;
};
