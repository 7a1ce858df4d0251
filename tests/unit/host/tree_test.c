#include "host/tree.h"

#include <signal.h>
#include <sys/wait.h>

#include "fixture.h"
#include "host/usage.h"

/* Above any real pid, so that kcmp finds no such process. */
#define ROOT 5000000

static void write_process(const struct fixture *proc, int pid, int parent, const char *name,
			  int flags, const char *children)
{
	char path[64];

	snprintf(path, sizeof(path), "%d/stat", pid);
	fixture_write(proc, path,
		      "%d (%s) S %d 0 0 0 0 %d 0 0 0 0 0 0 0 0 20 0 1 0 77 0 0 0 0 0 0 0\n", pid,
		      name, parent, flags);
	snprintf(path, sizeof(path), "%d/task/%d/children", pid, pid);
	fixture_write(proc, path, "%s", children);
}

TEST(odd_names_do_not_confuse_and_a_reused_pid_is_left_out)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	FIXTURE(proc);

	write_process(&proc, ROOT, 1, "reaper", 0, "5000001 ");
	write_process(&proc, ROOT + 1, ROOT, ") R 1", 0, "5000002 5000003 5000004 ");
	write_process(&proc, ROOT + 2, ROOT + 1, "a b\n\xc3", 0, "");
	write_process(&proc, ROOT + 3, 42, "stranger", 0, "");

	assert_int_equal(tree_list(proc.fd, ROOT, &list), 0);
	assert_int_equal(list.count, 2);
	assert_int_equal(list.at[0].parent, ROOT);
	assert_int_equal(list.at[1].pid, ROOT + 2);
	assert_int_equal(list.at[1].start_ticks, 77);
}

TEST(pages_shared_by_fork_count_once_and_files_never)
{
	const char *status = "RssAnon:\t204800 kB\nRssFile:\t512000 kB\nRssShmem:\t0 kB\n";
	const char *rollup = "Pss: 999999 kB\nPss_Dirty: 9 kB\nPss_Anon: 102400 kB\nLazyFree: 0 kB";
	struct usage usage;
	FIXTURE(proc);

	write_process(&proc, ROOT, 1, "reaper", 0, "5000001 ");
	write_process(&proc, ROOT + 1, ROOT, "parent", 0, "5000002 ");
	write_process(&proc, ROOT + 2, ROOT + 1, "child", 0x40, "");
	fixture_write(&proc, "5000001/status", "%s", status);
	fixture_write(&proc, "5000002/status", "%s", status);
	fixture_write(&proc, "5000001/smaps_rollup", "%s", rollup);
	fixture_write(&proc, "5000002/smaps_rollup", "%s", rollup);

	assert_int_equal(usage_walk(proc.fd, ROOT, &(struct usage_walk_options){ 0 }, &usage), 0);
	assert_int_equal(usage.bytes, 200 * MIB);
}

TEST(a_signal_needs_the_right_start_time)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct process child, namesake;
	AUTO_CLOSE int fd = -1;
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(pause());

	fd = process_open(proc_fd, pid);
	assert_int_equal(process_read(fd, &child), 0);
	namesake = child;
	namesake.start_ticks--;

	assert_int_equal(process_signal(proc_fd, &namesake, SIGKILL), -ESRCH);
	assert_int_equal(process_signal(proc_fd, &child, SIGTERM), 0);
	waitpid(pid, &status, 0);
	assert_int_equal(WTERMSIG(status), SIGTERM);
}

RUN_TESTS(T(odd_names_do_not_confuse_and_a_reused_pid_is_left_out),
	  T(pages_shared_by_fork_count_once_and_files_never),
	  T(a_signal_needs_the_right_start_time))
