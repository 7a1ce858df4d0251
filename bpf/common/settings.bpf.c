/* What user space sets before loading. Both programs have this file. */
#include "common/compat.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 page_shift = 12;
const volatile __u64 pid_namespace_inode = 0;
