/* Resuming after SIGSTOP, under wrappers that stop themselves as su does. */
#include "brake/resume.h"

#include <signal.h>
#include <sys/wait.h>

#include "subject.h"

/* Like su: when its child stops it stops too, but only once subject->signals allows that. */
static int wrap(int (*body)(void))
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(body());

	while (waitpid(pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status)) {
		subject->steps = -1;
		await(subject->signals);
		raise(SIGSTOP);
	}
	return WEXITSTATUS(status);
}

static int grower(void)
{
	subject->thread = getpid();
	await(subject->go);
	return 0;
}

static int one_wrapper(void)
{
	return wrap(grower);
}

static int two_wrappers(void)
{
	return wrap(one_wrapper);
}

/* As BPF does it: with a signal for the thread. */
static struct process suspend_grower(void)
{
	struct process process;

	await(subject->thread);
	assert_int_equal(process_read_pid(subject_proc_fd, subject->thread, &process), 0);
	tgkill(process.pid, process.pid, SIGSTOP);
	await(subject_state(process.pid) == 'T');
	return process;
}

TEST(each_ancestor_that_stopped_itself_is_resumed)
{
	struct resumer resumer = { .proc_fd = subject_proc_fd };
	pid_t top = subject_start(two_wrappers);
	struct process process = suspend_grower();

	subject->signals = 1;
	await(subject_state(top) == 'T');
	assert_int_equal(resume_process(&resumer, &process, getpid()), 0);
	subject->go = 1;
	assert_int_equal(subject_finish(), 0);
}

TEST(a_parent_that_stops_itself_late_is_resumed)
{
	struct resumer resumer = { .proc_fd = subject_proc_fd };
	pid_t top = subject_start(one_wrapper);
	struct process process = suspend_grower();

	await(subject->steps == -1);
	assert_int_equal(resume_process(&resumer, &process, getpid()), 0);
	subject->signals = 1;
	await(subject_state(top) == 'T');
	resume_late_parents(&resumer);
	subject->go = 1;
	assert_int_equal(subject_finish(), 0);
}

TEST(a_parent_that_the_user_suspended_stays_so)
{
	struct resumer resumer = { .proc_fd = subject_proc_fd };
	pid_t top = subject_start(one_wrapper);
	struct process process;

	await(subject->thread);
	kill(top, SIGSTOP);
	await(subject_state(top) == 'T');
	process = suspend_grower();
	assert_int_equal(resume_process(&resumer, &process, getpid()), 0);
	assert_int_not_equal(subject_state(process.pid), 'T');
	assert_int_equal(subject_state(top), 'T');
}

TEST(ctrl_z_during_the_suspension_is_not_undone)
{
	struct resumer resumer = { .proc_fd = subject_proc_fd };
	struct process process;

	subject_start(grower);
	process = suspend_grower();
	kill(process.pid, SIGTSTP);
	assert_int_equal(resume_process(&resumer, &process, getpid()), 0);
	assert_int_equal(subject_state(process.pid), 'T');
}

#define S(name) cmocka_unit_test_setup_teardown(name, subject_setup, subject_teardown)

RUN_TESTS(S(each_ancestor_that_stopped_itself_is_resumed),
	  S(a_parent_that_stops_itself_late_is_resumed),
	  S(a_parent_that_the_user_suspended_stays_so),
	  S(ctrl_z_during_the_suspension_is_not_undone))
