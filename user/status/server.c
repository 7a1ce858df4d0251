#include "status/server.h"

#include <argz.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/worker.h"
#include "status/metrics.h"

/* Any user may ask the daemon, and must not be able to keep it busy. */
#define VIEWERS_PER_SECOND 20

/* Each of these two belongs to its thread while that has work. */
struct reply {
	struct work work;
	const struct publisher_config *config;
	int fd;
	uid_t viewer;
	struct snapshot snapshot; /* here, so that a viewer causes no allocation */
};

struct metrics {
	struct work work;
	const char *path;
	struct snapshot_totals totals;
	bool ended, failing;
};

struct publisher {
	struct publisher_config config;
	sd_event_source *listener, *replied;
	struct worker *lister, *writer;
	uint64_t opened_ns, due_ns;
	struct snapshot_totals blank;
	struct metrics metrics;
	struct reply reply;
};

static void publisher_describe(const struct publisher *publisher, struct snapshot_totals *totals)
{
	*totals = publisher->blank;
	totals->uptime_ns = clock_now_ns() - publisher->opened_ns;
	publisher->config.describe(publisher->config.context, totals);
}

static void publisher_reply(struct work *work)
{
	struct reply *reply = (struct reply *)work;
	struct snapshot *snapshot = &reply->snapshot;

	/* hidepid may be there to keep the command line from other users. */
	if (reply->viewer && reply->viewer != geteuid())
		SNAPSHOT_SAY(snapshot->totals.command, "%s", program_invocation_short_name);

	snapshot->count = 0;
	reply->config->list(reply->config->context, snapshot, reply->viewer);
	send(reply->fd, snapshot, snapshot_size(snapshot->count), MSG_NOSIGNAL);
	close(reply->fd);
}

static int publisher_on_viewer(sd_event_source *listener, int listen_fd, UNUSED uint32_t events,
			       void *context)
{
	AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct publisher *publisher = context;
	struct reply *reply = &publisher->reply;
	struct ucred viewer;
	socklen_t size = sizeof(viewer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &viewer, &size))
		return 0;

	reply->fd = fd_take(&fd);
	reply->viewer = viewer.uid;
	publisher_describe(publisher, &reply->snapshot.totals);
	if (!publisher->lister) {
		publisher_reply(&reply->work);
		return 0;
	}

	worker_post(publisher->lister, &reply->work);
	return sd_event_source_set_enabled(listener, SD_EVENT_OFF);
}

static int publisher_on_replied(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
				void *context)
{
	const struct publisher *publisher = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	return sd_event_source_set_enabled(publisher->listener, SD_EVENT_ON);
}

static void publisher_write_metrics(struct work *work)
{
	struct metrics *metrics = (struct metrics *)work;
	int err = metrics_write(metrics->path, &metrics->totals, metrics->ended);

	if (err && !metrics->failing)
		log_error("--metrics: cannot write %s: %s", metrics->path, strerror(-err));
	metrics->failing = err;
}

void publisher_tick(struct publisher *publisher)
{
	if (!publisher->writer || clock_now_ns() < publisher->due_ns ||
	    worker_backlog(publisher->writer))
		return;

	publisher->due_ns = clock_now_ns() + publisher->config.metrics_ns;
	publisher_describe(publisher, &publisher->metrics.totals);
	worker_post(publisher->writer, &publisher->metrics.work);
}

static void publisher_read_command(struct snapshot_totals *totals)
{
	AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char words[sizeof(totals->command)] = "";
	ssize_t size = fd < 0 ? 0 : read(fd, words, sizeof(words) - 1);
	size_t skipped = strlen(words);

	argz_stringify(words, (size_t)MAX(size, 0), ' ');
	SNAPSHOT_SAY(totals->command, "%s%s", program_invocation_short_name, words + skipped);
}

static int publisher_listen(struct publisher *publisher, sd_event *loop)
{
	int err = sd_event_add_io(loop, &publisher->listener, publisher->config.listen_fd, EPOLLIN,
				  publisher_on_viewer, publisher);

	err = err   ?:
		      sd_event_source_set_ratelimit(publisher->listener, SECOND_NS / US_NS,
						    VIEWERS_PER_SECOND);
	if (err || !publisher->config.list_is_slow)
		return err;

	err = worker_start(&publisher->lister);
	return err   ?:
		       sd_event_add_io(loop, &publisher->replied, worker_idle_fd(publisher->lister),
				       EPOLLIN, publisher_on_replied, publisher);
}

int publisher_open(const struct publisher_config *config, sd_event *loop,
		   struct publisher **publisher)
{
	struct publisher *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return -ENOMEM;

	new->config = *config;
	new->opened_ns = clock_now_ns();
	new->blank.version = SNAPSHOT_VERSION;
	publisher_read_command(&new->blank);
	new->reply.work.run = publisher_reply;
	new->reply.config = &new->config;
	new->metrics.work.run = publisher_write_metrics;
	new->metrics.path = config->metrics_path;

	err = config->listen_fd < 0 ? 0 : publisher_listen(new, loop);
	if (!err && config->metrics_path)
		err = worker_start(&new->writer);
	if (err)
		publisher_close(new);
	else
		*publisher = new;
	return err;
}

void publisher_close(struct publisher *publisher)
{
	if (!publisher)
		return;

	sd_event_source_disable_unref(publisher->listener);
	sd_event_source_disable_unref(publisher->replied);
	worker_finish(publisher->lister);
	if (publisher->writer) {
		worker_finish(publisher->writer);
		publisher_describe(publisher, &publisher->metrics.totals);
		publisher->metrics.ended = true;
		publisher_write_metrics(&publisher->metrics.work);
	}
	free(publisher);
}
