/* Finds the runner that `highwater control` means, and talks to it. */
#include <poll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "engine/control.h"
#include "status/registry.h"

#define REPLY_TIMEOUT_MS 10000

struct search {
	pid_t wanted_pid;
	struct registry_peer found;
	unsigned int count;
	char pids[200];
};

static int control_visit(void *context, const struct registry_peer *peer)
{
	struct search *search = context;
	AUTO_CLOSE int fd = peer->fd;
	size_t length = strlen(search->pids);

	if (search->wanted_pid && peer->pid != search->wanted_pid)
		return 0;

	snprintf(search->pids + length, sizeof(search->pids) - length, " %d", peer->pid);
	if (!search->count++) {
		search->found = *peer;
		fd_take(&fd);
	}
	return 0;
}

int control_send(pid_t pid, const struct control_request *request, struct control_reply *reply)
{
	struct search search = { .wanted_pid = pid, .found.fd = -1 };
	int err = registry_for_each_control(control_visit, &search);
	AUTO_CLOSE int fd = search.found.fd;
	const char *whose = geteuid() ? " of yours" : "";

	if (err)
		return log_errno(err, "cannot read %s", registry_folder());
	if (!search.count && pid)
		return log_fail(-ESRCH, "no batch%s has the pid %d. See 'highwater status'", whose,
				pid);
	if (!search.count)
		return log_fail(-ESRCH, "no batch%s is running", whose);
	if (search.count > 1)
		return log_fail(-EINVAL, "%u batches are running. Give the pid of one:%s",
				search.count, search.pids);

	if (fd < 0 || send(fd, request, sizeof(*request), MSG_NOSIGNAL) < 0 ||
	    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, REPLY_TIMEOUT_MS) <= 0 ||
	    read(fd, reply, sizeof(*reply)) != sizeof(*reply))
		return log_fail(
			-EAGAIN,
			"the batch %d does not answer, so nothing was changed: it is suspended, or exiting",
			search.found.pid);

	reply->text[sizeof(reply->text) - 1] = '\0';
	return 0;
}
