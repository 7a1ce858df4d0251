#include "daemon/sensor/unit.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "status/registry.h"

/* The reaper's parent with exec, and the keeper's with run. */
#define RUNNER_MAX_GENERATIONS 2

void unit_read_cgroup(int proc_fd, pid_t pid, char cgroup[DAEMON_CGROUP_BYTES])
{
	AUTO_CLOSE int fd = process_open(proc_fd, pid);
	char text[8 * KIB] = "\n";
	const char *line = NULL;

	if (fd >= 0 && !file_read(fd, "cgroup", text + 1, sizeof(text) - 1))
		line = strstr(text, "\n0::");

	line = line ? line + strlen("\n0::") : "";
	snprintf(cgroup, DAEMON_CGROUP_BYTES, "%.*s", (int)strcspn(line, "\n"), line);
}

uint64_t unit_slurm_job(const char *cgroup)
{
	const char *scope = strstr(cgroup, "slurmstepd.scope/job_");
	char *end = NULL;
	uint64_t job = scope ? strtoull(strchr(scope, '/') + strlen("/job_"), &end, 10) : 0;

	/* A user can name cgroups as they like under their own manager. */
	if (!job || text_starts_with(cgroup, "/user.slice/"))
		return 0;

	return !*end || *end == '/' ? job : 0;
}

enum victim_kind unit_of_cgroup(const char *cgroup)
{
	static const char *const never_whole[] = {
		"",
		"/",
		"/..*",
		"*.slice",
		"*/init.scope",
		"*/session-*.scope",
		"*/session-*.scope/*",
		"*/elogind/*",
		"*/highwater.*",
	};
	const char *leaf = basename(cgroup);

	if (strlen(cgroup) == DAEMON_CGROUP_BYTES - 1 || text_starts_with(leaf, "user@"))
		return VICTIM_PROCESS;

	for (size_t i = 0; i < ARRAY_SIZE(never_whole); i++) {
		if (!fnmatch(never_whole[i], cgroup, 0))
			return VICTIM_PROCESS;
	}
	return unit_slurm_job(cgroup) ? VICTIM_SLURM_JOB : VICTIM_SERVICE;
}

int unit_find_runner(int proc_fd, pid_t reaper, struct process *runner)
{
	*runner = (struct process){ .parent = reaper };
	for (int generation = 0; generation <= RUNNER_MAX_GENERATIONS; generation++) {
		AUTO_CLOSE int fd = process_open(proc_fd, runner->parent);
		struct stat folder;

		if (fd < 0 || fstat(fd, &folder) || process_read(fd, runner))
			break;
		if (generation && registry_has_runner(runner, folder.st_uid))
			return 0;
	}
	return -ESRCH;
}
