/* One cgroup of the v2 hierarchy, by its folder's descriptor. Nothing here logs. */
#pragma once

#include "host/usage.h"

int cgroup_write(int fd, const char *file, const char *text);

/* UINT64_MAX is "max". */
int cgroup_write_bytes(int fd, const char *file, uint64_t bytes);

/* Returns the new cgroup's descriptor. */
int cgroup_create(int parent_fd, const char *name);

/* Removes an empty cgroup, with any below it. */
int cgroup_remove(int parent_fd, const char *name);

/* Kills every process in it and below it, and waits a few seconds at most for them to go. */
int cgroup_empty(int fd);

/* Waits up to wait_ms for the last process in it to end by itself. */
void cgroup_await_empty(int parent_fd, const char *name, int wait_ms);

bool cgroup_has_controller(int fd, const char *controller);

/* Kernel memory that reclaim cannot free, given a cgroup and the text of its memory.stat. */
uint64_t cgroup_kernel_bytes(int fd, const char *stat);

/*
 * Anonymous, shmem and kernel memory. A lazily freed page that has been written again stays in
 * lazy_bytes until reclaim looks at it, so only a walk can tell how much of that is usage.
 */
int cgroup_measure(int fd, struct usage *usage);

/*
 * The kernel updates a cgroup's memory.stat once 64 pages for each CPU have changed. Call this for
 * a parent before measuring its children: they then share that one threshold.
 */
void cgroup_flush_stats(int fd);

struct cgroup_oom {
	uint64_t kills;
	uint64_t reached_bytes; /* memory.max if the cgroup's own limit caused the OOM, else 0 */
};

struct cgroup_oom cgroup_read_oom(int fd);

/* The cgroup's memory pressure if it has reached one of its own limits, and otherwise 0. */
uint64_t cgroup_read_own_pressure(int fd);
