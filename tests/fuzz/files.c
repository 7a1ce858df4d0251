/* The readers of /proc, cgroup and PSI files. Each field becomes a file, in the current folder. */
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/policy/names.h"
#include "daemon/sensor/swap_room.h"
#include "fuzz.h"
#include "host/cgroup/group.h"
#include "host/cgroup/path.h"
#include "host/lazy_pages.h"
#include "host/memory.h"
#include "host/psi.h"

static void fuzz_write(const char *path, const char *text)
{
	AUTO_FREE char *folder = file_folder(path);
	AUTO_CLOSE int fd = -1;

	REQUIRE(!file_make_folder(folder));
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	REQUIRE(!file_write_all(fd, text, strlen(text)));
}

/* The paths end with NULL. Those that have no field are left empty. */
static void fuzz_write_all(const char *const *paths, const struct strings *fields)
{
	for (const char *text = fields->argz; *paths; paths++) {
		fuzz_write(*paths, text ?: "");
		text = text ? argz_next(fields->argz, fields->size, text) : NULL;
	}
}

static void fuzz_read_host(int proc_fd)
{
	struct memory_reading reading;
	struct memory *memory;
	uint64_t bytes;

	REQUIRE(!memory_open(proc_fd, &memory));
	if (!memory_read(memory, &reading)) {
		swap_room_limit(proc_fd, proc_fd, &reading);
		REQUIRE(reading.available_bytes <= reading.total_bytes);
		REQUIRE(reading.swap_free_bytes <= reading.swap_total_bytes);
	}
	memory_read_shmem(memory, &bytes);
	memory_close(memory);
}

void fuzz_proc(const struct strings *fields)
{
	static const char *const paths[] = { "proc/3/stat",	    "proc/2/status",
					     "proc/2/smaps_rollup", "proc/meminfo",
					     "proc/zoneinfo",	    "proc/vmstat",
					     "proc/swaps",	    "proc/spl/kstat/zfs/arcstats",
					     "proc/3/cgroup",	    NULL };
	AUTO_CLOSE int proc_fd = -1, process_fd = -1;
	char cgroup[CGROUP_PATH_BYTES], label[CGROUP_LABEL_BYTES], job[SLURM_JOB_BYTES];
	struct usage_scan scan = { 0 };
	struct process process;
	struct usage usage;

	fuzz_write_all(paths, fields);
	fuzz_write("proc/1/task/1/children", "2 ");
	fuzz_write("proc/2/stat",
		   "2 (job) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 77 0 0 0 0 0 0 0\n");
	proc_fd = file_open_folder_fd(AT_FDCWD, "proc");
	process_fd = process_open(proc_fd, 3);

	process_read(process_fd, &process);
	REQUIRE(!usage_scan(proc_fd, 1, &scan, &usage) && usage.bytes <= INT64_MAX);
	REQUIRE(!usage_walk(proc_fd, 1, &(struct usage_walk_options){ 0 }, &usage) &&
		usage.bytes <= INT64_MAX);
	free(scan.processes);
	lazy_pages_read_host_bytes(proc_fd);
	fuzz_read_host(proc_fd);

	file_read(proc_fd, "3/cgroup", cgroup, sizeof(cgroup));
	names_unit(cgroup, label);
	REQUIRE(names_cgroup_role(cgroup) != ROLE_SLURM_JOB || names_slurm_job(cgroup, job));
}

void fuzz_cgroup(const struct strings *fields)
{
	static const char *const paths[] = {
		"self/cgroup",	   "self/mountinfo",	 "memory.stat",
		"memory.pressure", "memory.events",	 "memory.events.local",
		"memory.max",	   "cgroup.controllers", NULL
	};
	struct cgroup_path path = { 0 };
	uint64_t pressure;
	struct usage usage;

	fuzz_write_all(paths, fields);
	if (!cgroup_path_find(AT_FDCWD, &path))
		REQUIRE(path.mount_length <= strlen(path.folder));
	free(path.folder);

	REQUIRE(!cgroup_measure(AT_FDCWD, &usage) && usage.bytes <= INT64_MAX);
	REQUIRE(cgroup_read_oom(AT_FDCWD).reached_bytes <= INT64_MAX);
	REQUIRE(cgroup_read_own_pressure(AT_FDCWD) <= 10000);
	REQUIRE(psi_read_full(AT_FDCWD, "memory.pressure", &pressure) || pressure <= 10000);
	cgroup_has_controller(AT_FDCWD, "memory");
}
