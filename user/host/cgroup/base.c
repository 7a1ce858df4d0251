#include "host/cgroup/base.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/cgroup/group.h"

/* Processes may fork while they are being moved, and one that is exiting cannot be moved. */
#define MOVE_TRIES 50
#define MOVE_PAUSE_US 10000

/* Any user who can read a cgroup can take its lock and keep it. A run needs it for milliseconds. */
#define LOCK_WAIT_NS (5 * SECOND_NS)
#define LOCK_PAUSE_US 2000

/*
 * Returns a descriptor that holds the lock until it is closed. base_fd cannot hold the lock,
 * because the janitor shares it.
 */
static int cgroup_base_lock(int base_fd)
{
	AUTO_CLOSE int fd = file_open_folder_fd(base_fd, ".");
	uint64_t deadline_ns = clock_now_ns() + LOCK_WAIT_NS;

	while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB)) {
		if (errno != EWOULDBLOCK || clock_now_ns() > deadline_ns)
			return last_error();
		usleep(LOCK_PAUSE_US);
	}
	return fd_take(&fd);
}

static void cgroup_base_move_all(int from_fd, int to_fd)
{
	AUTO_FCLOSE FILE *pids = file_open_stream(from_fd, "cgroup.procs");
	char pid[24];

	/* A process of an outer pid namespace is listed as 0, which would mean ourselves. */
	while (pids && fgets(pid, sizeof(pid), pids)) {
		if (*pid != '0')
			cgroup_write(to_fd, "cgroup.procs", pid);
	}
}

static int cgroup_base_enable(int base_fd, const char *controllers)
{
	int err = cgroup_write(base_fd, "cgroup.subtree_control", controllers);

	for (int try = 0; err == -EBUSY && try < MOVE_TRIES; try++) {
		AUTO_CLOSE int home_fd = cgroup_create(base_fd, CGROUP_HOME);

		if (home_fd < 0)
			return home_fd;

		usleep(try ? MOVE_PAUSE_US : 0);
		cgroup_base_move_all(base_fd, home_fd);
		err = cgroup_write(base_fd, "cgroup.subtree_control", controllers);
	}
	return err;
}

int cgroup_base_claim(int base_fd, const char *name, const char *controllers)
{
	AUTO_CLOSE int lock_fd = cgroup_base_lock(base_fd);
	int err = lock_fd < 0 ? lock_fd : cgroup_base_enable(base_fd, controllers);
	AUTO_CLOSE int fd = err ?: cgroup_create(base_fd, name);

	if (fd < 0)
		return fd;

	return flock(fd, LOCK_EX | LOCK_NB) ? -EBUSY : fd_take(&fd);
}

/* Returns whether the run's cgroup has been removed. */
static bool cgroup_base_remove_run(int base_fd, const char *name, bool ours)
{
	AUTO_CLOSE int fd = file_open_folder_fd(base_fd, name);

	if (fd < 0 || (!ours && flock(fd, LOCK_EX | LOCK_NB)))
		return false;

	return !cgroup_empty(fd) && !cgroup_remove(base_fd, name);
}

static void cgroup_base_restore(int base_fd)
{
	static const char *const controllers[] = { "-memory", "-hugetlb", "-cpuset" };
	AUTO_CLOSE int home_fd = file_open_folder_fd(base_fd, CGROUP_HOME);

	if (home_fd < 0)
		return;

	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++)
		cgroup_write(base_fd, "cgroup.subtree_control", controllers[i]);

	for (int try = 0; try < MOVE_TRIES; try++) {
		cgroup_base_move_all(home_fd, base_fd);
		if (!cgroup_remove(base_fd, CGROUP_HOME))
			return;
		usleep(MOVE_PAUSE_US);
	}
}

void cgroup_base_cleanup(int base_fd, const char *name)
{
	AUTO_CLOSEDIR DIR *dir = NULL;
	AUTO_CLOSE int lock_fd = -1;
	const struct dirent *entry;
	bool last = true;

	/* Our own jobs must end at once, whoever has the lock. */
	cgroup_base_remove_run(base_fd, name, true);
	lock_fd = cgroup_base_lock(base_fd);
	dir = lock_fd < 0 ? NULL : file_open_folder(base_fd, ".");
	if (!dir)
		return;

	while ((entry = readdir(dir))) {
		if (text_starts_with(entry->d_name, CGROUP_RUN_PREFIX))
			last &= cgroup_base_remove_run(base_fd, entry->d_name, false);
	}
	if (last)
		cgroup_base_restore(base_fd);
}
