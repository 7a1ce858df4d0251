/* What the runner sets before loading, besides common/settings.bpf.c. */
#include "runner/maps.h"

const volatile __s64 cpu_batch_bytes = 128LL << 10;
