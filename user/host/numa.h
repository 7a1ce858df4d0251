/* The CPUs that this process may use, and their NUMA nodes, as lists that a cpuset takes. */
#pragma once

struct numa_lists {
	char *cpus, *nodes;
};

int numa_read_own(struct numa_lists *lists);
void numa_free(struct numa_lists *lists);
