#include "base/worker.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

struct worker {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t posted;
	struct work *first, **tail;
	size_t backlog;
	bool finishing;
	int idle_fd;
};

static void *worker_main(void *context)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (worker->first || !worker->finishing) {
		struct work *work = worker->first;

		if (!work) {
			pthread_cond_wait(&worker->posted, &worker->lock);
			continue;
		}

		worker->first = work->next;
		if (!worker->first)
			worker->tail = &worker->first;

		pthread_mutex_unlock(&worker->lock);
		work->run(work);
		pthread_mutex_lock(&worker->lock);

		if (!--worker->backlog)
			eventfd_write(worker->idle_fd, 1);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

/* The event loop handles all signals, so the thread starts with them blocked. */
static int worker_spawn(struct worker *worker)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = -pthread_create(&worker->thread, NULL, worker_main, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

int worker_start(struct worker **worker)
{
	AUTO_CLOSE int idle_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	AUTO_FREE struct worker *new = NULL;
	int err;

	if (idle_fd < 0)
		return last_error();

	new = malloc(sizeof(*new));
	if (!new)
		return -ENOMEM;

	*new = (struct worker){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.posted = PTHREAD_COND_INITIALIZER,
		.tail = &new->first,
		.idle_fd = idle_fd,
	};
	err = worker_spawn(new);
	if (err)
		return err;

	fd_take(&idle_fd);
	*worker = TAKE(new);
	return 0;
}

void worker_post(struct worker *worker, struct work *work)
{
	work->next = NULL;
	pthread_mutex_lock(&worker->lock);
	*worker->tail = work;
	worker->tail = &work->next;
	worker->backlog++;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->posted);
}

size_t worker_backlog(struct worker *worker)
{
	size_t backlog;

	pthread_mutex_lock(&worker->lock);
	backlog = worker->backlog;
	pthread_mutex_unlock(&worker->lock);
	return backlog;
}

int worker_idle_fd(const struct worker *worker)
{
	return worker->idle_fd;
}

void worker_finish(struct worker *worker)
{
	if (!worker)
		return;

	pthread_mutex_lock(&worker->lock);
	worker->finishing = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->posted);

	pthread_join(worker->thread, NULL);
	close(worker->idle_fd);
	free(worker);
}
