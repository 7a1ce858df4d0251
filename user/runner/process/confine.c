#include "runner/process/confine.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "host/cgroup/group.h"

/* A job with swap must be pushed out to it before it meets the brake at its cap. */
#define SWAP_HEADROOM_BYTES (8 * MIB)

/* There is a file for each page size, and none without the controller. */
static int confine_limit_hugetlb(int fd, uint64_t bytes)
{
	AUTO_CLOSEDIR DIR *dir = file_open_folder(fd, ".");
	const struct dirent *entry;
	int err = 0;

	if (!dir)
		return last_error();

	while (!err && (entry = readdir(dir))) {
		if (!fnmatch("hugetlb.*.max", entry->d_name, 0))
			err = cgroup_write_bytes(fd, entry->d_name, bytes);
	}
	return err;
}

static int confine_limit(int fd, const struct launch_options *options)
{
	const struct limits *limits = &options->limits;
	uint64_t cap_bytes = limits->mem.bytes;
	int err = cgroup_write(fd, "memory.oom.group", "1");

	if (!err && cap_bytes)
		err = cgroup_write_bytes(fd, "memory.max", cap_bytes + 2 * options->margin_bytes);
	if (!err && cap_bytes && limits->swap.bytes)
		err = cgroup_write_bytes(fd, "memory.high",
					 cap_bytes - MIN(cap_bytes / 16, SWAP_HEADROOM_BYTES));
	if (!err && options->limits_swap)
		err = cgroup_write_bytes(fd, "memory.swap.max", limits->swap.bytes);
	if (!err && options->limits_hugetlb)
		err = confine_limit_hugetlb(fd, limits->hugetlb.bytes);
	return err;
}

int confine_create(struct confinement *confinement, const struct launch_options *options)
{
	if (confinement->jobs_fd < 0)
		return 0;

	snprintf(confinement->name, sizeof(confinement->name), "%" PRIu64 ".%" PRIu64, options->job,
		 options->attempt);
	confinement->fd = cgroup_create(confinement->jobs_fd, confinement->name);
	return confinement->fd < 0 ? confinement->fd : confine_limit(confinement->fd, options);
}

pid_t confine_fork(const struct confinement *confinement)
{
	struct clone_args clone = { .flags = CLONE_INTO_CGROUP,
				    .exit_signal = SIGCHLD,
				    .cgroup = (unsigned int)confinement->fd };
	pid_t pid;

	if (confinement->fd < 0)
		return fork();

	/*
	 * Moving afterwards waits for an RCU grace period. It is only for containers that hide
	 * clone3.
	 */
	pid = (pid_t)syscall(SYS_clone3, &clone, sizeof(clone));
	if (pid >= 0 || errno != ENOSYS)
		return pid;

	pid = fork();
	if (!pid && cgroup_write(confinement->fd, "cgroup.procs", "0"))
		_exit(EXIT_FAILURE);
	return pid;
}

void confine_remove(struct confinement *confinement, struct message *ended)
{
	struct usage usage;

	if (confinement->fd < 0)
		return;

	ended->exit_stats.oom = cgroup_read_oom(confinement->fd);
	if (!cgroup_measure(confinement->fd, &usage))
		ended->exit_stats.shmem_bytes = usage.shmem_bytes;

	fd_close(&confinement->fd);
	cgroup_remove(confinement->jobs_fd, confinement->name);
}
