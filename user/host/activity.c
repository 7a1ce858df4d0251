#include "host/activity.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "host/keyfile.h"

#define CALL_ARGUMENTS 6
#define NO_TIMEOUT (-1)

/* A process that polls the kernel spends at least this part of its time there. */
#define POLLING_DIVISOR 5

/* Calls that wait for another process. Any other is taken to end by itself. */
static const struct blocking_call {
	long number;
	int timeout_argument;
	bool is_in_ms; /* so -1 means none. Otherwise it is a pointer */
} blocking_calls[] = {
	{ SYS_read, NO_TIMEOUT, false },
	{ SYS_readv, NO_TIMEOUT, false },
	{ SYS_write, NO_TIMEOUT, false },
	{ SYS_writev, NO_TIMEOUT, false },
	{ SYS_splice, NO_TIMEOUT, false },
	{ SYS_openat, NO_TIMEOUT, false },
	{ SYS_flock, NO_TIMEOUT, false },
	{ SYS_fcntl, NO_TIMEOUT, false },
	{ SYS_wait4, NO_TIMEOUT, false },
	{ SYS_waitid, NO_TIMEOUT, false },
	{ SYS_rt_sigsuspend, NO_TIMEOUT, false },
	{ SYS_rt_sigtimedwait, 2, false },
	{ SYS_futex, 3, false },
	{ SYS_ppoll, 2, false },
	{ SYS_pselect6, 4, false },
	{ SYS_epoll_pwait, 3, true },
#ifdef SYS_poll
	{ SYS_pause, NO_TIMEOUT, false },
	{ SYS_poll, 2, true },
	{ SYS_select, 4, false },
	{ SYS_epoll_wait, 3, true },
#endif
};

static int activity_read_file(int proc_fd, pid_t pid, pid_t thread, const char *file, char *text,
			      size_t size)
{
	char name[64];

	snprintf(name, sizeof(name), "%d/task/%d/%s", pid, thread, file);
	return file_read(proc_fd, name, text, size);
}

/* text is a line of /proc/PID/syscall: the number, then the arguments. */
static bool activity_call_blocks(char *text)
{
	char *rest;
	long number = strtol(text, &rest, 10);
	uint64_t arguments[CALL_ARGUMENTS];

	if (rest == text)
		return false;

	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		arguments[i] = strtoull(rest, &rest, 16);
	for (size_t i = 0; i < ARRAY_SIZE(blocking_calls); i++) {
		const struct blocking_call *call = &blocking_calls[i];

		if (call->number != number)
			continue;
		if (call->timeout_argument == NO_TIMEOUT)
			return true;

		return call->is_in_ms ? (int32_t)arguments[call->timeout_argument] < 0 :
					!arguments[call->timeout_argument];
	}
	return false;
}

static enum activity activity_of_thread(int proc_fd, pid_t pid, pid_t thread)
{
	char text[256];
	int err = activity_read_file(proc_fd, pid, thread, "status", text, sizeof(text));
	const char *line = err ? NULL : strstr(text, "\nState:\t");

	switch (line ? line[strlen("\nState:\t")] : 'X') {
	case 'R':
	case 'X': /* it has ended since it was listed, so it ran just now */
		return ACTIVITY_RUNNING;
	case 'S':
		err = activity_read_file(proc_fd, pid, thread, "syscall", text, sizeof(text));
		return !err && activity_call_blocks(text) ? ACTIVITY_BLOCKED : ACTIVITY_WAITING;
	case 'D':
		return ACTIVITY_WAITING;
	default:
		return ACTIVITY_BLOCKED;
	}
}

/* The list has parents first, and it is usually a child that works. */
enum activity activity_read(int proc_fd, const struct process_list *list,
			    const struct pid_set *apart)
{
	enum activity most = ACTIVITY_BLOCKED;

	for (size_t i = list->count; i-- && most != ACTIVITY_RUNNING;) {
		CLEANUP(process_close_threads) struct thread_reader threads = { .fd = -1 };
		pid_t thread;

		if (pid_set_has(apart, list->at[i].pid))
			continue;
		if (process_open_threads(proc_fd, list->at[i].pid, &threads))
			return ACTIVITY_RUNNING;

		while (most != ACTIVITY_RUNNING && (thread = process_next_thread(&threads))) {
			enum activity activity =
				activity_of_thread(proc_fd, list->at[i].pid, thread);

			most = MAX(most, activity);
		}
	}
	return most;
}

bool activity_has_socket(int proc_fd, const struct process *process)
{
	AUTO_CLOSEDIR DIR *fds = NULL;
	const struct dirent *entry;
	char name[32];

	snprintf(name, sizeof(name), "%d/fd", process->thread);
	fds = file_open_folder(proc_fd, name);
	while (fds && (entry = readdir(fds))) {
		char target[sizeof("socket:")] = "";

		if (strtol(entry->d_name, NULL, 10) > STDERR_FILENO &&
		    readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    text_starts_with(target, "socket:"))
			return true;
	}
	return !fds;
}

/* A busy wait takes no fault and moves no data. It watches shared memory, or asks the kernel. */
bool activity_is_spinning(int proc_fd, const struct process *process, bool shares_memory,
			  struct activity_spin *last)
{
	char name[32], io[KIB];
	uint64_t progress;

	snprintf(name, sizeof(name), "%d/io", process->pid);
	if (file_read(proc_fd, name, io, sizeof(io)))
		return false;

	progress = process->faults + keyfile_value(io, "rchar") + keyfile_value(io, "wchar");
	if (progress != last->progress) {
		*last = (struct activity_spin){ progress, process->cpu_ticks,
						process->system_ticks };
		return false;
	}
	return shares_memory || (process->system_ticks - last->system_ticks) * POLLING_DIVISOR >
					process->cpu_ticks - last->cpu_ticks;
}
