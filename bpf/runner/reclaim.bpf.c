/*
 * Reclaim is the first sign that the host or some cgroup is short, whoever caused that. These
 * programs wake user space to read what is available. They use none of the tracepoints' arguments,
 * whose order differs between kernels.
 */
#include "runner/maps.h"

#include <bpf/bpf_tracing.h>

/* Heavy file I/O reclaims all the time. */
#define WAKE_INTERVAL_NS 20000000

static __always_inline int reclaim_wake(__u64 *woken_ns, enum cause cause)
{
	struct hw_event event = { .cause = cause };
	struct hw_total *total = total_get();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!total || now_ns - *woken_ns < WAKE_INTERVAL_NS)
		return 0;

	*woken_ns = now_ns;
	if (bpf_ringbuf_output(&hw_alarms, &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
		__sync_fetch_and_add(&total->alarms_dropped, 1);
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int BPF_PROG(hw_direct)
{
	static __u64 woken_ns;

	return reclaim_wake(&woken_ns, CAUSE_DIRECT_RECLAIM);
}

SEC("tp_btf/mm_vmscan_kswapd_wake")
int BPF_PROG(hw_kswapd)
{
	static __u64 woken_ns;

	return reclaim_wake(&woken_ns, CAUSE_KSWAPD);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int BPF_PROG(hw_memcg)
{
	static __u64 woken_ns;

	return reclaim_wake(&woken_ns, CAUSE_MEMCG_RECLAIM);
}
