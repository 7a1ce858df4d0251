#include "host/numa.h"

#include <glob.h>
#include <sched.h>

#include "base/text.h"

static int numa_append(char **list, long number)
{
	char *longer = text_format("%s%s%ld", *list ?: "", *list ? "," : "", number);

	free(*list);
	*list = longer;
	return longer ? 0 : -ENOMEM;
}

/* A kernel without NUMA has node 0 only. */
static long numa_node_of(size_t cpu)
{
	char pattern[64];
	glob_t found;
	long node;

	snprintf(pattern, sizeof(pattern), "/sys/devices/system/cpu/cpu%zu/node[0-9]*", cpu);
	if (glob(pattern, 0, NULL, &found))
		return 0;

	node = strtol(basename(found.gl_pathv[0]) + strlen("node"), NULL, 10);
	globfree(&found);
	return node;
}

int numa_read_own(struct numa_lists *lists)
{
	cpu_set_t cpus[8];
	int err = sched_getaffinity(0, sizeof(cpus), cpus) ? last_error() : 0;

	for (size_t cpu = 0; !err && cpu < 8 * sizeof(cpus); cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(cpus), cpus))
			err = numa_append(&lists->cpus, (long)cpu) ?:
				      numa_append(&lists->nodes, numa_node_of(cpu));
	}
	return err;
}

void numa_free(struct numa_lists *lists)
{
	free(lists->cpus);
	free(lists->nodes);
}
