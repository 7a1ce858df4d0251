#include "daemon/sensor/runners.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/eviction.h"
#include "status/registry.h"
#include "step_environment.h"

/* With exec the runner is the reaper's parent, and with run its grandparent. */
#define RUNNER_MAX_GENERATIONS 2

/*
 * A user's runner registers in /tmp, which the daemon's unit hides. So a process also counts if it
 * blocks the daemon's signal, as a runner does to read it, and is no keeper. The signal cannot harm
 * it then.
 */
static bool runners_awaits_eviction(int process_fd)
{
	static const char key[] = "\nSigBlk:";
	const char *blocked;
	char text[4 * KIB];

	file_read(process_fd, "status", text, sizeof(text));
	blocked = strstr(text, key);
	return blocked && !text_starts_with(text, "Name:\thw-") &&
	       strtoull(blocked + strlen(key), NULL, 16) >> (EVICTION_SIGNAL - 1) & 1;
}

static bool runners_has_name(int proc_fd, pid_t pid, const char *line)
{
	char file[32], name[32];

	snprintf(file, sizeof(file), "%d/comm", pid);
	return !file_read(proc_fd, file, name, sizeof(name)) && !strcmp(name, line);
}

/* A step's client stands somewhere below the reaper of its build tool. */
static pid_t runners_climb_to_reaper(int proc_fd, pid_t pid)
{
	struct process process;

	if (!runners_has_name(proc_fd, pid, STEP_CLIENT_NAME "\n"))
		return pid;

	while (pid && !runners_has_name(proc_fd, pid, "hw-reaper\n"))
		pid = process_read_pid(proc_fd, pid, &process) ? 0 : process.parent;
	return pid;
}

int runners_find(int proc_fd, pid_t reaper, struct process *runner)
{
	uid_t reaper_uid = 0;

	*runner = (struct process){ .parent = runners_climb_to_reaper(proc_fd, reaper) };
	for (int generation = 0; generation <= RUNNER_MAX_GENERATIONS; generation++) {
		AUTO_CLOSE int fd = process_open(proc_fd, runner->parent);
		struct stat folder;

		if (fd < 0 || fstat(fd, &folder) || process_read(fd, runner))
			break;
		if (!generation)
			reaper_uid = folder.st_uid;
		else if (registry_has_runner(runner, folder.st_uid) ||
			 (folder.st_uid == reaper_uid && runners_awaits_eviction(fd)))
			return 0;
	}
	return -ESRCH;
}
