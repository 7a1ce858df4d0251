#include "host/cgroup/run_cgroups.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup/affinity.h"
#include "host/cgroup/base.h"
#include "host/cgroup/companion.h"
#include "host/cgroup/group.h"
#include "host/cgroup/scope.h"
#include "host/cgroup/scope_cost.h"
#include "host/numa.h"

static int run_cgroups_move_to_scope(struct run_cgroups *cgroups, int proc_fd,
				     struct cgroup_path *path, bool at_any_cost)
{
	int err;

	cgroups->scope_cost = scope_cost_find(path);
	if (cgroups->scope_cost && !at_any_cost)
		return -ECANCELED;

	err = anchor_start(&cgroups->anchor) ?: cgroup_scope_enter(proc_fd, path);

	/* After a timeout systemd may yet move us, so the anchor stays. */
	if (err && err != -ETIMEDOUT)
		anchor_stop(&cgroups->anchor, true);
	return err;
}

static int run_cgroups_open_base(struct run_cgroups *cgroups, int proc_fd, bool at_any_cost)
{
	struct cgroup_path path = { 0 };
	AUTO_CLOSE int fd = -1;
	int err = cgroup_path_find(proc_fd, &path) ?: path.v1 ? -EOPNOTSUPP : 0;

	/* Another run has moved our shell out of the base. */
	if (!err && !strcmp(basename(path.folder), CGROUP_HOME))
		*strrchr(path.folder, '/') = '\0';
	else if (!err && cgroup_scope_is_needed(&path))
		err = run_cgroups_move_to_scope(cgroups, proc_fd, &path, at_any_cost);

	fd = err ?: file_open_folder_fd(AT_FDCWD, path.folder);
	free(path.folder);
	if (fd < 0)
		return fd;
	if (!cgroup_has_controller(fd, "memory"))
		return -EOPNOTSUPP;

	return faccessat(fd, "cgroup.subtree_control", W_OK, AT_EACCESS) ? last_error() :
									   fd_take(&fd);
}

static int run_cgroups_start_janitor(struct run_cgroups *cgroups, int base_fd, const char *name,
				     int grace_ms)
{
	char byte;

	cgroups->janitor = companion_fork("hw-janitor", base_fd, &cgroups->liveness_fd);
	if (cgroups->janitor)
		return MIN(cgroups->janitor, 0);

	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	cgroup_await_empty(STDOUT_FILENO, name, grace_ms);
	cgroup_base_cleanup(STDOUT_FILENO, name);
	_exit(0);
}

static int run_cgroups_create_children(struct run_cgroups *cgroups, const char *controllers,
				       uid_t owner)
{
	AUTO_CLOSE int keeper_fd = -1;
	int err = cgroup_write(cgroups->run_fd, "cgroup.subtree_control", controllers);

	keeper_fd = err ?: cgroup_create(cgroups->run_fd, "keeper");
	cgroups->jobs_fd = keeper_fd < 0 ? keeper_fd : cgroup_create(cgroups->run_fd, "jobs");
	if (cgroups->jobs_fd < 0)
		return cgroups->jobs_fd;

	cgroups->keeper_fd = openat(keeper_fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);
	cgroups->backstop_fd = openat(cgroups->jobs_fd, "memory.max", O_WRONLY | O_CLOEXEC);
	cgroups->limits_swap = !faccessat(cgroups->jobs_fd, "memory.swap.max", F_OK, 0);

	/*
	 * To start a process in another cgroup, the owner needs write access to cgroup.procs of the
	 * common ancestor.
	 */
	if (cgroups->keeper_fd < 0 || cgroups->backstop_fd < 0 ||
	    fchown(cgroups->jobs_fd, owner, (gid_t)-1) ||
	    fchownat(cgroups->run_fd, "cgroup.procs", owner, (gid_t)-1, 0))
		return last_error();

	return cgroup_write(cgroups->jobs_fd, "cgroup.subtree_control",
			    cgroups->limits_hugetlb ? "+memory +hugetlb" : "+memory");
}

static int run_cgroups_build(struct run_cgroups *cgroups, int base_fd,
			     const struct run_cgroups_config *config)
{
	AUTO_FREE char *name = text_format(CGROUP_RUN_PREFIX "%d.%" PRIx32, getpid(), arc4random());
	/* Read first: joining a cpuset resets a process's own choice of CPUs. */
	CLEANUP(numa_free) struct numa_lists lists = { 0 };
	char controllers[32];
	int err = !name ? -ENOMEM : config->fence ? numa_read_own(&lists) : 0;

	cgroups->limits_hugetlb = config->hugetlb && cgroup_has_controller(base_fd, "hugetlb");
	cgroups->fenced = config->fence && cgroup_has_controller(base_fd, "cpuset");
	snprintf(controllers, sizeof(controllers), "+memory%s%s",
		 cgroups->limits_hugetlb ? " +hugetlb" : "", cgroups->fenced ? " +cpuset" : "");

	err = err ?: run_cgroups_start_janitor(cgroups, base_fd, name, config->grace_ms);
	cgroups->run_fd = err ?: cgroup_base_claim(base_fd, name, controllers);
	err = cgroups->run_fd < 0 ?
		      cgroups->run_fd :
		      run_cgroups_create_children(cgroups, controllers, config->owner);
	if (err || !cgroups->fenced)
		return err;

	return cgroup_write(cgroups->jobs_fd, "cpuset.cpus", lists.cpus) ?:
		       cgroup_write(cgroups->jobs_fd, "cpuset.mems", lists.nodes);
}

static void run_cgroups_remove(struct run_cgroups *cgroups, bool wait)
{
	fd_close(&cgroups->jobs_fd);
	fd_close(&cgroups->keeper_fd);
	fd_close(&cgroups->backstop_fd);
	fd_close(&cgroups->run_fd);
	fd_close(&cgroups->liveness_fd);
	if (wait && cgroups->janitor > 0)
		waitpid(cgroups->janitor, NULL, 0);
	cgroups->janitor = 0;
	cgroups->limits_swap = cgroups->limits_hugetlb = cgroups->fenced = false;
}

int run_cgroups_open(int proc_fd, const struct run_cgroups_config *config,
		     struct run_cgroups *cgroups)
{
	AUTO_CLOSE int base_fd = -1;
	int err;

	*cgroups = RUN_CGROUPS_NONE;
	base_fd = run_cgroups_open_base(cgroups, proc_fd, config->at_any_cost);
	err = base_fd < 0 ? base_fd : run_cgroups_build(cgroups, base_fd, config);

	/* Nothing was created without the lock, so the janitor need not wait for the lock too. */
	if (err == -EWOULDBLOCK && cgroups->janitor > 0)
		kill(cgroups->janitor, SIGKILL);
	if (err)
		run_cgroups_remove(cgroups, true);
	return err;
}

int run_cgroups_enter(const struct run_cgroups *cgroups)
{
	struct affinity affinity;
	int err;

	if (cgroups->keeper_fd < 0)
		return 0;

	err = affinity_save(&affinity) ?: file_write_all(cgroups->keeper_fd, "0", 1);
	return err ?: affinity_restore(&affinity);
}

void run_cgroups_raise_backstop(struct run_cgroups *cgroups, uint64_t bytes, bool shmem_was_left)
{
	struct usage usage;

	if (cgroups->jobs_fd < 0)
		return;

	if (shmem_was_left && !cgroup_measure(cgroups->jobs_fd, &usage))
		cgroups->shmem_bytes = usage.shmem_bytes;

	bytes += cgroups->shmem_bytes;
	if (bytes > cgroups->backstop_bytes && dprintf(cgroups->backstop_fd, "%" PRIu64, bytes) > 0)
		cgroups->backstop_bytes = bytes;
}

void run_cgroups_close(struct run_cgroups *cgroups, bool wait)
{
	run_cgroups_remove(cgroups, wait);
	anchor_stop(&cgroups->anchor, wait);
	free(cgroups->scope_cost);
	*cgroups = RUN_CGROUPS_NONE;
}
