#include "host/cgroup/run_cgroups.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup/affinity.h"
#include "host/cgroup/base.h"
#include "host/cgroup/group.h"
#include "host/cgroup/scope.h"
#include "host/numa.h"

static int cgroup_site_open_base(int proc_fd)
{
	struct cgroup_path path = { 0 };
	AUTO_CLOSE int fd = -1;
	int err = cgroup_path_find(proc_fd, &path) ?: path.v1 ? -EOPNOTSUPP : 0;

	/* Another run has moved our shell out of the base. */
	if (!err && !strcmp(basename(path.folder), CGROUP_HOME))
		*strrchr(path.folder, '/') = '\0';
	else if (!err && cgroup_scope_is_needed(&path))
		err = cgroup_scope_enter(proc_fd, &path);

	fd = err ?: file_open_folder_fd(AT_FDCWD, path.folder);
	free(path.folder);
	if (fd < 0)
		return fd;
	if (!cgroup_has_controller(fd, "memory"))
		return -EOPNOTSUPP;

	return faccessat(fd, "cgroup.subtree_control", W_OK, AT_EACCESS) ? last_error() :
									   fd_take(&fd);
}

static void cgroup_site_janitor(int base_fd, int leash_fd, const char *name)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "hw-janitor");
	setsid();

	/* It keeps these two only, so that the runner's pipes end when the runner does. */
	dup2(leash_fd, STDIN_FILENO);
	dup2(base_fd, STDOUT_FILENO);
	closefrom(STDERR_FILENO);

	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	cgroup_base_tidy(STDOUT_FILENO, name);
}

static int cgroup_site_start_janitor(struct cgroup_site *site, int base_fd, const char *name)
{
	int leash[2];

	if (pipe2(leash, O_CLOEXEC))
		return last_error();

	site->leash_fd = leash[1];
	site->janitor = fork();
	if (!site->janitor) {
		cgroup_site_janitor(base_fd, leash[0], name);
		_exit(0);
	}
	close(leash[0]);
	return site->janitor < 0 ? -EAGAIN : 0;
}

static int cgroup_site_furnish(struct cgroup_site *site, const char *controllers, uid_t owner)
{
	AUTO_CLOSE int keeper_fd = -1;
	int err = cgroup_write(site->run_fd, "cgroup.subtree_control", controllers);

	keeper_fd = err ?: cgroup_create(site->run_fd, "keeper");
	site->jobs_fd = keeper_fd < 0 ? keeper_fd : cgroup_create(site->run_fd, "jobs");
	if (site->jobs_fd < 0)
		return site->jobs_fd;

	site->keeper_fd = openat(keeper_fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);
	site->backstop_fd = openat(site->jobs_fd, "memory.max", O_WRONLY | O_CLOEXEC);
	site->limits_swap = !faccessat(site->jobs_fd, "memory.swap.max", F_OK, 0);

	/*
	 * Starting a process in another cgroup needs the right to write their common ancestor's
	 * list.
	 */
	if (site->keeper_fd < 0 || site->backstop_fd < 0 ||
	    fchown(site->jobs_fd, owner, (gid_t)-1) ||
	    fchownat(site->run_fd, "cgroup.procs", owner, (gid_t)-1, 0))
		return last_error();

	return cgroup_write(site->jobs_fd, "cgroup.subtree_control",
			    site->limits_hugetlb ? "+memory +hugetlb" : "+memory");
}

static int cgroup_site_build(struct cgroup_site *site, int base_fd, const struct cgroup_wish *wish)
{
	AUTO_FREE char *name = text_format(CGROUP_RUN_PREFIX "%d.%" PRIx32, getpid(), arc4random());
	/* Read first: joining a cpuset resets a process's own choice of CPUs. */
	CLEANUP(numa_free) struct numa_lists lists = { 0 };
	char controllers[32];
	int err = !name ? -ENOMEM : wish->fence ? numa_read_own(&lists) : 0;

	site->limits_hugetlb = wish->hugetlb && cgroup_has_controller(base_fd, "hugetlb");
	site->fenced = wish->fence && cgroup_has_controller(base_fd, "cpuset");
	snprintf(controllers, sizeof(controllers), "+memory%s%s",
		 site->limits_hugetlb ? " +hugetlb" : "", site->fenced ? " +cpuset" : "");

	err = err ?: cgroup_site_start_janitor(site, base_fd, name);
	site->run_fd = err ?: cgroup_base_claim(base_fd, name, controllers);
	err = site->run_fd < 0 ? site->run_fd : cgroup_site_furnish(site, controllers, wish->owner);
	if (err || !site->fenced)
		return err;

	return cgroup_write(site->jobs_fd, "cpuset.cpus", lists.cpus) ?:
		       cgroup_write(site->jobs_fd, "cpuset.mems", lists.nodes);
}

int cgroup_site_open(int proc_fd, const struct cgroup_wish *wish, struct cgroup_site *site)
{
	AUTO_CLOSE int base_fd = cgroup_site_open_base(proc_fd);
	int err;

	*site = CGROUP_SITE_NONE;
	err = base_fd < 0 ? base_fd : cgroup_site_build(site, base_fd, wish);
	if (err)
		cgroup_site_close(site, true);
	return err;
}

int cgroup_site_enter(const struct cgroup_site *site)
{
	struct affinity affinity;
	int err;

	if (site->keeper_fd < 0)
		return 0;

	err = affinity_save(&affinity) ?: file_write_all(site->keeper_fd, "0", 1);
	return err ?: affinity_restore(&affinity);
}

void cgroup_site_raise_backstop(struct cgroup_site *site, uint64_t bytes, bool shmem_was_left)
{
	struct usage usage;

	if (site->jobs_fd < 0)
		return;

	if (shmem_was_left && !cgroup_measure(site->jobs_fd, &usage))
		site->shmem_bytes = usage.shmem_bytes;

	bytes += site->shmem_bytes;
	if (bytes > site->backstop_bytes && dprintf(site->backstop_fd, "%" PRIu64, bytes) > 0)
		site->backstop_bytes = bytes;
}

void cgroup_site_close(struct cgroup_site *site, bool wait)
{
	fd_close(&site->jobs_fd);
	fd_close(&site->keeper_fd);
	fd_close(&site->backstop_fd);
	fd_close(&site->run_fd);
	fd_close(&site->leash_fd);
	if (wait && site->janitor > 0)
		waitpid(site->janitor, NULL, 0);
	*site = CGROUP_SITE_NONE;
}
