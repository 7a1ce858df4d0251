/* The daemon's BPF programs and maps. Once they are open, only attaching a hook allocates. */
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

/* How much sudden growth makes a fast grower. One step of the RSS counter never does. */
int64_t daemon_bpf_fast_grower_bytes(uint64_t cpus, uint32_t page_shift);

/* No line is set yet, so nothing is signalled. Logs. */
int daemon_bpf_open(const struct daemon_bpf_config *config, struct daemon_bpf **bpf);
void daemon_bpf_close(struct daemon_bpf *bpf);

/* The programs as they were compiled. Only loading reads them. */
const void *daemon_bpf_object(size_t *size);

/* BPF may write to the result at any time. */
struct hw_host *daemon_bpf_host(const struct daemon_bpf *bpf);

/* Without the page-fault hooks, the timer tick watches. At first they are attached. */
void daemon_bpf_set_fault_hooks(const struct daemon_bpf *bpf, bool attached);

/* Readable when BPF wants a measurement. daemon_bpf_take_cause() empties it. */
int daemon_bpf_wake_fd(const struct daemon_bpf *bpf);
enum cause daemon_bpf_take_cause(struct daemon_bpf *bpf);

typedef void daemon_bpf_visitor(void *context, const struct hw_process_info *info);
int daemon_bpf_for_each_process(const struct daemon_bpf *bpf, daemon_bpf_visitor *visitor,
				void *context);

/* The same, but this also takes each process's shmem_bytes and kernel_bytes, and resets them. */
int daemon_bpf_scan_processes(const struct daemon_bpf *bpf, daemon_bpf_visitor *visitor,
			      void *context);

/* A file is visited once for each descriptor that refers to it. */
typedef void daemon_bpf_file_visitor(void *context, const struct hw_file_info *info);
int daemon_bpf_for_each_file(const struct daemon_bpf *bpf, daemon_bpf_file_visitor *visitor,
			     void *context);

/* Has an effect only while hw_host.asks_cgroups is set. */
void daemon_bpf_set_pausable(const struct daemon_bpf *bpf, uint64_t cgroup_id, bool is_pausable);

int daemon_bpf_read_paused_call(const struct daemon_bpf *bpf, struct hw_paused_call *call);

/* number counts from 0, up to hw_host.oom_kills. Only the last HW_OOM_KILLS are kept. */
int daemon_bpf_read_oom_kill(const struct daemon_bpf *bpf, uint64_t number,
			     struct hw_oom_kill *kill);

int daemon_bpf_mark(const struct daemon_bpf *bpf, pid_t pid, const struct hw_mark *mark);

/* The number of the stop that a process is marked for, or 0. */
uint32_t daemon_bpf_stop_of(const struct daemon_bpf *bpf, pid_t pid);

/* Keeps the brake off a process, until it calls exec. */
void daemon_bpf_exempt(const struct daemon_bpf *bpf, pid_t pid, uint64_t start_ticks);

/* Removes the marks of one stop, or with 0 the exemptions. */
void daemon_bpf_clear_marks(const struct daemon_bpf *bpf, uint32_t stop);

int daemon_bpf_parks_fd(const struct daemon_bpf *bpf);
int daemon_bpf_paused_fd(const struct daemon_bpf *bpf);
int daemon_bpf_host_fd(const struct daemon_bpf *bpf);

/* From the first call until the second, a process that takes this name is parked at its exec. */
void daemon_bpf_hold_name(const struct daemon_bpf *bpf, const char *name);
void daemon_bpf_hold_no_name(const struct daemon_bpf *bpf);

/* Gives the next of those processes, or an error if there is none. */
int daemon_bpf_take_arrival(const struct daemon_bpf *bpf, pid_t *pid);
