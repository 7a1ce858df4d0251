/* Reclaim shows a shortage whatever its cause, so it wakes the daemon to measure. */
#include "pace.h"

#include <bpf/bpf_tracing.h>

static __always_inline int reclaim_wake(enum cause cause)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!host || pace_since_ns(host->reclaim_ns, now_ns) < host->reclaim_interval_ns)
		return 0;

	host->reclaim_ns = now_ns;
	host_wake(host, cause);
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int BPF_PROG(hwd_direct)
{
	return reclaim_wake(CAUSE_DIRECT_RECLAIM);
}

SEC("tp_btf/mm_vmscan_kswapd_wake")
int BPF_PROG(hwd_kswapd)
{
	return reclaim_wake(CAUSE_KSWAPD);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int BPF_PROG(hwd_memcg)
{
	return reclaim_wake(CAUSE_MEMCG_RECLAIM);
}
