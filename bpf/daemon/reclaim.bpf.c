/* Reclaim shows a shortage whatever its cause, so it wakes the daemon to measure. */
#include "daemon/growth_rate.h"

#include <bpf/bpf_tracing.h>

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int BPF_PROG(hwd_direct)
{
	return growth_wake(CAUSE_DIRECT_RECLAIM);
}

SEC("tp_btf/mm_vmscan_kswapd_wake")
int BPF_PROG(hwd_kswapd)
{
	return growth_wake(CAUSE_KSWAPD);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int BPF_PROG(hwd_memcg)
{
	return growth_wake(CAUSE_MEMCG_RECLAIM);
}
