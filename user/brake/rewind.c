#include "brake/rewind.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "brake/rewind_exec.h"
#include "brake/takeover.h"
#include "host/account.h"

#define STACK_BYTES (512 * KIB)

struct rewind {
	struct rewinder *rewinder;
	struct rewind *next;
	struct process process;
	uint64_t job;
	pthread_t thread;
	int release_fd;
	atomic_bool is_released, has_answered;
	atomic_bool is_over; /* the process is no longer traced */
	int pidfd;
};

struct rewinder {
	struct rewinder_config config;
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

/* Makes a plan, and with is_held carries it out. Returns false, with a deed, if either fails. */
static bool rewind_try(const struct rewind *rewind, bool is_held, char deed[REWIND_DEED_BYTES])
{
	CLEANUP(rewind_plan_free) struct rewind_plan plan = { .process_fd = -1, .parent_fd = -1 };
	const char *objection = rewind_plan_make(rewind->rewinder->config.proc_fd, &rewind->process,
						 rewind->rewinder->config.patterns, &plan);
	int err = objection || !is_held ? 0 : rewind_exec(&plan);

	if (objection || err == -ETIME)
		snprintf(deed, REWIND_DEED_BYTES, "%s", objection ?: "a timer running");
	else if (err)
		snprintf(deed, REWIND_DEED_BYTES, "a program that could not be started again (%s)",
			 strerror(-err));
	return !objection && !err;
}

/* The first look disturbs nothing, and most refusals come from it. */
static enum rewind_result rewind_run(const struct rewind *rewind, char deed[REWIND_DEED_BYTES])
{
	CLEANUP(takeover_free)
	struct takeover takeover = { .parking = rewind->rewinder->config.parking,
				     .proc_fd = rewind->rewinder->config.proc_fd,
				     .process = rewind->process };

	if (rewind_try(rewind, false, deed)) {
		int err = takeover_begin(&takeover);

		if (!err && rewind_try(rewind, true, deed))
			return REWIND_DONE;
		if (err)
			snprintf(deed, REWIND_DEED_BYTES, "%s",
				 err == -EPERM ? "a tracer of its own" :
						 "a thread that could not be stopped");
		takeover_give_back(&takeover, (uint32_t)rewind->job);
	}
	return takeover_has_ended(&takeover) ? REWIND_GONE : REWIND_REFUSED;
}

/*
 * The parent hears of a tracee's death only once its tracer has let go. The kernel does that as
 * this thread ends, and a process that lives then runs.
 */
static void *rewind_main(void *context)
{
	struct rewind *rewind = context;
	struct rewind_answer answer = { .job = rewind->job };
	struct pollfd ends[] = { { .fd = rewind->release_fd, .events = POLLIN },
				 { .fd = rewind->pidfd, .events = POLLIN } };

	pthread_setname_np(pthread_self(), "hw-rewind");
	if (rewind->rewinder->config.acts_as_owner)
		account_reach_files_as(rewind->rewinder->config.proc_fd, rewind->process.pid);
	answer.result = rewind_run(rewind, answer.deed);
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

int rewinder_open(const struct rewinder_config *config, struct rewinder **rewinder)
{
	AUTO_FREE struct rewinder *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;

	*new = (struct rewinder){ .config = *config };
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
