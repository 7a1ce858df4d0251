/* The daemon's BPF programs and maps. Once they are open, nothing here allocates. */
#pragma once

#include <linux/types.h>
#include <sys/types.h>

#include "base/util.h"
#include "daemon_abi.h"

struct probe_config {
	int proc_fd;	    /* borrowed */
	uint64_t cgroup_id; /* 0 for the whole host */
	uint32_t max_processes;
};

struct probe;

/* No line is set yet, so nothing is signalled. Logs. */
int probe_open(const struct probe_config *config, struct probe **probe);
void probe_close(struct probe *probe);

/* BPF writes it at any time. */
struct hw_host *probe_host(const struct probe *probe);

/* It is readable when BPF wants a measurement. probe_take_cause() empties it. */
int probe_wake_fd(const struct probe *probe);
enum cause probe_take_cause(struct probe *probe);

typedef void probe_visitor(void *context, const struct hw_resident *resident);
int probe_for_each_resident(const struct probe *probe, probe_visitor *visitor, void *context);

/* Gives a process a kill line in place of the brake, or with HW_HOST_NO_LINE neither. */
void probe_mark(const struct probe *probe, pid_t pid, uint64_t start_ticks, int64_t kill_bytes);
void probe_clear_exemptions(const struct probe *probe);

int probe_paused_fd(const struct probe *probe);
int probe_host_fd(const struct probe *probe);
