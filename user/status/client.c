#include "status/client.h"

#include <poll.h>
#include <pwd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static int survey_add(void *context, const struct registry_peer *peer)
{
	struct survey *survey = context;
	struct answer *answers = array_make_room(survey->answers, survey->count, sizeof(*answers));

	if (!answers) {
		close(peer->fd);
		return -ENOMEM;
	}

	survey->answers = answers;
	answers[survey->count++] = (struct answer){ .peer = *peer };
	return 0;
}

static int survey_receive(int fd, uint64_t deadline_ns, struct snapshot *snapshot)
{
	size_t size = 0;
	ssize_t count = 1;

	while (count > 0 && size < sizeof(*snapshot)) {
		int wait_ms = (int)(less(deadline_ns, clock_now_ns()) / MS_NS);

		if (TEMP_FAILURE_RETRY(
			    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms)) <= 0)
			return -EAGAIN;

		count = read(fd, (char *)snapshot + size, sizeof(*snapshot) - size);
		size += (size_t)MAX(count, 0);
	}
	return size ? snapshot_accept(snapshot, size) : -ECONNRESET;
}

static const char *survey_explain(int err)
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

static void survey_hear(struct answer *answer, uint64_t deadline_ns)
{
	AUTO_FREE struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	int err = snapshot ? MIN(answer->peer.fd, 0) : -ENOMEM;

	err = err ?: survey_receive(answer->peer.fd, deadline_ns, snapshot);
	fd_close(&answer->peer.fd);
	if (err) {
		answer->problem = survey_explain(err);
		return;
	}

	snapshot->totals.is_daemon = answer->peer.role == REGISTRY_DAEMON;
	answer->snapshot = TAKE(snapshot);
}

static int survey_compare(const void *a, const void *b)
{
	const struct answer *first = a, *second = b;

	return (int)second->peer.role - (int)first->peer.role ?: first->peer.pid - second->peer.pid;
}

int survey_take(uint64_t patience_ns, struct survey *survey)
{
	uint64_t deadline_ns = clock_now_ns() + patience_ns;
	int err;

	/* All are asked before any is waited for, which takes a descriptor each. */
	file_raise_limit();

	*survey = (struct survey){ 0 };
	err = registry_for_each(survey_add, survey);
	for (size_t i = 0; i < survey->count; i++)
		survey_hear(&survey->answers[i], deadline_ns);
	if (survey->count)
		qsort(survey->answers, survey->count, sizeof(*survey->answers), survey_compare);
	return err;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->answers[i].snapshot);
	free(survey->answers);
	*survey = (struct survey){ 0 };
}

char *survey_user(const struct answer *answer)
{
	const struct passwd *entry = getpwuid(answer->peer.uid);

	return entry ? strdup(entry->pw_name) : text_format("%u", answer->peer.uid);
}
