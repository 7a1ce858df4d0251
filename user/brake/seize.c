#include "brake/seize.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "brake/stopped_call.h"
#include "host/keyfile.h"

#define FIRST_CHECK_NS 200000
#define NEXT_CHECK_NS 2000000

struct attempt {
	sigjmp_buf timed_out;
	long sleeps_before;
};

static __thread struct attempt *volatile current_attempt;

static long seize_count_sleeps(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/*
 * The kernel restarts PTRACE_SEIZE after any signal handler, so the handler has to jump out. It
 * does so only if the thread has really slept, and was not merely slow or preempted.
 */
static void seize_on_timer(UNUSED int signal)
{
	if (current_attempt && seize_count_sleeps() != current_attempt->sleeps_before)
		siglongjmp(current_attempt->timed_out, 1);
}

int seize_create_timer(timer_t *timer)
{
	/* With SA_NODEFER, the jump out of the handler leaves the signal unblocked. */
	const struct sigaction action = { .sa_handler = seize_on_timer,
					  .sa_flags = SA_NODEFER | SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SEIZE_SIGNAL };
	sigset_t own;

	event._sigev_un._tid = gettid();
	sigemptyset(&own);
	sigaddset(&own, SEIZE_SIGNAL);
	if (sigaction(SEIZE_SIGNAL, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, timer))
		return last_error();

	return -pthread_sigmask(SIG_UNBLOCK, &own, NULL);
}

static int seize_until_timer(pid_t thread)
{
	struct attempt attempt = { .sleeps_before = seize_count_sleeps() };
	volatile int err = -EAGAIN;

	if (!sigsetjmp(attempt.timed_out, false)) {
		current_attempt = &attempt;
		err = ptrace(PTRACE_SEIZE, thread, 0, SEIZE_OPTIONS) ? last_error() : 0;
	}
	current_attempt = NULL;
	return err;
}

int seize_and_interrupt(timer_t timer, pid_t thread)
{
	const struct itimerspec checks = { .it_value.tv_nsec = FIRST_CHECK_NS,
					   .it_interval.tv_nsec = NEXT_CHECK_NS };
	int err;

	timer_settime(timer, 0, &checks, NULL);
	err = seize_until_timer(thread);

	/* The timer may have fired just after the seize succeeded, so the interrupt decides. */
	err = ptrace(PTRACE_INTERRUPT, thread, 0, 0) ? err ?: -ESRCH : 0;
	timer_settime(timer, 0, &(struct itimerspec){ 0 }, NULL);
	return err;
}

enum seize_tracer seize_find_tracer(int proc_fd, pid_t thread)
{
	char name[32], status[KIB];
	pid_t tracer;

	snprintf(name, sizeof(name), "%d/status", thread);
	tracer = file_read(proc_fd, name, status, sizeof(status)) ?
			 0 :
			 (pid_t)keyfile_value(status, "TracerPid");
	if (!tracer)
		return SEIZE_TRACER_NONE;

	/* A tracer that has gone since is taken for a rewind that has just ended. */
	return !tgkill(getpid(), tracer, 0) || (kill(tracer, 0) && errno == ESRCH) ?
		       SEIZE_TRACER_OWN :
		       SEIZE_TRACER_FOREIGN;
}

bool seize_is_privileged(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2] = { 0 };

	syscall(SYS_capget, &header, held);
	return held[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

/* A seccomp filter may answer ptrace() by killing the caller, so a child makes the call. */
static bool seize_is_filtered(void)
{
	int status = 0;
	pid_t child;

	if (prctl(PR_GET_SECCOMP) <= 0)
		return false;

	child = fork();
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(ptrace(PTRACE_INTERRUPT, getpid(), 0, 0) && errno != ESRCH);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status;
}

const char *seize_find_obstacle(void)
{
	uint64_t yama_scope = 0;

	if (!STOPPED_CALL_IS_SUPPORTED)
		return "parking is built for x86-64 and arm64 only";
	if (seize_is_filtered())
		return "a seccomp filter forbids ptrace";

	keyfile_read_number(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", &yama_scope);
	if (yama_scope >= (seize_is_privileged() ? 3 : 2))
		return "kernel.yama.ptrace_scope forbids ptrace";

	return NULL;
}
