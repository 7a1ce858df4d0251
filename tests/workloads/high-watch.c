/*
 * high-watch CGROUP: the daemon's best competitor without BPF. It sleeps on memory.events, and at
 * each `high` event kills the child cgroup that is charged the most.
 */
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long read_after(int fd, const char *key)
{
	char text[256] = "";

	return pread(fd, text, sizeof(text) - 1, 0) > 0 ?
		       strtol(strstr(text, key) + strlen(key), NULL, 10) :
		       0;
}

static void kill_largest(void)
{
	char *largest = NULL, path[256];
	long most = -1;
	glob_t files;
	int fd;

	if (glob("*/memory.current", 0, NULL, &files))
		return;

	for (size_t i = 0; i < files.gl_pathc; i++) {
		long bytes;

		fd = open(files.gl_pathv[i], O_RDONLY);
		bytes = read_after(fd, "");
		close(fd);
		if (bytes > most) {
			most = bytes;
			largest = files.gl_pathv[i];
		}
	}

	snprintf(path, sizeof(path), "%s/cgroup.kill", dirname(largest));
	fd = open(path, O_WRONLY);
	if (write(fd, "1", 1) == 1)
		fprintf(stderr, "stopped %s\n", path);
	close(fd);
	globfree(&files);
}

int main(int argc, char **argv)
{
	struct pollfd events = { .fd = argc == 2 && !chdir(argv[1]) ?
					       open("memory.events", O_RDONLY) :
					       -1,
				 .events = POLLPRI };
	long seen = read_after(events.fd, "high ");

	if (events.fd < 0)
		return 2;

	fputs("guarding\n", stderr);
	while (poll(&events, 1, -1) > 0) {
		if (read_after(events.fd, "high ") == seen)
			continue;

		kill_largest();

		/* Give the victim time to exit. */
		sleep(1);
		seen = read_after(events.fd, "high ");
	}
	return 1;
}
