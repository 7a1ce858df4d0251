#include "host/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

#define STOP_TRIES 100
#define STOP_WAIT_US 200
#define SUSPEND_PASSES 4
#define REAP_WAIT_US 1000

struct walk {
	int proc_fd;
	pid_t root;
	const struct pid_set *skipped;
	struct process_list *list;
};

static int tree_add_child(const struct walk *walk, pid_t parent, pid_t pid)
{
	struct process child;
	int err;

	if (pid_set_has(walk->skipped, pid))
		return 0;

	err = process_read_pid(walk->proc_fd, pid, &child);
	if (err)
		return tree_ignore_exited(err);

	/* The pid may have been reused since it was listed. An orphan has moved to the root. */
	if (child.parent != parent && child.parent != walk->root)
		return 0;

	return process_list_add(walk->list, &child);
}

static int tree_add_thread_children(const struct walk *walk, struct process *parent, pid_t thread)
{
	AUTO_FCLOSE FILE *children = NULL;
	AUTO_FREE char *word = NULL;
	size_t size = 0;
	char name[64];
	int err = 0;

	snprintf(name, sizeof(name), "%d/task/%d/children", parent->pid, thread);
	children = file_open_stream(walk->proc_fd, name);
	if (!children)
		return tree_ignore_exited(last_error());

	while (!err && getdelim(&word, &size, ' ', children) > 0) {
		parent->children++;
		parent->last_child = (pid_t)strtol(word, NULL, 10);
		err = tree_add_child(walk, parent->pid, parent->last_child);
	}
	return err;
}

/* Each thread has children of its own. */
static int tree_add_children(const struct walk *walk, struct process *parent)
{
	CLEANUP(process_close_threads) struct thread_reader threads = { .fd = -1 };
	pid_t thread;
	int err;

	if (parent->threads <= 1)
		return tree_add_thread_children(walk, parent, parent->pid);

	err = tree_ignore_exited(process_open_threads(walk->proc_fd, parent->pid, &threads));
	while (!err && (thread = process_next_thread(&threads))) {
		if (parent->zombie_leader && thread != parent->pid)
			parent->thread = thread;
		err = tree_add_thread_children(walk, parent, thread);
	}
	return err;
}

int tree_list_except(int proc_fd, pid_t root, const struct pid_set *skipped,
		     struct process_list *list)
{
	struct walk walk = { .proc_fd = proc_fd, .root = root, .skipped = skipped, .list = list };
	int err;

	list->count = 0;
	err = tree_add_thread_children(&walk, &(struct process){ .pid = root }, root);
	for (size_t i = 0; !err && i < list->count; i++) {
		/* The list may move as it grows. */
		struct process parent = list->at[i];

		err = tree_add_children(&walk, &parent);
		list->at[i] = parent;
	}
	return err;
}

int tree_list_only(int proc_fd, pid_t pid, struct process_list *list)
{
	CLEANUP(process_close_threads) struct thread_reader threads = { .fd = -1 };
	struct process process;
	int err = process_read_pid(proc_fd, pid, &process);

	list->count = 0;
	if (err)
		return tree_ignore_exited(err);

	if (process.zombie_leader && !process_open_threads(proc_fd, pid, &threads)) {
		for (pid_t thread; (thread = process_next_thread(&threads));)
			process.thread = thread;
	}
	return process_list_add(list, &process);
}

int tree_list(int proc_fd, pid_t root, struct process_list *list)
{
	return tree_list_except(proc_fd, root, NULL, list);
}

int tree_signal(int proc_fd, pid_t root, int signal)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	int err = tree_list(proc_fd, root, &list);

	for (size_t i = 0; i < list.count; i++)
		err = tree_ignore_exited(process_signal(proc_fd, &list.at[i], signal)) ?: err;
	return err;
}

/* A process in a long system call stops late, but cannot see its children stop meanwhile. */
static void tree_await_stop(int proc_fd, const struct process *process)
{
	struct process now;

	for (int try = 0; try < STOP_TRIES && !process_read_pid(proc_fd, process->pid, &now) &&
			  !now.stopped && !now.traced;
	     try++)
		usleep(STOP_WAIT_US);
}

void tree_await_stops(int proc_fd, const struct process_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		if (!list->at[i].zombie_leader)
			tree_await_stop(proc_fd, &list->at[i]);
	}
}

static bool tree_lists(const struct process_list *list, const struct process *process)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->at[i].pid == process->pid &&
		    list->at[i].start_ticks == process->start_ticks)
			return true;
	}
	return false;
}

static int tree_suspend_listed(int proc_fd, const struct process_list *list,
			       struct process_list *suspended)
{
	pid_t awaited = 0;
	int err = 0;

	for (size_t i = 0; !err && i < list->count; i++) {
		const struct process *process = &list->at[i];

		if (process->stopped || tree_lists(suspended, process))
			continue;

		for (size_t parent = 0; process->parent != awaited && parent < i; parent++) {
			if (list->at[parent].pid == process->parent)
				tree_await_stop(proc_fd, &list->at[parent]);
		}
		awaited = process->parent;
		err = process_list_add(suspended, process) ?:
			      tree_ignore_exited(process_signal(proc_fd, process, SIGSTOP));
	}
	return err;
}

int tree_suspend(int proc_fd, pid_t root, struct process_list *suspended)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	size_t count_before;
	int err, passes = 0;

	/* A process may fork between the listing and its signal. */
	do {
		count_before = suspended->count;
		err = tree_list(proc_fd, root, &list) ?:
			      tree_suspend_listed(proc_fd, &list, suspended);
	} while (!err && suspended->count > count_before && ++passes < SUSPEND_PASSES);

	return err;
}

int tree_continue(int proc_fd, struct process_list *suspended)
{
	int err = 0;

	while (!err && suspended->count) {
		err = tree_ignore_exited(
			process_signal(proc_fd, &suspended->at[suspended->count - 1], SIGCONT));
		suspended->count -= !err;
	}
	return err;
}

int tree_continue_all(int proc_fd, pid_t root)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	return tree_list(proc_fd, root, &list) ?: tree_continue(proc_fd, &list);
}

void tree_kill(int proc_fd, pid_t root)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	/*
	 * Kill all before releasing any memory, which is slow, so that none runs in the meantime.
	 */
	tree_list(proc_fd, root, &list);
	for (size_t i = 0; i < list.count; i++)
		process_signal(proc_fd, &list.at[i], SIGKILL);
	for (size_t i = 0; i < list.count; i++)
		process_kill_and_release(proc_fd, &list.at[i]);
}

void tree_kill_and_reap(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0) {
		AUTO_CLOSE int proc_fd = pid ? -1 : file_open_folder_fd(AT_FDCWD, "/proc");

		if (!pid) {
			tree_kill(proc_fd, getpid());
			usleep(REAP_WAIT_US);
		}
	}
}

void tree_end_and_reap(int proc_fd, uint64_t grace_ns)
{
	uint64_t until_ns = clock_now_ns() + grace_ns;
	pid_t pid;

	tree_signal(proc_fd, getpid(), SIGTERM);
	tree_continue_all(proc_fd, getpid());
	while (clock_now_ns() < until_ns && (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0) {
		if (!pid)
			usleep(REAP_WAIT_US);
	}
	tree_kill_and_reap();
}
