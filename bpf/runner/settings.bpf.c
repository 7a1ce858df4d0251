/* What user space fixes before the programs load. */
#include "runner/maps.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 page_shift = 12;
const volatile __s64 cpu_batch_bytes = 128LL << 10;
const volatile __u64 pid_namespace_inode = 0;
