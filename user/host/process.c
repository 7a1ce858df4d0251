#include "host/process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/log.h"

/* From the kernel's sched.h. */
#define PF_FORKNOEXEC 0x40

/* Fields of stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_FLAGS = 9,
	STAT_FAULTS = 10,
	STAT_CHILD_FAULTS = 11,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_STACK = 28,
};

int process_open_proc(void)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char self[16] = "";

	if (proc_fd < 0)
		return log_errno(last_error(), "cannot open /proc");

	/* With another namespace's /proc, every pid read there would name the wrong process. */
	if (readlinkat(proc_fd, "self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return log_fail(
			-ESRCH,
			"/proc does not show this pid namespace, so jobs cannot be seen: mount its own /proc");
	if (faccessat(proc_fd, "thread-self/children", R_OK, 0))
		return log_fail(-ENOSYS,
				"this kernel lacks CONFIG_PROC_CHILDREN, so jobs cannot be seen");

	return fd_take(&proc_fd);
}

bool process_hides_others(int proc_fd)
{
	char text[8];

	return file_read(proc_fd, "1/stat", text, sizeof(text));
}

int process_open(int proc_fd, pid_t pid)
{
	char name[16];

	snprintf(name, sizeof(name), "%d", pid);
	return file_open_folder_fd(proc_fd, name);
}

int process_read(int process_fd, struct process *process)
{
	const char *fields[STAT_STACK + 1];
	char text[KIB];
	char *rest;
	int err = file_read(process_fd, "stat", text, sizeof(text));

	if (err)
		return err;

	/* The command name can contain ')', but no later field can. */
	rest = strrchr(text, ')');
	if (!rest || !rest[1])
		return -EBADMSG;

	rest += 2;
	for (size_t i = STAT_STATE; i < ARRAY_SIZE(fields); i++) {
		fields[i] = strsep(&rest, " ");
		if (!fields[i])
			return -EBADMSG;
	}

	*process = (struct process){
		.pid = (pid_t)strtol(text, NULL, 10),
		.parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10),
		.start_ticks = strtoull(fields[STAT_START], NULL, 10),
		.threads = strtoull(fields[STAT_THREADS], NULL, 10),
		.stack_address = strtoull(fields[STAT_STACK], NULL, 10),
		.system_ticks = strtoull(fields[STAT_SYSTEM_TIME], NULL, 10),
		.faults = strtoull(fields[STAT_FAULTS], NULL, 10),
		.has_reaped = strtoull(fields[STAT_CHILD_FAULTS], NULL, 10),
		.group = (pid_t)strtol(fields[STAT_GROUP], NULL, 10),
		.traced = *fields[STAT_STATE] == 't',
		.stopped = *fields[STAT_STATE] == 'T',
		.zombie_leader = *fields[STAT_STATE] == 'Z',
		.forked = strtoull(fields[STAT_FLAGS], NULL, 10) & PF_FORKNOEXEC,
	};
	process->thread = process->pid;
	process->cpu_ticks = strtoull(fields[STAT_USER_TIME], NULL, 10) + process->system_ticks;
	return 0;
}

int process_read_pid(int proc_fd, pid_t pid, struct process *process)
{
	AUTO_CLOSE int fd = process_open(proc_fd, pid);

	return fd < 0 ? fd : process_read(fd, process);
}

int process_open_threads(int proc_fd, pid_t pid, struct thread_reader *threads)
{
	char name[32];

	snprintf(name, sizeof(name), "%d/task", pid);
	threads->offset = threads->size = 0;
	threads->fd = file_open_folder_fd(proc_fd, name);
	return MIN(threads->fd, 0);
}

pid_t process_next_thread(struct thread_reader *threads)
{
	pid_t thread = 0;

	while (!thread) {
		const struct dirent64 *entry;

		if (threads->offset >= threads->size) {
			threads->offset = 0;
			threads->size =
				getdents64(threads->fd, threads->entries, sizeof(threads->entries));
			if (threads->size <= 0)
				return 0;
		}
		entry = (void *)(threads->entries + threads->offset);
		threads->offset += entry->d_reclen;
		thread = (pid_t)strtol(entry->d_name, NULL, 10);
	}
	return thread;
}

void process_close_threads(struct thread_reader *threads)
{
	fd_close(&threads->fd);
}

int process_signal(int proc_fd, const struct process *process, int signal)
{
	AUTO_CLOSE int fd = process_open(proc_fd, process->pid);
	struct process now = { 0 };
	int err = fd < 0 ? fd : process_read(fd, &now);

	if (err == -EMFILE || err == -ENFILE || err == -ENOMEM)
		return err;
	if (err || now.start_ticks != process->start_ticks)
		return -ESRCH;

	return pidfd_send_signal(fd, signal, NULL, 0) ? last_error() : 0;
}

void process_kill_and_release(int proc_fd, const struct process *process)
{
	/*
	 * Open the pidfd first. If process_signal() then confirms the process, the pidfd is right
	 * too.
	 */
	AUTO_CLOSE int pidfd = pidfd_open(process->pid, 0);

	if (!process_signal(proc_fd, process, SIGKILL) && pidfd >= 0)
		process_mrelease(pidfd, 0);
}

int process_list_add(struct process_list *list, const struct process *process)
{
	struct process *at = array_make_room(list->at, list->count, sizeof(*at));

	if (!at)
		return -ENOMEM;

	list->at = at;
	list->at[list->count++] = *process;
	return 0;
}

void process_list_free(struct process_list *list)
{
	free(list->at);
	*list = (struct process_list){ 0 };
}
