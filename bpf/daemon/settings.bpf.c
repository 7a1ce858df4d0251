/* What user space fixes before the programs load. */
#include "daemon/maps.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 page_shift = 12;
const volatile __u64 pid_namespace_inode = 0;
const volatile __u64 guarded_cgroup_id = 0; /* 0 for the whole host */
