/* Takes scans, and keeps what carries over from one to the next. A scan allocates nothing. */
#pragma once

#include "daemon/policy/curves.h"
#include "daemon/policy/forecasts.h"
#include "daemon/policy/growth.h"
#include "daemon/policy/holdings.h"
#include "daemon/sensor/cgroup_list.h"
#include "daemon/sensor/process_list.h"

struct scanner_rules {
	struct process_filters filters;
	struct cgroup_rules cgroups;
	uint64_t total_bytes, significant_bytes;
	uint64_t warn_after_ns;
};

struct scanner {
	struct scanner_rules rules;
	struct process_lister processes;
	struct cgroup_lister cgroups;
	struct scan scan; /* the last one */
	struct growth_tracker growth;
	struct holdings holdings;
	struct history history;
	struct forecasts forecasts;
	struct curves curves;

	uint64_t scanned_ns, cost_ns; /* when the last scan ended, and its CPU time */
	uint64_t free_bytes;	      /* available memory and swap at that time */
};

struct scan_request {
	uint64_t available_bytes, swap_free_bytes;
	uint64_t room_bytes; /* the distance to the reserve */
	bool is_for_policy;  /* a victim may be chosen from it, so it needs every detail */
};

/* Returns NULL if there is no memory. Children do not inherit a scanner. */
struct scanner *scanner_new(const struct daemon_bpf *bpf, int proc_fd, const char *guarded);
void scanner_free(struct scanner *scanner);

void scanner_set_rules(struct scanner *scanner, const struct scanner_rules *rules);

/* Whether the growth figures need a new scan. That keeps to a small share of one CPU. */
bool scanner_is_due(const struct scanner *scanner, const struct scan_request *request);

/* After an error the scan is empty, because half a scan could blame the wrong process. */
int scanner_scan(struct scanner *scanner, const struct scan_request *request);
