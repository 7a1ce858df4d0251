/* Fills a scan with the records of the guarded processes, from BPF's iterator. */
#pragma once

#include <regex.h>

#include "daemon/policy/scan.h"
#include "daemon/sensor/bpf.h"

/* The settings that a process is matched against. Each pattern is for its name, and may be NULL. */
struct process_filters {
	const regex_t *prefer, *avoid, *ignore;
	bool ignores_root, ignores_oom_score;
	bool needs_process_group;
};

struct process_lister {
	const struct daemon_bpf *bpf;
	int proc_fd;
	struct process_filters filters;
	uint64_t small_bytes; /* on a crowded host, processes below this may share a record */
	uint64_t elapsed_ns;  /* since the last scan */
	struct id_map scratch;
};

/*
 * Leaves each record's `cgroup` unset, and its reaper unchecked. It also exempts ignored processes
 * from BPF's brake.
 */
int process_list_read(struct process_lister *lister, struct scan *scan);

/* Clears reaper_pid wherever no runner stands behind it. This reads /proc. */
void process_list_check_reapers(struct process_lister *lister, struct scan *scan);

/* The record that a process has to itself or shares, or NULL. */
const struct process_record *process_list_find(const struct process_lister *lister,
					       const struct scan *scan,
					       const struct hw_process_info *info);

bool process_filters_ignore(const struct process_filters *filters, const char *name, uid_t uid);
