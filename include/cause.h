/* Which hook led to an observation. BPF and the policy share this. */
#pragma once

enum cause {
	CAUSE_NONE,
	CAUSE_RSS,
	CAUSE_COPY_ON_WRITE,
	CAUSE_ALLOCATION,
	CAUSE_DIRECT_RECLAIM,
	CAUSE_KSWAPD,
	CAUSE_MEMCG_RECLAIM,
	CAUSE_OOM_VICTIM,
	CAUSE_CGROUP_EVENT,
	CAUSE_PRESSURE,
	CAUSE_TICK, /* it has seen memory go that RSS does not show */
	CAUSES,
};
