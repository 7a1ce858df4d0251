/* Keeps the daemon able to act on a host that has no memory to give it. */
#pragma once

#include <stddef.h>

/* Writes this process's oom_score_adj. */
int memlock_set_oom_score(const char *score);

/*
 * Locks this process's pages, and brings in those that a stop could need. Libraries that are used
 * only at the start stay on disk. Call it again after a fork, which makes every page copy-on-write.
 */
int memlock_all(void);

/* Call after memlock_all(), for constant data that will not be read again. */
void memlock_drop(const void *bytes, size_t size);
