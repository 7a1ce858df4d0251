#include "brake/rewind.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "brake/parked_threads.h"
#include "brake/rewind_exec.h"

#define STACK_BYTES (512 * KIB)

/* A thread in a long system call stops late, and parking first finishes a call that it has cut. */
#define STOP_WAIT_NS (2 * SECOND_NS)
#define STOP_CHECK_US 200

struct rewind {
	struct rewinder *rewinder;
	struct rewind *next;
	struct process process;
	uint64_t job;
	pthread_t thread;
	int release_fd;
	atomic_bool is_released, has_answered;
	atomic_bool is_over; /* the process is no longer traced */

	/* Only the rewind's own thread uses the rest. */
	int pidfd;
	pid_t *parked; /* the threads that parking held at the start */
	size_t parked_count;
	struct parking_config config;
	struct parked_threads *held;
};

struct rewinder {
	struct parking *parking;
	int proc_fd;
	const struct strings *patterns;
	int answer_fds[2];
	struct rewind *rewinds;
};

bool rewind_knows_program(int proc_fd, pid_t pid, const struct strings *patterns)
{
	char name[32], path[PATH_MAX] = "";

	snprintf(name, sizeof(name), "%d/exe", pid);
	if (readlinkat(proc_fd, name, path, sizeof(path) - 1) < 0)
		return false;
	if (rewindable_find_kind(path) || rewind_plan_matches(patterns, path))
		return true;

	/* The process has the name of the script or the link by which it was started. */
	snprintf(name, sizeof(name), "%d/comm", pid);
	if (!patterns->size || file_read(proc_fd, name, path, sizeof(path)))
		return false;

	path[strcspn(path, "\n")] = '\0';
	return rewind_plan_matches(patterns, path);
}

const char *rewind_obstacle(const struct parking *parking)
{
	const char *obstacle = parking ? parking_obstacle(parking) : seize_find_obstacle();
	AUTO_CLOSE int process_fd = file_open_folder_fd(AT_FDCWD, "/proc/self");
	struct stat root;

	if (obstacle)
		return obstacle;
	if (faccessat(process_fd, "io", F_OK, 0))
		return "the kernel lacks CONFIG_TASK_IO_ACCOUNTING";
	if (exec_image_stat_path(process_fd, "/", &root))
		return "openat2() is missing or forbidden";

	return NULL;
}

static void rewind_ignore_report(UNUSED void *context, UNUSED enum parking_event event,
				 UNUSED const struct parking_target *target)
{
}

static bool rewind_has_ended(const struct rewind *rewind)
{
	struct process now;

	return process_read_pid(rewind->rewinder->proc_fd, rewind->process.pid, &now) ||
	       now.start_ticks != rewind->process.start_ticks ||
	       poll(&(struct pollfd){ .fd = rewind->pidfd, .events = POLLIN }, 1, 0) > 0;
}

/* Returns false if a thread has a tracer outside highwater. */
static bool rewind_note_parked(struct rewind *rewind)
{
	CLEANUP(process_close_threads) struct thread_reader threads;
	pid_t thread;

	process_open_threads(rewind->rewinder->proc_fd, rewind->process.pid, &threads);
	while ((thread = process_next_thread(&threads))) {
		enum seize_tracer tracer = seize_find_tracer(rewind->rewinder->proc_fd, thread);
		pid_t *parked;

		if (tracer == SEIZE_TRACER_NONE)
			continue;

		parked = array_make_room(rewind->parked, rewind->parked_count, sizeof(*parked));
		rewind->parked = parked ?: rewind->parked;
		if (!parked || tracer == SEIZE_TRACER_FOREIGN)
			return false;

		parked[rewind->parked_count++] = thread;
	}
	return true;
}

static bool rewind_holds_all(const struct rewind *rewind)
{
	struct process now;

	for (size_t i = 0; i < rewind->held->count; i++) {
		if (!rewind->held->all[i].has_stopped)
			return false;
	}
	return !process_read_pid(rewind->rewinder->proc_fd, rewind->process.pid, &now) &&
	       now.threads == rewind->held->count;
}

/* ptrace cannot hand a tracee on. So parking must let go first, and may win it back meanwhile. */
static bool rewind_take_over(struct rewind *rewind)
{
	uint64_t until_ns = clock_now_ns() + STOP_WAIT_NS;

	while (!rewind_holds_all(rewind)) {
		if (rewind_has_ended(rewind) || clock_now_ns() > until_ns)
			return false;

		parking_release_process(rewind->rewinder->parking, rewind->process.pid);
		parked_threads_add_process(rewind->held, rewind->process.pid, 0);
		usleep(STOP_CHECK_US);
		parked_threads_collect(rewind->held);
	}
	return true;
}

/* Makes a plan, and with is_held carries it out. Returns false, with a deed, if either fails. */
static bool rewind_try(const struct rewind *rewind, bool is_held, char deed[REWIND_DEED_BYTES])
{
	CLEANUP(rewind_plan_free) struct rewind_plan plan = { .process_fd = -1, .parent_fd = -1 };
	const char *objection = rewind_plan_make(rewind->rewinder->proc_fd, &rewind->process,
						 rewind->rewinder->patterns, &plan);
	int err = objection || !is_held ? 0 : rewind_exec(&plan);

	if (objection || err == -ETIME)
		snprintf(deed, REWIND_DEED_BYTES, "%s", objection ?: "a timer running");
	else if (err)
		snprintf(deed, REWIND_DEED_BYTES, "a program that could not be started again (%s)",
			 strerror(-err));
	return !objection && !err;
}

static bool rewind_hold_and_try(struct rewind *rewind, char deed[REWIND_DEED_BYTES])
{
	bool is_done = false;

	rewind->config = (struct parking_config){ .proc_fd = rewind->rewinder->proc_fd,
						  .report = rewind_ignore_report };
	rewind->held = calloc(1, sizeof(*rewind->held));
	snprintf(deed, REWIND_DEED_BYTES, "a thread that could not be stopped");
	if (!rewind->held || seize_create_timer(&rewind->held->timer))
		return false;

	rewind->held->config = &rewind->config;
	rewind->held->obstacle = parking_obstacle(rewind->rewinder->parking);
	is_done = rewind_take_over(rewind) && rewind_try(rewind, true, deed);
	if (!is_done)
		parked_threads_end(rewind->held);
	timer_delete(rewind->held->timer);
	return is_done;
}

/* The first look disturbs nothing, and most refusals come from it. */
static bool rewind_run(struct rewind *rewind, char deed[REWIND_DEED_BYTES])
{
	if (!rewind_try(rewind, false, deed))
		return false;
	if (!rewind_note_parked(rewind)) {
		snprintf(deed, REWIND_DEED_BYTES, "a tracer of its own");
		return false;
	}
	if (rewind_hold_and_try(rewind, deed))
		return true;

	for (size_t i = 0; i < rewind->parked_count; i++)
		parking_park(rewind->rewinder->parking,
			     &(struct parking_target){ .pid = rewind->process.pid,
						       .thread = rewind->parked[i],
						       .group = (uint32_t)rewind->job,
						       .even_if_asleep = true });
	return false;
}

/*
 * The parent hears of a tracee's death only once its tracer has let go. The kernel does that as
 * this thread ends, and a process that lives then runs.
 */
static void *rewind_main(void *context)
{
	struct rewind *rewind = context;
	struct rewind_answer answer = { .job = rewind->job, .result = REWIND_DONE };
	struct pollfd ends[] = { { .fd = rewind->release_fd, .events = POLLIN },
				 { .fd = rewind->pidfd, .events = POLLIN } };

	pthread_setname_np(pthread_self(), "hw-rewind");
	if (rewind_run(rewind, answer.deed))
		answer.deed[0] = '\0';
	else
		answer.result = rewind_has_ended(rewind) ? REWIND_GONE : REWIND_REFUSED;
	free(TAKE(rewind->held));
	free(TAKE(rewind->parked));

	rewind->is_over = answer.result != REWIND_DONE;
	rewind->has_answered = true;
	file_write_all(rewind->rewinder->answer_fds[1], &answer, sizeof(answer));
	while (!rewind->is_over && poll(ends, ARRAY_SIZE(ends), -1) < 0 && errno == EINTR)
		;
	rewind->is_over = true;
	return NULL;
}

static void rewind_free(struct rewind *rewind)
{
	fd_close(&rewind->release_fd);
	fd_close(&rewind->pidfd);
	free(rewind);
}

static void rewind_release(struct rewind *rewind)
{
	rewind->is_released = true;
	eventfd_write(rewind->release_fd, 1);
}

static void rewinder_forget_ended(struct rewinder *rewinder)
{
	for (struct rewind **link = &rewinder->rewinds; *link;) {
		struct rewind *rewind = *link;

		if (pthread_tryjoin_np(rewind->thread, NULL)) {
			link = &rewind->next;
			continue;
		}
		*link = rewind->next;
		rewind_free(rewind);
	}
}

int rewinder_open(struct parking *parking, int proc_fd, const struct strings *patterns,
		  struct rewinder **rewinder)
{
	AUTO_FREE struct rewinder *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;

	*new = (struct rewinder){ .parking = parking, .proc_fd = proc_fd, .patterns = patterns };
	if (pipe2(new->answer_fds, O_CLOEXEC))
		return last_error();

	fcntl(new->answer_fds[0], F_SETFL, O_NONBLOCK);
	*rewinder = TAKE(new);
	return 0;
}

void rewinder_close(struct rewinder *rewinder)
{
	if (!rewinder)
		return;

	/* A thread whose answer finds the pipe full now fails to write. It has SIGPIPE blocked. */
	fd_close(&rewinder->answer_fds[0]);
	for (struct rewind *rewind = rewinder->rewinds; rewind; rewind = rewind->next)
		rewind_release(rewind);
	while (rewinder->rewinds) {
		struct rewind *rewind = rewinder->rewinds;

		rewinder->rewinds = rewind->next;
		pthread_join(rewind->thread, NULL);
		rewind_free(rewind);
	}
	fd_close(&rewinder->answer_fds[1]);
	free(rewinder);
}

int rewinder_fd(const struct rewinder *rewinder)
{
	return rewinder->answer_fds[0];
}

bool rewinder_take_answer(struct rewinder *rewinder, struct rewind_answer *answer)
{
	rewinder_forget_ended(rewinder);
	return read(rewinder->answer_fds[0], answer, sizeof(*answer)) == sizeof(*answer);
}

int rewinder_start(struct rewinder *rewinder, const struct process *process, uint64_t job)
{
	struct rewind *rewind;
	int err;

	rewinder_forget_ended(rewinder);
	for (rewind = rewinder->rewinds; rewind; rewind = rewind->next) {
		if (rewind->process.pid == process->pid && !rewind->is_over &&
		    !(rewind->is_released && rewind->has_answered))
			return -EALREADY;
	}

	rewind = calloc(1, sizeof(*rewind));
	if (!rewind)
		return -ENOMEM;

	rewind->rewinder = rewinder;
	rewind->next = rewinder->rewinds;
	rewind->process = *process;
	rewind->job = job;
	rewind->pidfd = pidfd_open(process->pid, 0);
	err = rewind->pidfd < 0 && errno != ESRCH ? last_error() : 0;
	rewind->release_fd = eventfd(0, EFD_CLOEXEC);
	err = err ?:
		      rewind->release_fd < 0 ?
		      last_error() :
		      thread_start(&rewind->thread, STACK_BYTES, rewind_main, rewind);
	if (err)
		rewind_free(rewind);
	else
		rewinder->rewinds = rewind;
	return err;
}

void rewinder_release(struct rewinder *rewinder, pid_t pid)
{
	for (struct rewind *rewind = rewinder->rewinds; rewind; rewind = rewind->next) {
		if (rewind->process.pid == pid)
			rewind_release(rewind);
	}
}
