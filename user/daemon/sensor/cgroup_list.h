/*
 * Fills a scan with the records of the v2 cgroups that hold its processes, and of their ancestors.
 * Where no v2 hierarchy is mounted, there is only the root. Nothing here allocates.
 */
#pragma once

#include "daemon/policy/cgroup_rules.h"

struct cgroup_lister {
	int proc_fd;
	int top_fd;	      /* the guarded cgroup, or the root of the hierarchy, or -1 */
	const char *top_path; /* of the guarded cgroup within the hierarchy, or "" */
	struct cgroup_rules rules;
	uint64_t small_bytes; /* on a crowded host, smaller cgroups are left out */

	struct id_map largest_process; /* by the id of its cgroup */
	struct id_map by_id;
};

/* `guarded` is a v2 cgroup's real path, or NULL for the host. The lister borrows it. */
void cgroup_list_open(struct cgroup_lister *lister, int proc_fd, const char *guarded);

struct cgroup_list_request {
	uint64_t available_bytes; /* on the host */
	bool has_swap;
	bool is_for_policy; /* it needs the cgroups' settings and their pressure too */
};

/* Also sets each process's `cgroup`. It drops the processes of cgroups that it has left out. */
void cgroup_list_read(struct cgroup_lister *lister, const struct cgroup_list_request *request,
		      struct scan *scan);

/* Returns the index of a cgroup's record in the last scan, or ID_MAP_NONE. */
size_t cgroup_list_find(const struct cgroup_lister *lister, uint64_t id);
