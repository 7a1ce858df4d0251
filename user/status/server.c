#include "status/server.h"

#include <argz.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/rate_limit.h"
#include "base/worker.h"
#include "status/metrics.h"

#define VIEWERS_PER_SECOND 20

/*
 * Any user may query the daemon. So there the limit is for each user, and connections past it are
 * closed in batches, fast enough for other users to get their turn.
 */
#define SHARED_WINDOW_US 50000
#define SHARED_BATCHES_PER_WINDOW 10
#define SHARED_BATCH 128
#define QUOTA_USERS 256

struct quota {
	uid_t uid;
	unsigned int used;
};

/* Each of the next two structs belongs to its worker thread while that thread is busy. */
struct reply {
	struct work work;
	const struct status_server_config *config;
	int fd;
	uid_t viewer;
	struct snapshot snapshot; /* embedded, so that a query allocates nothing */
};

struct metrics {
	struct work work;
	const char *path;
	struct snapshot_totals totals;
	bool ended, failing;
};

struct status_server {
	struct status_server_config config;
	sd_event_source *listener, *replied;
	struct worker *lister, *writer;
	uint64_t opened_ns, due_ns;
	uint64_t quota_second;
	size_t quota_count;
	struct quota quotas[QUOTA_USERS];
	struct snapshot_totals blank;
	struct metrics metrics;
	struct reply reply;
};

static void status_server_describe(const struct status_server *status_server,
				   struct snapshot_totals *totals)
{
	*totals = status_server->blank;
	totals->uptime_ns = clock_now_ns() - status_server->opened_ns;
	status_server->config.describe(status_server->config.context, totals);
}

static void status_server_reply(struct work *work)
{
	struct reply *reply = (struct reply *)work;
	struct snapshot *snapshot = &reply->snapshot;

	/* Hide the command line from other users, because /proc may hide it too (hidepid). */
	if (reply->viewer && reply->viewer != geteuid())
		SNAPSHOT_SAY(snapshot->totals.command, "%s", program_invocation_short_name);

	snapshot->count = 0;
	reply->config->list(reply->config->context, snapshot, reply->viewer);
	send(reply->fd, snapshot, snapshot_size(snapshot->count), MSG_NOSIGNAL);
	close(reply->fd);
}

static bool status_server_take_quota(struct status_server *status_server, uid_t uid)
{
	uint64_t second = clock_now_ns() / SECOND_NS;
	size_t i = 0;

	if (second != status_server->quota_second)
		status_server->quota_count = 0;
	status_server->quota_second = second;

	while (i < status_server->quota_count && status_server->quotas[i].uid != uid)
		i++;
	if (i == QUOTA_USERS)
		return false;
	if (i == status_server->quota_count)
		status_server->quotas[status_server->quota_count++] = (struct quota){ .uid = uid };

	return status_server->quotas[i].used++ < VIEWERS_PER_SECOND;
}

/* Returns the connection of a viewer that is within its quota, or -1. */
static int status_server_accept(struct status_server *status_server, int listen_fd, uid_t *uid)
{
	for (int i = 0; i < SHARED_BATCH; i++) {
		AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct ucred viewer;
		socklen_t size = sizeof(viewer);

		if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &viewer, &size))
			break;

		*uid = viewer.uid;
		if (!status_server->config.is_shared || !viewer.uid ||
		    status_server_take_quota(status_server, viewer.uid))
			return fd_take(&fd);
	}
	return -1;
}

static int status_server_on_viewer(sd_event_source *listener, int listen_fd, UNUSED uint32_t events,
				   void *context)
{
	struct status_server *status_server = context;
	struct reply *reply = &status_server->reply;

	reply->fd = status_server_accept(status_server, listen_fd, &reply->viewer);
	if (reply->fd < 0)
		return 0;

	status_server_describe(status_server, &reply->snapshot.totals);
	if (!status_server->lister) {
		status_server_reply(&reply->work);
		return 0;
	}

	worker_post(status_server->lister, &reply->work);
	return sd_event_source_set_enabled(listener, SD_EVENT_OFF);
}

static int status_server_on_replied(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
				    void *context)
{
	const struct status_server *status_server = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	return sd_event_source_set_enabled(status_server->listener, SD_EVENT_ON);
}

static void status_server_write_metrics(struct work *work)
{
	struct metrics *metrics = (struct metrics *)work;
	int err = metrics_write(metrics->path, &metrics->totals, metrics->ended);

	if (err && !metrics->failing)
		log_error("--metrics: cannot write %s: %s", metrics->path, strerror(-err));
	metrics->failing = err;
}

void status_server_tick(struct status_server *status_server)
{
	if (!status_server->writer || clock_now_ns() < status_server->due_ns ||
	    worker_backlog(status_server->writer))
		return;

	status_server->due_ns = clock_now_ns() + status_server->config.metrics_ns;
	status_server_describe(status_server, &status_server->metrics.totals);
	worker_post(status_server->writer, &status_server->metrics.work);
}

static void status_server_read_command(struct snapshot_totals *totals)
{
	AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char words[sizeof(totals->command)] = "";
	ssize_t size = fd < 0 ? 0 : read(fd, words, sizeof(words) - 1);
	size_t skipped = strlen(words);

	argz_stringify(words, (size_t)MAX(size, 0), ' ');
	SNAPSHOT_SAY(totals->command, "%s%s", program_invocation_short_name, words + skipped);
}

static int status_server_listen(struct status_server *status_server, sd_event *loop)
{
	bool is_shared = status_server->config.is_shared;
	const struct rate_limit limit = {
		.window_ns = is_shared ? SHARED_WINDOW_US * US_NS : SECOND_NS,
		.burst = is_shared ? SHARED_BATCHES_PER_WINDOW : VIEWERS_PER_SECOND,
		.handler = status_server_on_viewer,
		.context = status_server
	};
	int err = rate_limit_add_io(loop, &status_server->listener, status_server->config.listen_fd,
				    EPOLLIN, &limit);

	if (err || !status_server->config.list_is_slow)
		return err;

	err = worker_start(&status_server->lister);
	return err   ?:
		       sd_event_add_io(loop, &status_server->replied,
				       worker_idle_fd(status_server->lister), EPOLLIN,
				       status_server_on_replied, status_server);
}

int status_server_open(const struct status_server_config *config, sd_event *loop,
		       struct status_server **status_server)
{
	struct status_server *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return -ENOMEM;

	new->config = *config;
	new->opened_ns = clock_now_ns();
	new->blank.version = SNAPSHOT_VERSION;
	status_server_read_command(&new->blank);
	new->reply.work.run = status_server_reply;
	new->reply.config = &new->config;
	new->metrics.work.run = status_server_write_metrics;
	new->metrics.path = config->metrics_path;

	err = config->listen_fd < 0 ? 0 : status_server_listen(new, loop);
	if (!err && config->metrics_path)
		err = worker_start(&new->writer);
	if (err)
		status_server_close(new);
	else
		*status_server = new;
	return err;
}

void status_server_close(struct status_server *status_server)
{
	if (!status_server)
		return;

	sd_event_source_disable_unref(status_server->listener);
	sd_event_source_disable_unref(status_server->replied);
	worker_finish(status_server->lister);
	if (status_server->writer) {
		worker_finish(status_server->writer);
		status_server_describe(status_server, &status_server->metrics.totals);
		status_server->metrics.ended = true;
		status_server_write_metrics(&status_server->metrics.work);
	}
	free(status_server);
}
