#include "host/cgroup/group.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "host/keyfile.h"
#include "host/psi.h"

#define EMPTY_TRIES 50
#define EMPTY_WAIT_MS 100

int cgroup_write(int fd, const char *file, const char *text)
{
	AUTO_CLOSE int file_fd = openat(fd, file, O_WRONLY | O_CLOEXEC);

	return file_fd < 0 ? last_error() : file_write_all(file_fd, text, strlen(text));
}

int cgroup_write_bytes(int fd, const char *file, uint64_t bytes)
{
	char text[24] = "max";

	if (bytes != UINT64_MAX)
		snprintf(text, sizeof(text), "%" PRIu64, bytes);
	return cgroup_write(fd, file, text);
}

int cgroup_create(int parent_fd, const char *name)
{
	if (mkdirat(parent_fd, name, 0755) && errno != EEXIST)
		return last_error();

	return file_open_folder_fd(parent_fd, name);
}

static bool cgroup_is_child(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a job has nested its own cgroups */
int cgroup_remove(int parent_fd, const char *name)
{
	AUTO_CLOSEDIR DIR *dir = NULL;
	const struct dirent *entry;

	if (!unlinkat(parent_fd, name, AT_REMOVEDIR) || errno == ENOENT)
		return 0;

	dir = file_open_folder(parent_fd, name);
	while (dir && (entry = readdir(dir))) {
		if (cgroup_is_child(entry))
			cgroup_remove(dirfd(dir), entry->d_name);
	}
	return unlinkat(parent_fd, name, AT_REMOVEDIR) ? last_error() : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a job has nested its own cgroups */
static void cgroup_kill_each(int fd)
{
	AUTO_FCLOSE FILE *pids = file_open_stream(fd, "cgroup.procs");
	AUTO_CLOSEDIR DIR *dir = file_open_folder(fd, ".");
	const struct dirent *entry;
	char line[24];

	/* A process of an outer pid namespace is listed as 0. */
	while (pids && fgets(line, sizeof(line), pids)) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);

		if (pid > 0)
			kill(pid, SIGKILL);
	}
	while (dir && (entry = readdir(dir))) {
		AUTO_CLOSE int child_fd =
			cgroup_is_child(entry) ? file_open_folder_fd(fd, entry->d_name) : -1;

		if (child_fd >= 0)
			cgroup_kill_each(child_fd);
	}
}

/* Reading the file also arms poll() for its next change. */
static bool cgroup_is_populated(int events_fd)
{
	char text[128] = "";

	return pread(events_fd, text, sizeof(text) - 1, 0) >= 0 && keyfile_value(text, "populated");
}

void cgroup_await_empty(int parent_fd, const char *name, int wait_ms)
{
	AUTO_CLOSE int fd = file_open_folder_fd(parent_fd, name);
	AUTO_CLOSE int events_fd = openat(fd, "cgroup.events", O_RDONLY | O_CLOEXEC);

	if (cgroup_is_populated(events_fd))
		poll(&(struct pollfd){ .fd = events_fd, .events = POLLPRI }, 1, wait_ms);
}

int cgroup_empty(int fd)
{
	AUTO_CLOSE int events_fd = openat(fd, "cgroup.events", O_RDONLY | O_CLOEXEC);

	for (int try = 0; events_fd >= 0 && try < EMPTY_TRIES; try++) {
		if (!cgroup_is_populated(events_fd))
			return 0;

		/* cgroup.kill came with Linux 5.14. */
		if (cgroup_write(fd, "cgroup.kill", "1") == -ENOENT)
			cgroup_kill_each(fd);
		poll(&(struct pollfd){ .fd = events_fd, .events = POLLPRI }, 1, EMPTY_WAIT_MS);
	}
	return events_fd < 0 ? last_error() : -EBUSY;
}

bool cgroup_has_controller(int fd, const char *controller)
{
	char text[KIB];
	char *rest = text;

	file_read(fd, "cgroup.controllers", text, sizeof(text));
	while (rest) {
		if (!strcmp(strsep(&rest, " \n"), controller))
			return true;
	}
	return false;
}

/*
 * Before Linux 5.18, memory.stat has no total, and no line for the pages of pipes and Unix sockets.
 * The kernel's memory is then the part of the charge that is no process's page and no TCP buffer.
 */
uint64_t cgroup_kernel_bytes(int fd, const char *stat)
{
	uint64_t bytes = 0, page_bytes, listed_bytes;

	if (keyfile_find(stat, "kernel", &bytes)) {
		page_bytes = keyfile_value(stat, "anon") + keyfile_value(stat, "file");
		listed_bytes =
			keyfile_value(stat, "active_anon") + keyfile_value(stat, "inactive_anon") +
			keyfile_value(stat, "active_file") + keyfile_value(stat, "inactive_file") +
			keyfile_value(stat, "unevictable");
		keyfile_read_number(fd, "memory.current", &bytes);
		bytes = saturating_sub(bytes,
				       MAX(page_bytes, listed_bytes) + keyfile_value(stat, "sock"));
	}
	return saturating_sub(bytes, keyfile_value(stat, "slab_reclaimable"));
}

int cgroup_measure(int fd, struct usage *usage)
{
	uint64_t mapped_bytes, listed_bytes, unevictable_bytes, cache_bytes, charged_bytes;
	uint64_t back_bytes;
	char stat[KEYFILE_BYTES];
	int err = file_read(fd, "memory.stat", stat, sizeof(stat));

	if (err)
		return err;

	/*
	 * mapped_bytes includes lazily freed pages, and listed_bytes includes the swap cache.
	 * Neither kind is usage. Locked file pages are, and they show only as unevictable.
	 */
	*usage = (struct usage){ .shmem_bytes = keyfile_value(stat, "shmem"), .exact = true };
	mapped_bytes = keyfile_value(stat, "anon") + usage->shmem_bytes;
	unevictable_bytes = keyfile_value(stat, "unevictable");
	listed_bytes = keyfile_value(stat, "active_anon") + keyfile_value(stat, "inactive_anon") +
		       unevictable_bytes;
	cache_bytes = saturating_sub(keyfile_value(stat, "file"), usage->shmem_bytes);
	usage->locked_bytes = MIN(saturating_sub(listed_bytes, mapped_bytes),
				  MIN(unevictable_bytes, cache_bytes));
	usage->lazy_bytes = saturating_sub(mapped_bytes, listed_bytes);
	usage->bytes = MIN(mapped_bytes, listed_bytes) + usage->locked_bytes +
		       cgroup_kernel_bytes(fd, stat) + keyfile_value(stat, "sock");

	/*
	 * memory.stat can lag by 64 pages for each CPU, and so still show memory that has been
	 * freed. memory.current is never too low, and it drops at once.
	 */
	if (!keyfile_read_number(fd, "memory.current", &charged_bytes))
		usage->bytes = MIN(usage->bytes, saturating_sub(charged_bytes,
								cache_bytes - usage->locked_bytes));

	keyfile_read_number(fd, "memory.swap.current", &usage->swap_bytes);

	/* A page in the swap cache has come back only if it is mapped. */
	back_bytes =
		saturating_sub(keyfile_value(stat, "swapcached"),
			       saturating_sub(listed_bytes, mapped_bytes + usage->locked_bytes));
	usage->swapped_bytes = saturating_sub(usage->swap_bytes, back_bytes);
	return 0;
}

void cgroup_flush_stats(int fd)
{
	char first_line[64];

	file_read(fd, "memory.stat", first_line, sizeof(first_line));
}

struct cgroup_oom cgroup_read_oom(int fd)
{
	struct cgroup_oom oom = { 0 };
	char text[KIB];

	file_read(fd, "memory.events", text, sizeof(text));
	oom.kills = keyfile_value(text, "oom_kill");
	if (!oom.kills)
		return oom;

	/* At an OOM, reclaim has dropped all that it can, so the usage equals the limit. */
	file_read(fd, "memory.events.local", text, sizeof(text));
	if (keyfile_value(text, "oom"))
		keyfile_read_number(fd, "memory.max", &oom.reached_bytes);
	if (oom.reached_bytes == UINT64_MAX)
		oom.reached_bytes = 0;
	return oom;
}

uint64_t cgroup_read_own_pressure(int fd)
{
	uint64_t pressure = 0;
	char text[KIB];

	file_read(fd, "memory.events.local", text, sizeof(text));
	if (keyfile_value(text, "high") || keyfile_value(text, "max"))
		psi_read(fd, "memory.pressure", &pressure);
	return pressure;
}
