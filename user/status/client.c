#include "status/client.h"

#include <poll.h>
#include <pwd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static int status_client_add(void *context, const struct registry_peer *peer)
{
	struct status_replies *replies = context;
	struct status_reply *answers =
		array_make_room(replies->answers, replies->count, sizeof(*answers));

	if (!answers) {
		close(peer->fd);
		return -ENOMEM;
	}

	replies->answers = answers;
	answers[replies->count++] = (struct status_reply){ .peer = *peer };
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
		return "it is ending";
	case -EPROTO:
		return "it is another version of highwater";
	default:
		return "its answer cannot be read";
	}
}

static void status_client_read_reply(struct status_reply *answer, uint64_t deadline_ns)
{
	AUTO_FREE struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	int err = snapshot ? MIN(answer->peer.fd, 0) : -ENOMEM;

	err = err ?: status_client_receive(answer->peer.fd, deadline_ns, snapshot);
	fd_close(&answer->peer.fd);
	if (err) {
		answer->problem = status_client_explain(err);
		return;
	}

	snapshot->totals.is_daemon = answer->peer.role == REGISTRY_DAEMON;
	answer->snapshot = TAKE(snapshot);
}

static int status_client_compare(const void *a, const void *b)
{
	const struct status_reply *first = a, *second = b;

	return (int)second->peer.role - (int)first->peer.role ?: first->peer.pid - second->peer.pid;
}

int status_client_query(uint64_t patience_ns, struct status_replies *replies)
{
	uint64_t deadline_ns = clock_now_ns() + patience_ns;
	int err;

	/* All are asked before any is waited for, which takes a descriptor each. */
	file_raise_limit();

	*replies = (struct status_replies){ 0 };
	err = registry_for_each(status_client_add, replies);
	for (size_t i = 0; i < replies->count; i++)
		status_client_read_reply(&replies->answers[i], deadline_ns);
	if (replies->count)
		qsort(replies->answers, replies->count, sizeof(*replies->answers),
		      status_client_compare);
	return err;
}

void status_replies_free(struct status_replies *replies)
{
	for (size_t i = 0; i < replies->count; i++)
		free(replies->answers[i].snapshot);
	free(replies->answers);
	*replies = (struct status_replies){ 0 };
}

char *status_client_user(const struct status_reply *answer)
{
	const struct passwd *entry = getpwuid(answer->peer.uid);

	return entry ? strdup(entry->pw_name) : text_format("%u", answer->peer.uid);
}
