/* Tests which entries of the runtime directory are trusted, and which are removed as stale. */
#include "status/registry.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fixture.h"

static struct process read_process(int proc_fd, pid_t pid)
{
	AUTO_CLOSE int fd = process_open(proc_fd, pid);
	struct process process;

	assert_int_equal(process_read(fd, &process), 0);
	return process;
}

static int count_peer(void *count, const struct registry_peer *peer)
{
	close(peer->fd);
	++*(int *)count;
	return 0;
}

static int count_peers(void)
{
	int count = 0;

	assert_int_equal(registry_for_each(count_peer, &count), 0);
	return count;
}

TEST(a_runner_is_known_by_pid_start_and_user)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct process self = read_process(proc_fd, getpid()), reused = self;
	struct registration registration;
	FIXTURE(folder);

	reused.start_ticks++;
	setenv(REGISTRY_VARIABLE, folder.root, 1);
	assert_false(registry_has_runner(&self, geteuid()));

	assert_int_equal(registry_join(proc_fd, REGISTRY_RUNNER, &registration), 0);
	assert_true(registry_has_runner(&self, geteuid()));
	assert_false(registry_has_runner(&self, geteuid() + 1));
	assert_false(registry_has_runner(&reused, geteuid()));
	assert_int_equal(count_peers(), 1);

	registry_leave(&registration);
	assert_false(registry_has_runner(&self, geteuid()));
}

TEST(a_link_or_a_borrowed_name_is_no_runner)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	const struct process other = { .pid = 1, .start_ticks = 2 };
	struct registration registration;
	FIXTURE(folder);

	setenv(REGISTRY_VARIABLE, folder.root, 1);
	assert_int_equal(registry_join(proc_fd, REGISTRY_RUNNER, &registration), 0);
	assert_int_equal(symlinkat(registration.name, folder.fd, "runner.1.2"), 0);
	assert_false(registry_has_runner(&other, geteuid()));

	assert_int_equal(renameat(folder.fd, registration.name, folder.fd, "runner.1.2"), 0);
	assert_int_equal(count_peers(), 0);
	registry_leave(&registration);
}

/* A folder cannot be unlinked, just as another user's file cannot. */
TEST(a_runner_whose_name_is_taken_is_found_all_the_same)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct registration registration;
	FIXTURE(folder);

	setenv(REGISTRY_VARIABLE, folder.root, 1);
	assert_int_equal(registry_join(proc_fd, REGISTRY_RUNNER, &registration), 0);
	registry_leave(&registration);
	assert_int_equal(mkdirat(folder.fd, registration.name, 0700), 0);

	assert_int_equal(registry_join(proc_fd, REGISTRY_RUNNER, &registration), 0);
	assert_int_equal(count_peers(), 1);
	registry_leave(&registration);
}

TEST(the_next_runner_clears_a_killed_one_away)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct registration registration;
	struct process killed;
	FIXTURE(folder);
	pid_t pid;

	setenv(REGISTRY_VARIABLE, folder.root, 1);
	fixture_write(&folder, "runner.1.2", "not a socket");
	pid = fork();
	if (!pid) {
		registry_join(proc_fd, REGISTRY_RUNNER, &registration);
		raise(SIGKILL);
	}
	killed = read_process(proc_fd, pid);
	waitpid(pid, NULL, 0);
	assert_true(registry_has_runner(&killed, geteuid()));
	assert_int_equal(count_peers(), 0);

	assert_int_equal(registry_join(proc_fd, REGISTRY_RUNNER, &registration), 0);
	assert_false(registry_has_runner(&killed, geteuid()));
	assert_int_equal(faccessat(folder.fd, "runner.1.2", F_OK, 0), 0);
	registry_leave(&registration);
}

RUN_TESTS(T(a_runner_is_known_by_pid_start_and_user), T(a_link_or_a_borrowed_name_is_no_runner),
	  T(a_runner_whose_name_is_taken_is_found_all_the_same),
	  T(the_next_runner_clears_a_killed_one_away))
