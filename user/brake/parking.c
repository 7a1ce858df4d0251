#include "brake/parking.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "brake/parked_threads.h"
#include "brake_abi.h"

/*
 * An older request may name a number that another thread has by now. Ignoring it loses nothing,
 * because BPF repeats a request for as long as its thread grows.
 */
#define REQUEST_LIFETIME_NS SECOND_NS
#define STACK_BYTES (128 * KIB)

enum command_kind {
	COMMAND_PARK,
	COMMAND_HOLD,
	COMMAND_READ,
	COMMAND_REGROUP,
	COMMAND_RELEASE,
	COMMAND_END,
};

enum source_bit {
	SOURCE_RING = 1,
	SOURCE_CHILDREN = 2,
	SOURCE_COMMANDS = 4,
};

struct register_query {
	sem_t is_answered;
	struct parked_registers result;
	pid_t running;
};

struct command {
	enum command_kind kind;
	struct parking_target target;
	struct register_query *query; /* for COMMAND_READ */
};

struct parking {
	struct parking_config config;
	struct ring_buffer *ring;
	int command_fds[2], children_fd, news_fd, epoll_fd;
	pthread_t thread;
	sem_t has_held;
	struct parked_threads threads;
};

/* A real-time thread is woken on the CPU that it last ran on, so it need not stay bound there. */
static void parking_move_to_cpu(uint32_t cpu)
{
	cpu_set_t allowed, only;

	if (sched_getcpu() == (int)cpu || sched_getaffinity(0, sizeof(allowed), &allowed))
		return;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

static int parking_on_request(void *context, void *record, UNUSED size_t size)
{
	const struct hw_park_request *request = record;
	struct parking *parking = context;

	if (request->is_early) {
		parking_move_to_cpu(request->cpu);
		return 0;
	}

	if (clock_now_ns() < request->time_ns + REQUEST_LIFETIME_NS)
		parked_threads_add(
			&parking->threads,
			&(struct parking_target){ .pid = (pid_t)request->pid,
						  .thread = (pid_t)request->thread,
						  .group = request->group,
						  .even_if_asleep = request->even_if_asleep });

	__atomic_store_n(parking->config.late_bytes, 0, __ATOMIC_RELAXED);
	return 0;
}

/* Returns false after COMMAND_END. */
static bool parking_run_commands(struct parking *parking)
{
	struct command commands[64];
	ssize_t size = read(parking->command_fds[0], commands, sizeof(commands));

	for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof(*commands); i++) {
		const struct parking_target *target = &commands[i].target;

		switch (commands[i].kind) {
		case COMMAND_PARK:
			parked_threads_add(&parking->threads, target);
			break;
		case COMMAND_HOLD:
			parked_threads_add_process(&parking->threads, target->pid, target->group);
			sem_post(&parking->has_held);
			break;
		case COMMAND_READ:
			commands[i].query->running = parked_threads_read_registers(
				&parking->threads, target, &commands[i].query->result);
			sem_post(&commands[i].query->is_answered);
			break;
		case COMMAND_REGROUP:
			parked_threads_regroup(&parking->threads, target->pid, target->group);
			break;
		case COMMAND_RELEASE:
			parked_threads_release(&parking->threads, target->pid, target->group);
			break;
		case COMMAND_END:
			return false;
		}
	}
	return true;
}

/* The lowest real-time priority preempts every ordinary thread. Without the right, both fail. */
static void parking_raise_priority(void)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }))
		setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
}

/* Returns the ready sources. Under a descriptor limit of 0, poll() would fail and spin. */
static uint32_t parking_wait(const struct parking *parking)
{
	struct epoll_event events[3];
	int count = epoll_wait(parking->epoll_fd, events, ARRAY_SIZE(events), -1);
	uint32_t ready = 0;

	for (int i = 0; i < count; i++)
		ready |= events[i].data.u32;
	return ready;
}

/* When this thread ends, the kernel releases all its tracees. */
static void *parking_main(void *context)
{
	struct parking *parking = context;
	uint32_t ready;
	struct signalfd_siginfo signal;
	bool has_timer = !seize_create_timer(&parking->threads.timer);

	if (!has_timer)
		parking->threads.obstacle = "no timer can be created";
	pthread_setname_np(pthread_self(), "hw-parking");
	parking_raise_priority();

	do {
		if (parking->threads.has_reported)
			eventfd_write(parking->news_fd, 1);
		parking->threads.has_reported = false;
		ready = parking_wait(parking);

		/* Requests come first, so that an old one does not undo its own release. */
		if (parking->ring)
			ring_buffer__consume(parking->ring);
		if (ready & SOURCE_CHILDREN &&
		    read(parking->children_fd, &signal, sizeof(signal)) > 0)
			parked_threads_collect(&parking->threads);
	} while (!(ready & SOURCE_COMMANDS) || parking_run_commands(parking));

	parked_threads_end(&parking->threads);
	if (has_timer)
		timer_delete(parking->threads.timer);
	return NULL;
}

static int parking_watch(const struct parking *parking, int fd, enum source_bit source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = source };

	return epoll_ctl(parking->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? last_error() : 0;
}

static int parking_open_descriptors(struct parking *parking)
{
	sigset_t children;
	int err;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &children, NULL);
	parking->children_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	parking->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	parking->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (parking->children_fd < 0 || parking->news_fd < 0 || parking->epoll_fd < 0 ||
	    pipe2(parking->command_fds, O_CLOEXEC))
		return last_error();

	err = parking_watch(parking, parking->children_fd, SOURCE_CHILDREN);
	err = err ?: parking_watch(parking, parking->command_fds[0], SOURCE_COMMANDS);
	if (err || parking->config.ring_fd < 0)
		return err;

	parking->ring =
		ring_buffer__new(parking->config.ring_fd, parking_on_request, parking, NULL);
	return parking->ring ? parking_watch(parking, parking->config.ring_fd, SOURCE_RING) :
			       last_error();
}

static void parking_free(struct parking *parking)
{
	ring_buffer__free(parking->ring);
	fd_close(&parking->command_fds[0]);
	fd_close(&parking->command_fds[1]);
	fd_close(&parking->children_fd);
	fd_close(&parking->news_fd);
	fd_close(&parking->epoll_fd);
	free(parking);
}

int parking_open(const struct parking_config *config, struct parking **parking)
{
	struct parking *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return -ENOMEM;

	new->config = *config;
	sem_init(&new->has_held, false, 0);
	new->command_fds[0] = new->command_fds[1] = -1;
	new->threads.config = &new->config;
	new->threads.obstacle = seize_find_obstacle();
	err = parking_open_descriptors(new) ?:
		      thread_start(&new->thread, STACK_BYTES, parking_main, new);
	if (err)
		parking_free(new);
	else
		*parking = new;
	return err;
}

static void parking_send(struct parking *parking, enum command_kind kind,
			 struct parking_target target)
{
	const struct command command = { .kind = kind, .target = target };

	file_write_all(parking->command_fds[1], &command, sizeof(command));
}

void parking_close(struct parking *parking)
{
	if (!parking)
		return;

	parking_send(parking, COMMAND_END, (struct parking_target){ 0 });
	pthread_join(parking->thread, NULL);
	parking_free(parking);
}

const char *parking_obstacle(const struct parking *parking)
{
	return parking->threads.obstacle;
}

int parking_news_fd(const struct parking *parking)
{
	return parking->news_fd;
}

void parking_park(struct parking *parking, const struct parking_target *target)
{
	parking_send(parking, COMMAND_PARK, *target);
}

void parking_hold_process(struct parking *parking, pid_t pid, uint32_t group)
{
	parking_send(parking, COMMAND_HOLD, (struct parking_target){ .pid = pid, .group = group });
	while (sem_wait(&parking->has_held))
		;
}

struct parked_registers parking_read_registers(struct parking *parking,
					       struct parking_target target,
					       struct patience *patience)
{
	struct register_query query = { 0 };
	const struct command command = { COMMAND_READ, target, &query };

	sem_init(&query.is_answered, false, 0);
	for (;;) {
		file_write_all(parking->command_fds[1], &command, sizeof(command));
		while (sem_wait(&query.is_answered))
			;
		if (!query.running || !patience_lasts(patience, query.running))
			return query.result;

		usleep(PATIENCE_STEP_NS / US_NS);
	}
}

void parking_regroup_process(struct parking *parking, pid_t pid, uint32_t group)
{
	parking_send(parking, COMMAND_REGROUP,
		     (struct parking_target){ .pid = pid, .group = group });
}

void parking_release_group(struct parking *parking, uint32_t group)
{
	parking_send(parking, COMMAND_RELEASE, (struct parking_target){ .group = group });
}

void parking_release_process(struct parking *parking, pid_t pid)
{
	parking_send(parking, COMMAND_RELEASE, (struct parking_target){ .pid = pid });
}
