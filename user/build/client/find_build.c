#include "build/client/find_build.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "host/process.h"
#include "step_environment.h"

static pid_t find_build_pid_in(const char *name)
{
	return text_starts_with(name, SUBMIT_SOCKET_PREFIX) ?
		       (pid_t)strtol(name + strlen(SUBMIT_SOCKET_PREFIX), NULL, 10) :
		       0;
}

int find_build_connect(const char *name)
{
	AUTO_CLOSE int fd = submit_socket_connect(name);
	struct ucred peer;
	int err = fd < 0 ? fd : submit_socket_peer(fd, &peer);

	if (err)
		return err;

	/* Seen from inside another pid namespace, the build's pid is 0. */
	return !peer.pid || peer.pid == find_build_pid_in(name) ? fd_take(&fd) : -ECONNREFUSED;
}

static int find_build_by_pid(int proc_fd, pid_t build, char name[SUBMIT_SOCKET_NAME_BYTES])
{
	AUTO_FCLOSE FILE *sockets = file_open_stream(proc_fd, "net/unix");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (sockets && getline(&line, &size, sockets) > 0) {
		const char *at = strstr(line, " @" SUBMIT_SOCKET_PREFIX);
		AUTO_CLOSE int fd = -1;

		if (!at || find_build_pid_in(at + 2) != build)
			continue;

		snprintf(name, SUBMIT_SOCKET_NAME_BYTES, "%.*s", (int)strcspn(at + 2, "\n"),
			 at + 2);
		fd = find_build_connect(name);
		if (fd >= 0)
			return 0;
	}
	return -ENOENT;
}

/* For build tools that clear the environment. */
static int find_build_among_ancestors(int proc_fd, char name[SUBMIT_SOCKET_NAME_BYTES])
{
	struct process ancestor;

	for (pid_t pid = getppid(); pid && !process_read_pid(proc_fd, pid, &ancestor);
	     pid = ancestor.parent) {
		if (!find_build_by_pid(proc_fd, pid, name))
			return 0;
	}
	return -ENOENT;
}

int find_build(pid_t build, char name[SUBMIT_SOCKET_NAME_BYTES])
{
	const char *known = getenv(STEP_BUILD_VARIABLE);
	AUTO_CLOSE int proc_fd = -1;

	if (known && !build) {
		snprintf(name, SUBMIT_SOCKET_NAME_BYTES, "%s", known);
		return 0;
	}

	proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	return build ? find_build_by_pid(proc_fd, build, name) :
		       find_build_among_ancestors(proc_fd, name);
}
