#include "engine/sensor/walk.h"

#include <sys/eventfd.h>

#include "base/clock.h"

/* Several, so that one job whose lock is held does not keep the others from being measured. */
#define WALKER_THREADS 4

struct walkers {
	struct worker *workers[WALKER_THREADS];
	int finished_fd;
	sd_event_source *finished;
	void (*on_finished)(void *context);
	void *context;
};

static int walkers_on_finished(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
			       void *context)
{
	const struct walkers *walkers = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	walkers->on_finished(walkers->context);
	return 0;
}

int walkers_open(sd_event *loop, void (*on_finished)(void *context), void *context,
		 struct walkers **walkers)
{
	struct walkers *new = malloc(sizeof(*new));

	*walkers = new;
	if (!new)
		return -ENOMEM;

	*new = (struct walkers){ .finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .on_finished = on_finished,
				 .context = context };
	if (new->finished_fd < 0)
		return last_error();

	return sd_event_add_io(loop, &new->finished, new->finished_fd, EPOLLIN, walkers_on_finished,
			       new);
}

void walkers_close(struct walkers *walkers)
{
	if (!walkers)
		return;

	sd_event_source_disable_unref(walkers->finished);

	/*
	 * A thread that is still walking uses this struct, so then both are left to the process's
	 * exit.
	 */
	for (size_t i = 0; i < WALKER_THREADS; i++) {
		if (walkers->workers[i] && worker_backlog(walkers->workers[i]))
			return;
	}

	for (size_t i = 0; i < WALKER_THREADS; i++)
		worker_finish(walkers->workers[i]);
	fd_close(&walkers->finished_fd);
	free(walkers);
}

void walk_release(struct walk *walk)
{
	if (!walk || --walk->references)
		return;

	tmpfs_files_free(&walk->mapped);
	free(walk);
}

static void walk_run(struct work *work)
{
	struct walk *walk = (struct walk *)work;
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	/* With one reference left, the attempt has ended while the walk was queued. */
	if (walk->references > 1 && walk->lists_mapped)
		tmpfs_files_list_mapped(&walk->mapped, walk->proc_fd, walk->root);
	else if (walk->references > 1)
		walk->err = usage_walk(walk->proc_fd, walk->root, &walk->options, &walk->usage);
	walk->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	walk->finished_ns = clock_now_ns();
	walk->finished = true;
	eventfd_write(walk->walkers->finished_fd, 1);
	walk_release(walk);
}

static struct worker *walkers_least_busy(struct walkers *walkers)
{
	struct worker *best = NULL;

	for (size_t i = 0; i < WALKER_THREADS && (!best || worker_backlog(best)); i++) {
		if (!walkers->workers[i] && worker_start(&walkers->workers[i]))
			break;
		if (!best || worker_backlog(walkers->workers[i]) < worker_backlog(best))
			best = walkers->workers[i];
	}
	return best;
}

struct walk *walk_start(struct walkers *walkers, const struct walk *request)
{
	struct worker *worker = walkers_least_busy(walkers);
	struct walk *walk = worker ? malloc(sizeof(*walk)) : NULL;

	if (!walk)
		return NULL;

	*walk = *request;
	walk->work.run = walk_run;
	walk->walkers = walkers;
	walk->references = 2;
	worker_post(worker, &walk->work);
	return walk;
}
