#include "view/publisher.h"

#include <argz.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/worker.h"
#include "view/metrics.h"

/* Any user may ask the daemon, and must not be able to keep it busy. */
#define VIEWERS_PER_SECOND 50

struct publisher {
	struct work work;
	struct snapshot_totals posted; /* the writer's, while it has work */
	bool ended, failing;

	struct publisher_config config;
	sd_event_source *listener;
	struct worker *writer;
	uint64_t opened_ns, due_ns;
	char command[sizeof(((struct snapshot_totals *)NULL)->command)];
	struct snapshot snapshot; /* here, so that a viewer causes no allocation */
};

static void publisher_fill(struct publisher *publisher, bool with_jobs)
{
	struct snapshot *snapshot = &publisher->snapshot;

	memset(snapshot, 0, snapshot_size(0));
	snapshot->totals.version = SNAPSHOT_VERSION;
	snapshot->totals.uptime_ns = clock_now_ns() - publisher->opened_ns;
	memcpy(snapshot->totals.command, publisher->command, sizeof(publisher->command));
	publisher->config.fill(publisher->config.context, snapshot, with_jobs);
}

/* Nor is another user shown the command line, which hidepid may be there to hide. */
static void publisher_withhold(struct snapshot *snapshot, uid_t viewer)
{
	uint64_t kept = 0;

	if (!viewer || viewer == geteuid())
		return;

	SNAPSHOT_SAY(snapshot->totals.command, "%s", program_invocation_short_name);
	for (uint64_t i = 0; i < snapshot->count; i++) {
		if (snapshot->jobs[i].uid == viewer)
			snapshot->jobs[kept++] = snapshot->jobs[i];
	}
	snapshot->count = kept;
}

static int publisher_on_viewer(UNUSED sd_event_source *source, int listen_fd,
			       UNUSED uint32_t events, void *context)
{
	AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct publisher *publisher = context;
	struct snapshot *snapshot = &publisher->snapshot;
	struct ucred viewer;
	socklen_t size = sizeof(viewer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &viewer, &size))
		return 0;

	publisher_fill(publisher, true);
	publisher_withhold(snapshot, viewer.uid);
	send(fd, snapshot, snapshot_size(snapshot->count), MSG_NOSIGNAL);
	return 0;
}

static void publisher_write_metrics(struct work *work)
{
	struct publisher *publisher = (struct publisher *)work;
	const char *path = publisher->config.metrics_path;
	int err = metrics_write(path, &publisher->posted, publisher->ended);

	if (err && !publisher->failing)
		log_error("--metrics: cannot write %s: %s", path, strerror(-err));
	publisher->failing = err;
}

void publisher_tick(struct publisher *publisher)
{
	if (!publisher->writer || clock_now_ns() < publisher->due_ns ||
	    worker_backlog(publisher->writer))
		return;

	publisher->due_ns = clock_now_ns() + publisher->config.metrics_ns;
	publisher_fill(publisher, false);
	publisher->posted = publisher->snapshot.totals;
	worker_post(publisher->writer, &publisher->work);
}

static void publisher_read_command(struct publisher *publisher)
{
	AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char words[sizeof(publisher->command)] = "";
	ssize_t size = fd < 0 ? 0 : read(fd, words, sizeof(words) - 1);
	size_t skipped = strlen(words);

	argz_stringify(words, (size_t)MAX(size, 0), ' ');
	SNAPSHOT_SAY(publisher->command, "%s%s", program_invocation_short_name, words + skipped);
}

static int publisher_listen(struct publisher *publisher, sd_event *loop)
{
	int err = sd_event_add_io(loop, &publisher->listener, publisher->config.listen_fd, EPOLLIN,
				  publisher_on_viewer, publisher);

	return err   ?:
		       sd_event_source_set_ratelimit(publisher->listener, SECOND_NS / US_NS,
						     VIEWERS_PER_SECOND);
}

int publisher_open(const struct publisher_config *config, sd_event *loop,
		   struct publisher **publisher)
{
	AUTO_FREE struct publisher *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return -ENOMEM;

	new->work.run = publisher_write_metrics;
	new->config = *config;
	new->opened_ns = clock_now_ns();
	publisher_read_command(new);

	err = config->listen_fd < 0 ? 0 : publisher_listen(new, loop);
	if (!err && config->metrics_path)
		err = worker_start(&new->writer);
	if (err)
		sd_event_source_disable_unref(new->listener);
	else
		*publisher = TAKE(new);
	return err;
}

void publisher_close(struct publisher *publisher)
{
	if (!publisher)
		return;

	sd_event_source_disable_unref(publisher->listener);
	if (publisher->writer) {
		worker_finish(publisher->writer);
		publisher_fill(publisher, false);
		publisher->posted = publisher->snapshot.totals;
		publisher->ended = true;
		publisher_write_metrics(&publisher->work);
	}
	free(publisher);
}
