#include "host/cgroup/attempt.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "host/cgroup/group.h"

/* memory.high is this far below the cap, so that a job swaps before BPF brakes it at the cap. */
#define SWAP_HEADROOM_BYTES (8 * MIB)

/* There is one hugetlb.*.max file for each page size, and none without the controller. */
static int attempt_cgroup_limit_hugetlb(int fd, uint64_t bytes)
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

static int attempt_cgroup_limit(int fd, const struct attempt_cgroup_limits *limits)
{
	uint64_t cap_bytes = limits->cap_bytes;
	int err = cgroup_write(fd, "memory.oom.group", "1");

	if (!err && cap_bytes)
		err = cgroup_write_bytes(fd, "memory.max", cap_bytes + 2 * limits->margin_bytes);
	if (!err && cap_bytes && limits->swap_bytes)
		err = cgroup_write_bytes(fd, "memory.high",
					 cap_bytes - MIN(cap_bytes / 16, SWAP_HEADROOM_BYTES));
	if (!err && limits->limits_swap)
		err = cgroup_write_bytes(fd, "memory.swap.max", limits->swap_bytes);
	if (!err && limits->limits_hugetlb)
		err = attempt_cgroup_limit_hugetlb(fd, limits->hugetlb_bytes);
	return err;
}

static void attempt_cgroup_name(struct attempt_cgroup *cgroup,
				const struct attempt_cgroup_limits *limits)
{
	snprintf(cgroup->name, sizeof(cgroup->name), "%" PRIu64 ".%" PRIu64, limits->job,
		 limits->attempt);
}

int attempt_cgroup_create(struct attempt_cgroup *cgroup, const struct attempt_cgroup_limits *limits)
{
	if (cgroup->jobs_fd < 0)
		return 0;

	attempt_cgroup_name(cgroup, limits);
	cgroup->fd = cgroup_create(cgroup->jobs_fd, cgroup->name);
	return cgroup->fd < 0 ? cgroup->fd : attempt_cgroup_limit(cgroup->fd, limits);
}

pid_t attempt_cgroup_fork(const struct attempt_cgroup *cgroup)
{
	struct clone_args clone = { .flags = CLONE_INTO_CGROUP,
				    .exit_signal = SIGCHLD,
				    .cgroup = (unsigned int)cgroup->fd };
	pid_t pid;

	if (cgroup->fd < 0)
		return fork();

	/*
	 * clone3 is preferred, because moving a process into a cgroup waits for an RCU grace
	 * period. The fallback is for containers that block clone3.
	 */
	pid = (pid_t)syscall(SYS_clone3, &clone, sizeof(clone));
	if (pid >= 0 || errno != ENOSYS)
		return pid;

	pid = fork();
	if (!pid && cgroup_write(cgroup->fd, "cgroup.procs", "0"))
		_exit(EXIT_FAILURE);
	return pid;
}

void attempt_cgroup_remove(struct attempt_cgroup *cgroup, struct exit_stats *exit_stats)
{
	struct usage usage;

	if (cgroup->fd < 0)
		return;

	exit_stats->oom = cgroup_read_oom(cgroup->fd);
	if (!cgroup_measure(cgroup->fd, &usage))
		exit_stats->shmem_bytes = usage.shmem_bytes;

	fd_close(&cgroup->fd);
	cgroup_remove(cgroup->jobs_fd, cgroup->name);
}
