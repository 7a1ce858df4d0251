/* How far memory can grow while only the timer tick watches it: see bpf/common/tick.h. */
#pragma once

#include "base/util.h"

/* All are UINT64_MAX on a host where the tick cannot watch. */
struct tick_limits {
	uint64_t step_bytes;  /* between two ticks */
	uint64_t reach_bytes; /* until a tick has seen it, and the page-fault hooks are attached */
	uint64_t load_bytes;  /* while the BPF programs are loading, and nothing watches */
};

struct tick_limits tick_read_limits(void);
