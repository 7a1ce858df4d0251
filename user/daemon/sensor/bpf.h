/* The daemon's BPF programs and maps. Once they are open, nothing here allocates. */
#pragma once

#include <linux/types.h>
#include <sys/types.h>

#include "base/util.h"
#include "daemon_abi.h"

struct daemon_bpf_config {
	int proc_fd;	    /* borrowed */
	uint64_t cgroup_id; /* 0 for the whole host */
	uint32_t max_processes;
};

struct daemon_bpf;

/* No line is set yet, so nothing is signalled. Logs. */
int daemon_bpf_open(const struct daemon_bpf_config *config, struct daemon_bpf **bpf);
void daemon_bpf_close(struct daemon_bpf *bpf);

/* BPF writes it at any time. */
struct hw_host *daemon_bpf_host(const struct daemon_bpf *bpf);

/* It is readable when BPF wants a measurement. daemon_bpf_take_cause() empties it. */
int daemon_bpf_wake_fd(const struct daemon_bpf *bpf);
enum cause daemon_bpf_take_cause(struct daemon_bpf *bpf);

typedef void daemon_bpf_visitor(void *context, const struct hw_process_info *info);
int daemon_bpf_for_each_process(const struct daemon_bpf *bpf, daemon_bpf_visitor *visitor,
				void *context);

/* Gives a process a kill line in place of the brake, or with HW_HOST_NO_LINE neither. */
void daemon_bpf_mark(const struct daemon_bpf *bpf, pid_t pid, uint64_t start_ticks,
		     int64_t kill_bytes);
void daemon_bpf_clear_exemptions(const struct daemon_bpf *bpf);

int daemon_bpf_paused_fd(const struct daemon_bpf *bpf);
int daemon_bpf_host_fd(const struct daemon_bpf *bpf);
