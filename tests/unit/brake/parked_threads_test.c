/*
 * What can happen between PTRACE_SEIZE and the stop. That lasts microseconds, so these tests seize
 * without the interrupt, and then let it happen.
 */
#include "brake/parked_threads.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "subject.h"

static struct parked_threads threads;
static const char *program;
static bool was_disturbed;

static void note_event(UNUSED void *context, enum parking_event event,
		       UNUSED const struct parking_target *target)
{
	was_disturbed |= event == PARKING_DISTURBED;
}

static pid_t start_and_seize(int (*body)(void))
{
	static struct parking_config config = { .report = note_event };
	pid_t pid = subject_start(body);

	config.proc_fd = subject_proc_fd;
	threads = (struct parked_threads){ .config = &config,
					   .count = 1,
					   .all[0].target = { pid, pid } };
	await(subject->steps);
	assert_int_equal(ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXEC), 0);
	return pid;
}

static bool has_stopped(void)
{
	parked_threads_collect(&threads);
	return threads.all[0].has_stopped;
}

static void end_spin(UNUSED int signal)
{
	subject->go = 1;
}

static int spin_until_a_signal(void)
{
	signal(SIGUSR1, end_spin);
	return subject_spin();
}

TEST(a_signal_that_comes_first_is_handed_on_and_the_thread_is_still_parked)
{
	kill(start_and_seize(spin_until_a_signal), SIGUSR1);
	await(has_stopped());
	assert_false(subject->go);

	parked_threads_release(&threads, 0, 0);
	assert_int_equal(subject_finish(), 0);
}

static int spin_then_exec(void)
{
	subject_spin();
	return execl(program, program, NULL);
}

/* Exits with 1 if the exec was reported as changed. */
static int trace_an_exec(void)
{
	pid_t pid;

	subject_drop_privilege();
	pid = start_and_seize(spin_then_exec);
	subject->go = 1;
	await(has_stopped());
	kill(pid, SIGKILL);
	return was_disturbed;
}

TEST(an_ordinary_exec_disturbs_nothing)
{
	program = "/bin/true";
	subject_start(trace_an_exec);
	assert_int_equal(subject_finish(), 0);
}

TEST(a_setuid_exec_under_an_unprivileged_tracer_is_reported)
{
	program = "/bin/su";
	subject_start(trace_an_exec);
	assert_int_equal(subject_finish(), W_EXITCODE(1, 0));
}

#define S(name) cmocka_unit_test_setup_teardown(name, subject_setup, subject_teardown)

RUN_TESTS(S(a_signal_that_comes_first_is_handed_on_and_the_thread_is_still_parked),
	  S(an_ordinary_exec_disturbs_nothing),
	  S(a_setuid_exec_under_an_unprivileged_tracer_is_reported))
