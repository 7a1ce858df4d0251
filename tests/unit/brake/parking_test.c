/*
 * Parking, on real processes, with one test for each trap of ptrace. The target is a grandchild
 * here, as a job is: a tracer that is also the parent would see the ptrace stops in its own waits.
 */
#include "brake/parking.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "brake/resume.h"
#include "brake/seize.h"
#include "subject.h"

#define PARENT_SAW_A_STOP 77

#define LARGE_BYTES (256 * MIB)
#define WRITTEN_BYTES (4 * MIB)

static struct parking *parking;
static atomic_int events[PARKING_DISTURBED + 1];
static int (*target_body)(void);
static int pipe_fds[2];
static pid_t target;

static void count_event(UNUSED void *context, enum parking_event event,
			UNUSED const struct parking_target *about)
{
	events[event]++;
}

static int open_parking(void)
{
	return parking_open(&(struct parking_config){ .proc_fd = subject_proc_fd,
						      .ring_fd = -1,
						      .report = count_event },
			    &parking);
}

static int setup(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		events[i] = 0;
	return subject_setup(state) ?: pipe(pipe_fds) ?: open_parking();
}

static int teardown(void **state)
{
	parking_close(TAKE(parking));
	close(pipe_fds[0]);
	close(pipe_fds[1]);
	return subject_teardown(state);
}

/*
 * Like a shell with job control: it exits with its child's status, unless it sees that child stop.
 */
static int watchful_parent(void)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		subject->thread = getpid();
		_exit(target_body());
	}
	waitpid(pid, &status, WUNTRACED);
	if (WIFSTOPPED(status))
		return PARENT_SAW_A_STOP;

	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void start(int (*body)(void))
{
	target_body = body;
	subject_start(watchful_parent);
	await(subject->thread);
	target = subject->thread;
}

static void request(pid_t thread)
{
	parking_park(parking, &(struct parking_target){
				      .pid = target, .thread = thread, .even_if_asleep = true });
}

static void park(pid_t thread)
{
	int skips = events[PARKING_SKIPPED];

	/* On a busy machine the seize can time out, and a sensor would then ask again. */
	request(thread);
	await(subject_state(thread) == 't' || events[PARKING_SKIPPED] > skips);
	if (subject_state(thread) != 't') {
		events[PARKING_SKIPPED] = skips;
		request(thread);
	}
	await(subject_state(thread) == 't');
}

static void release_and_expect(int exit_status)
{
	subject->go = 1;
	parking_release_group(parking, 0);
	assert_int_equal(subject_finish(), W_EXITCODE(exit_status, 0));
}

TEST(a_parked_thread_stands_still_and_its_parent_sees_nothing)
{
	long steps;

	start(subject_spin);
	park(target);
	steps = subject->steps;
	parking_release_group(parking, 1);
	parking_release_process(parking, target + 1);
	request(INT32_MAX);
	await(events[PARKING_SKIPPED]);
	assert_int_equal(subject->steps, steps);

	release_and_expect(0);
	assert_int_equal(events[PARKING_HAS_RELATIVES] + events[PARKING_DISTURBED], 0);
}

static int wait_in_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = epoll_create1(0);

	epoll_ctl(fd, EPOLL_CTL_ADD, pipe_fds[0], &event);
	return epoll_wait(fd, &event, 1, -1) == 1 ? 0 : errno;
}

TEST(a_sleeping_thread_is_left_alone)
{
	start(wait_in_epoll);
	await(subject_state(target) == 'S');
	parking_park(parking, &(struct parking_target){ .pid = target, .thread = target });
	await(events[PARKING_SKIPPED]);
	assert_int_equal(subject_state(target), 'S');
}

TEST(a_thread_that_has_entered_epoll_wait_gets_no_eintr)
{
	start(wait_in_epoll);
	await(subject_state(target) == 'S');
	park(target);
	parking_release_group(parking, 0);
	await(subject_state(target) != 't');
	assert_int_equal(write(pipe_fds[1], "", 1), 1);
	release_and_expect(0);
}

static void count_signal(UNUSED int signal)
{
	subject->signals++;
}

static int wait_in_epoll_with_a_handler(void)
{
	signal(SIGUSR1, count_signal);
	return wait_in_epoll();
}

TEST(a_real_signal_still_interrupts_the_call)
{
	start(wait_in_epoll_with_a_handler);
	await(subject_state(target) == 'S');
	park(target);
	kill(target, SIGUSR1);
	release_and_expect(EINTR);
}

static void *map_large(void)
{
	return mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int read_zeros(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	void *buffer = map_large();

	while (!subject->go) {
		subject->steps++;
		if (read(fd, buffer, LARGE_BYTES) != LARGE_BYTES)
			return 1;
	}
	return 0;
}

TEST(a_long_read_of_dev_zero_is_not_cut_short)
{
	start(read_zeros);
	await(subject->steps);
	park(target);
	release_and_expect(0);
	assert_int_equal(events[PARKING_DISTURBED], 0);
}

static int write_to_a_full_pipe(void)
{
	close(pipe_fds[0]);
	subject->steps = write(pipe_fds[1], map_large(), WRITTEN_BYTES);
	return 0;
}

static void drain_pipe(void)
{
	static char chunk[64 * KIB];
	size_t bytes = 0;
	ssize_t size;

	fd_close(&pipe_fds[1]);
	while ((size = read(pipe_fds[0], chunk, sizeof(chunk))) > 0)
		bytes += (size_t)size;
	assert_int_equal(subject_finish(), 0);
	assert_int_equal(bytes, subject->steps);
}

static void start_and_await_write(int (*body)(void))
{
	start(body);
	await(subject_state(target) == 'S' &&
	      !poll(&(struct pollfd){ .fd = pipe_fds[1], .events = POLLOUT }, 1, 0));
}

static void start_a_remainder(int (*body)(void))
{
	start_and_await_write(body);
	park(target);
	parking_release_group(parking, 0);
	await(subject_state(target) == 'S');
}

TEST(a_remainder_that_waits_can_be_parked_again_and_outlasts_ignored_signals)
{
	start_a_remainder(write_to_a_full_pipe);
	park(target);
	kill(target, SIGWINCH);
	parking_release_group(parking, 0);
	await(subject_state(target) == 'S');
	kill(target, SIGCHLD);
	drain_pipe();
	assert_int_equal(subject->steps, WRITTEN_BYTES);
	assert_int_equal(events[PARKING_DISTURBED], 0);
}

static int write_with_a_handler(void)
{
	signal(SIGUSR1, count_signal);
	return write_to_a_full_pipe();
}

TEST(a_real_signal_ends_a_remainder_with_the_true_count)
{
	start_a_remainder(write_with_a_handler);
	kill(target, SIGUSR1);
	await(subject->steps);
	assert_int_equal(subject->signals, 1);
	drain_pipe();
}

TEST(a_tracer_that_ends_leaves_a_waiting_remainder_its_true_count)
{
	start_a_remainder(write_to_a_full_pipe);
	parking_close(TAKE(parking));
	drain_pipe();
}

static int write_in_a_child(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(write_to_a_full_pipe());

	subject->signals = pid;
	return waitpid(pid, NULL, 0) != pid;
}

TEST(a_write_that_sigstop_has_cut_is_finished_at_the_resume)
{
	struct resumer resumer = { .proc_fd = subject_proc_fd, .parking = parking };
	struct process writer;

	start_and_await_write(write_in_a_child);
	await(subject->signals && subject_state(subject->signals) == 'S');
	assert_int_equal(process_read_pid(subject_proc_fd, subject->signals, &writer), 0);
	kill(writer.pid, SIGSTOP);
	await(subject_state(writer.pid) == 'T');

	assert_int_equal(resume_process(&resumer, &writer, target), 0);
	drain_pipe();
	assert_int_equal(subject->steps, WRITTEN_BYTES);
}

static void *write_from_a_thread(UNUSED void *context)
{
	subject->thread = gettid();
	write_to_a_full_pipe();
	return NULL;
}

static int write_beside_a_parent_thread(void)
{
	pthread_t thread;
	pid_t child;

	await(subject->go);
	child = fork();
	if (!child)
		_exit(close(pipe_fds[1]) + pause());

	subject->signals = child;
	pthread_create(&thread, NULL, write_from_a_thread, NULL);
	return pthread_join(thread, NULL);
}

static void start_and_park_beside_a_write(int (*body)(void))
{
	start(body);
	subject->go = 1;
	await(subject->thread != target &&
	      !poll(&(struct pollfd){ .fd = pipe_fds[1], .events = POLLOUT }, 1, 0));
	park(target);
	await(events[PARKING_HAS_RELATIVES]);
	request(INT32_MAX);
	await(events[PARKING_SKIPPED]);
}

TEST(a_child_that_exits_beside_its_parked_parent_cuts_no_siblings_call)
{
	start_and_park_beside_a_write(write_beside_a_parent_thread);
	kill(subject->signals, SIGKILL);
	await(subject_state(subject->signals) == 'Z');

	parking_release_group(parking, 0);
	drain_pipe();
	assert_int_equal(subject->steps, WRITTEN_BYTES);
}

static int write_beside_the_first_thread(void)
{
	pthread_t thread;

	await(subject->go);
	pthread_create(&thread, NULL, write_from_a_thread, NULL);
	return pthread_join(thread, NULL);
}

TEST(an_ignored_signal_for_a_parked_first_thread_cuts_no_siblings_call)
{
	start_and_park_beside_a_write(write_beside_the_first_thread);
	kill(target, SIGWINCH);
	await(subject->steps || subject_state(subject->thread) == 't');

	parking_release_group(parking, 0);
	drain_pipe();
	assert_int_equal(subject->steps, WRITTEN_BYTES);
}

static int receive_with_control(void)
{
	char bytes[2];
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	subject->steps = write(ends[1], "", 1);
	return (int)recvmsg(ends[0],
			    &(struct msghdr){ .msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
					      .msg_iovlen = 1,
					      .msg_control = map_large(),
					      .msg_controllen = KIB },
			    MSG_WAITALL);
}

TEST(a_call_that_cannot_be_finished_is_reported)
{
	start(receive_with_control);
	await(subject->steps && subject_state(target) == 'S');
	park(target);
	await(events[PARKING_DISTURBED]);
	release_and_expect(1);
}

static char call_name[32];
static int progress_fds[2];

static int exec_calls(void)
{
	dup2(pipe_fds[0], STDIN_FILENO);
	dup2(progress_fds[1], STDOUT_FILENO);
	return execl("build/workloads/calls", "calls", call_name, "0", NULL);
}

static void park_during_a_round(int times)
{
	char dot;
	int parks;

	for (int i = 0; i < times; i++) {
		/* The delay spreads the parks over a round. Nothing depends on its length. */
		if (i % 8 == 0)
			assert_int_equal(read(progress_fds[0], &dot, 1), 1);
		usleep(300);
		parks = events[PARKING_PARKED] + events[PARKING_SKIPPED];
		request(target);
		await(events[PARKING_PARKED] + events[PARKING_SKIPPED] > parks);
		parking_release_group(parking, 0);
	}
}

TEST(every_call_that_can_be_cut_gives_the_result_of_an_unpaused_run)
{
	FILE *names = popen("build/workloads/calls list", "r"); /* NOLINT: a fixed command */
	char byte;

	while (fscanf(names, "%31s", call_name) == 1) {
		subject->thread = 0;
		assert_int_equal(pipe(progress_fds), 0);
		start(exec_calls);
		close(progress_fds[1]);
		park_during_a_round(64);

		assert_int_equal(write(pipe_fds[1], "", 1), 1);
		release_and_expect(0);
		assert_int_equal(read(pipe_fds[0], &byte, 1), 1);
		close(progress_fds[0]);
		assert_int_equal(events[PARKING_DISTURBED], 0);
	}
	assert_int_equal(pclose(names), 0);
	assert_true(events[PARKING_PARKED] > 100);
}

/* vfork keeps the parent in the kernel, where only SIGKILL wakes it, until the child has gone. */
static int wait_in_vfork(void)
{
	if (!vfork())		       /* NOLINT: vfork is what is under test */
		_exit(subject_spin()); /* NOLINT */

	return 0;
}

TEST(a_thread_that_is_released_before_it_has_stopped_goes_on)
{
	start(wait_in_vfork);
	await(subject->steps);
	request(target);
	parking_release_group(parking, 0);
	request(INT32_MAX);
	await(events[PARKING_PARKED] && events[PARKING_SKIPPED]);

	subject->go = 1;
	assert_int_equal(subject_finish(), 0);
}

TEST(the_parent_hears_of_a_parked_thread_that_is_killed)
{
	start(subject_spin);
	park(target);
	kill(target, SIGKILL);
	assert_int_equal(subject_finish(), W_EXITCODE(128 + SIGKILL, 0));
}

static int signal_itself(void)
{
	signal(SIGUSR1, count_signal);
	while (!subject->go) {
		subject->steps++;
		raise(SIGUSR1);
	}
	return subject->signals != subject->steps;
}

static void park_many_times(void)
{
	for (int times = 1; times <= 300; times++) {
		long steps = subject->steps;

		request(target);
		await(events[PARKING_PARKED] + events[PARKING_SKIPPED] >= times);
		parking_release_group(parking, 0);
		await(subject->steps != steps);
	}
}

TEST(no_signal_is_lost)
{
	start(signal_itself);
	park_many_times();
	release_and_expect(0);
}

static int fork_and_exec(void)
{
	for (int status = 0; !subject->go; subject->steps++) {
		if (!fork())
			_exit(execl("/bin/true", "true", NULL));
		if (waitpid(-1, &status, WUNTRACED) < 0 || status)
			return 1;
	}
	return 0;
}

TEST(children_are_born_untraced)
{
	start(fork_and_exec);
	park_many_times();
	release_and_expect(0);
}

static void *spin_for_ever(UNUSED void *context)
{
	subject->thread = gettid();
	while (subject->thread)
		subject->steps++;

	return NULL;
}

static int exec_beside_a_thread(void)
{
	pthread_t thread;

	await(subject->signals);
	pthread_create(&thread, NULL, spin_for_ever, NULL);
	await(subject->go);
	return execl("/bin/true", "true", NULL);
}

TEST(an_exec_beside_a_parked_sibling_finishes)
{
	start(exec_beside_a_thread);
	subject->signals = 1;
	await(subject->thread != target);
	park(subject->thread);
	await(events[PARKING_HAS_RELATIVES]);

	subject->go = 1;
	assert_int_equal(subject_finish(), 0);
}

/*
 * This thread is the tracer here, and does not reap, so the exec waits for it with its lock held.
 */
TEST(a_seize_gives_up_while_exec_waits_for_the_tracer)
{
	timer_t timer;
	int status;

	start(exec_beside_a_thread);
	subject->signals = 1;
	await(subject->thread != target);
	assert_int_equal(seize_create_timer(&timer), 0);
	assert_int_equal(seize_and_interrupt(timer, subject->thread), 0);
	subject->go = 1;
	await(subject_state(subject->thread) == 'Z');

	assert_int_equal(seize_and_interrupt(timer, target), -EAGAIN);
	await(waitpid(subject->thread, &status, WNOHANG | __WALL) > 0 && !WIFSTOPPED(status));
	assert_int_equal(subject_finish(), 0);
	timer_delete(timer);
}

static int ask_to_be_traced(void)
{
	ptrace(PTRACE_TRACEME, 0, 0, 0);
	return subject_spin();
}

TEST(a_thread_that_has_a_tracer_is_refused_and_unharmed)
{
	start(ask_to_be_traced);
	await(subject->steps);
	request(target);
	await(events[PARKING_REFUSED]);
	release_and_expect(0);
}

TEST(a_stop_by_the_user_outlasts_the_release)
{
	start(subject_spin);
	park(target);
	kill(target, SIGSTOP);
	release_and_expect(PARENT_SAW_A_STOP);
	kill(target, SIGKILL);
}

TEST(threads_go_on_when_the_tracer_ends)
{
	start(subject_spin);
	park(target);
	parking_close(TAKE(parking));
	subject->go = 1;
	assert_int_equal(subject_finish(), 0);
}

static int be_undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	return subject_spin();
}

static int park_an_undumpable_process(void)
{
	subject_drop_privilege();
	start(be_undumpable);
	await(subject->steps);
	open_parking();
	request(target);
	await(events[PARKING_REFUSED]);
	release_and_expect(0);
	return 0;
}

TEST(an_undumpable_process_is_refused_without_privilege)
{
	subject_start(park_an_undumpable_process);
	assert_int_equal(subject_finish(), 0);
}

#define S(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

RUN_TESTS(S(a_parked_thread_stands_still_and_its_parent_sees_nothing),
	  S(a_sleeping_thread_is_left_alone), S(a_thread_that_has_entered_epoll_wait_gets_no_eintr),
	  S(a_real_signal_still_interrupts_the_call), S(a_long_read_of_dev_zero_is_not_cut_short),
	  S(a_remainder_that_waits_can_be_parked_again_and_outlasts_ignored_signals),
	  S(a_real_signal_ends_a_remainder_with_the_true_count),
	  S(a_tracer_that_ends_leaves_a_waiting_remainder_its_true_count),
	  S(a_write_that_sigstop_has_cut_is_finished_at_the_resume),
	  S(a_child_that_exits_beside_its_parked_parent_cuts_no_siblings_call),
	  S(an_ignored_signal_for_a_parked_first_thread_cuts_no_siblings_call),
	  S(a_call_that_cannot_be_finished_is_reported),
	  S(every_call_that_can_be_cut_gives_the_result_of_an_unpaused_run),
	  S(a_thread_that_is_released_before_it_has_stopped_goes_on),
	  S(the_parent_hears_of_a_parked_thread_that_is_killed), S(no_signal_is_lost),
	  S(children_are_born_untraced), S(an_exec_beside_a_parked_sibling_finishes),
	  S(a_seize_gives_up_while_exec_waits_for_the_tracer),
	  S(a_thread_that_has_a_tracer_is_refused_and_unharmed),
	  S(a_stop_by_the_user_outlasts_the_release), S(threads_go_on_when_the_tracer_ends),
	  S(an_undumpable_process_is_refused_without_privilege))
