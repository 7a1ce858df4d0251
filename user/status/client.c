#include "status/client.h"

#include <poll.h>
#include <pwd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static int status_client_add(void *context, const struct registry_peer *peer)
{
	struct status_replies *replies = context;
	struct status_reply *all = array_make_room(replies->all, replies->count, sizeof(*all));

	if (!all) {
		close(peer->fd);
		return -ENOMEM;
	}

	replies->all = all;
	all[replies->count++] = (struct status_reply){ .peer = *peer };
	return 0;
}

static int status_client_receive(int fd, uint64_t deadline_ns, struct snapshot *snapshot)
{
	size_t size = 0;
	ssize_t count = 1;

	while (count > 0 && size < sizeof(*snapshot)) {
		int wait_ms = (int)(saturating_sub(deadline_ns, clock_now_ns()) / MS_NS);

		if (TEMP_FAILURE_RETRY(
			    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms)) <= 0)
			return -EAGAIN;

		count = read(fd, (char *)snapshot + size, sizeof(*snapshot) - size);
		size += (size_t)MAX(count, 0);
	}
	return size ? snapshot_accept(snapshot, size) : -ECONNRESET;
}

static const char *status_client_explain(int err)
{
	switch (err) {
	case -EAGAIN:
		return "it does not answer: it is suspended, or busy";
	case -ECONNRESET:
		return "it is exiting, or you have asked it too often";
	case -EPROTO:
		return "it is another version of highwater";
	default:
		return "its reply cannot be read";
	}
}

static void status_client_read_reply(struct status_reply *reply, uint64_t deadline_ns)
{
	AUTO_FREE struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	int err = snapshot ? MIN(reply->peer.fd, 0) : -ENOMEM;

	err = err ?: status_client_receive(reply->peer.fd, deadline_ns, snapshot);
	fd_close(&reply->peer.fd);
	if (err) {
		reply->problem = status_client_explain(err);
		return;
	}

	snapshot->totals.is_daemon = reply->peer.role == REGISTRY_DAEMON;
	reply->snapshot = TAKE(snapshot);
}

static int status_client_compare(const void *a, const void *b)
{
	const struct status_reply *first = a, *second = b;

	return (int)second->peer.role - (int)first->peer.role ?: first->peer.pid - second->peer.pid;
}

static int status_client_compare_runs(const void *a, const void *b)
{
	const struct board_entry *first = &((const struct board_run *)a)->entry;
	const struct board_entry *second = &((const struct board_run *)b)->entry;

	if (first->room_id != second->room_id)
		return first->room_id < second->room_id ? -1 : 1;

	return (first->pid > second->pid) - (first->pid < second->pid);
}

static void status_client_read_board(struct status_replies *replies)
{
	struct board *board = board_open();
	const struct board_run *runs = NULL;
	size_t count = board_read(board, &runs);

	replies->runs = count ? calloc(count, sizeof(*runs)) : NULL;
	if (replies->runs) {
		replies->run_count = count;
		memcpy(replies->runs, runs, count * sizeof(*runs));
		qsort(replies->runs, count, sizeof(*runs), status_client_compare_runs);
	}
	board_close(board);
}

int status_client_query(uint64_t timeout_ns, struct status_replies *replies)
{
	uint64_t deadline_ns = clock_now_ns() + timeout_ns;
	int err;

	/* We connect to all peers before waiting for any, which needs a descriptor for each. */
	file_raise_limit();

	*replies = (struct status_replies){ 0 };
	err = registry_for_each(status_client_add, replies);
	for (size_t i = 0; i < replies->count; i++)
		status_client_read_reply(&replies->all[i], deadline_ns);
	if (replies->count)
		qsort(replies->all, replies->count, sizeof(*replies->all), status_client_compare);
	status_client_read_board(replies);
	return err;
}

void status_replies_free(struct status_replies *replies)
{
	for (size_t i = 0; i < replies->count; i++)
		free(replies->all[i].snapshot);
	free(replies->all);
	free(replies->runs);
	*replies = (struct status_replies){ 0 };
}

char *status_client_user(uid_t uid)
{
	const struct passwd *entry = getpwuid(uid);

	return entry ? strdup(entry->pw_name) : text_format("%u", uid);
}
