/* What the daemon sets before loading, besides common/settings.bpf.c. */
#include "daemon/maps.h"

const volatile __u64 guarded_cgroup_id = 0; /* 0 for the whole host */
