/* What the daemon sets before loading, besides common/settings.bpf.c. */
#include "daemon/maps.h"

const volatile __u64 guarded_cgroup_id = 0; /* 0 for the whole host */

/* A process is a fast grower once hw_task.burst_bytes reaches this. */
const volatile __s64 fast_grower_bytes = 0;
