#include "daemon/sensor/runners.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "host/eviction.h"
#include "status/registry.h"

/* A step's client may lie deep below its build tool. */
#define ANCESTORS_MAX 64

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

static uint64_t runners_read_blocked(int process_fd)
{
	static const char key[] = "\nSigBlk:";
	char text[4 * KIB] = "";
	const char *line;

	file_read(process_fd, "status", text, sizeof(text));
	line = strstr(text, key);
	return line ? strtoull(line + strlen(key), NULL, 16) : 0;
}

/*
 * The runner is the parent of its keeper or reaper, which block every signal, even SIGSEGV. It is
 * known by its status socket. A user's socket is in /tmp, which the daemon's unit hides, so a
 * process of the same user also counts if it blocks the eviction signal. That signal cannot harm it
 * then.
 */
int runners_find(int proc_fd, pid_t reaper, struct process *runner)
{
	bool child_blocks_all = false;
	uid_t child_uid = 0;

	*runner = (struct process){ .parent = reaper };
	for (int generation = 0; generation < ANCESTORS_MAX; generation++) {
		AUTO_CLOSE int fd = process_open(proc_fd, runner->parent);
		struct stat folder;
		uint64_t blocked;

		if (fd < 0 || fstat(fd, &folder) || process_read(fd, runner))
			break;

		blocked = runners_read_blocked(fd);
		if (child_blocks_all && !(blocked & SIGNAL_BIT(SIGSEGV)) &&
		    (registry_has_runner(runner, folder.st_uid) ||
		     (folder.st_uid == child_uid && blocked & SIGNAL_BIT(EVICTION_SIGNAL))))
			return 0;

		child_blocks_all = blocked & SIGNAL_BIT(SIGSEGV);
		child_uid = folder.st_uid;
	}
	return -ESRCH;
}
