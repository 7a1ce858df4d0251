/* The measures of the ladder that the runner's policy and the daemon's have in common. */
#pragma once

#include "base/util.h"

#define POLLS_AHEAD 2

/* Room for a SIGTERM handler to tidy up in. */
#define HANDLER_BYTES (4 * MIB)

/* How long SIGKILL may take: a base, and the time to free a large address space page by page. */
static inline uint64_t rungs_kill_ns(uint64_t usage_bytes)
{
	return 2 * SECOND_NS + usage_bytes / GIB * 200 * MS_NS;
}
