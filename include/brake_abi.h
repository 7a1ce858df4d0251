/*
 * What bpf/common/brake.h sends to user/brake/parking.c. The includer supplies __u32 and its kin.
 */
#pragma once

/* A record of the ring hw_parks: this thread is growing past a line, or soon will. */
struct hw_park_request {
	__u64 time_ns;
	__u32 pid, thread; /* in highwater's pid namespace */
	__u32 group; /* threads of one group are released together. The runner uses the slot */
	__u32 even_if_asleep;
	__u32 is_early; /* the line is still ahead, so nothing is parked. Only cpu is set besides */
	__u32 cpu;
};

/* A process that has grown this much since its first alarm is parked even in a sleep. */
#define HW_CREEP_BYTES (1LL << 20)
