/*
 * A scan as one tree, with the operator's rules applied. A process hangs below its parent if both
 * are in one cgroup, and otherwise below its cgroup. A runner's job hangs below its reaper.
 */
#pragma once

#include "daemon/policy/scan.h"

#define TREE_MAX_NODES (SCAN_MAX_CGROUPS + SCAN_MAX_PROCESSES)
#define NO_NODE UINT16_MAX

struct node {
	uint16_t parent, first_child, next_sibling;
	uint8_t preference;  /* enum preference, inherited from the cgroups above */
	bool is_supervisor;  /* its children are unrelated, so they are never stopped together */
	bool is_session;     /* in it, a large process is stopped without its siblings */
	bool is_indivisible; /* if any part of it must go, all of it goes */
	bool is_job_service; /* the cgroup of cron, sshd or the like */
	bool is_job;	     /* the reaper of a runner's job */
};

/* Nodes are numbered as the scan's cgroups, followed by its processes. Node 0 is the root. */
struct tree {
	const struct scan *scan;
	size_t count;
	uint16_t order[TREE_MAX_NODES]; /* parents before their children */
	struct node nodes[TREE_MAX_NODES];
};

#define tree_for_each_child(tree, child, index)                                 \
	for (size_t child = (tree)->nodes[index].first_child; child != NO_NODE; \
	     child = (tree)->nodes[child].next_sibling)

/* The tree borrows the scan. It is empty if the scan has no cgroup. */
void tree_build(struct tree *tree, const struct scan *scan);

/* NULL for a cgroup. */
const struct process_record *tree_process(const struct tree *tree, size_t index);
const struct figures *tree_figures(const struct tree *tree, size_t index);
