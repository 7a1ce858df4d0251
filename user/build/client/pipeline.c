#include "build/client/pipeline.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "build/client/step_outputs.h"
#include "host/tree.h"

#define MAX_STAGES 16
#define END_WAIT_MS 1000

static bool pipeline_stat(int proc_fd, pid_t pid, int fd, struct stat *file)
{
	char name[48];

	snprintf(name, sizeof(name), "%d/fd/%d", pid, fd);
	return !fstatat(proc_fd, name, file, 0);
}

/* Returns the sibling whose stdin is the pipe, or 0. */
static pid_t pipeline_find_reader(int proc_fd, const struct process_list *relatives,
				  const struct stat *pipe)
{
	struct stat input;

	for (size_t i = 0; i < relatives->count; i++) {
		const struct process *process = &relatives->at[i];

		if (process->parent == getppid() &&
		    pipeline_stat(proc_fd, process->pid, STDIN_FILENO, &input) &&
		    stat_is_same_file(&input, pipe))
			return process->pid;
	}
	return 0;
}

/* Returns the last process of the pipeline, or 0 if that does not write to a file of its own. */
static pid_t pipeline_find_end(int proc_fd)
{
	CLEANUP(process_list_free) struct process_list relatives = { 0 };
	struct stat output, shells_output = { 0 };
	pid_t last = 0;

	if (fstat(STDOUT_FILENO, &output) || !S_ISFIFO(output.st_mode))
		return 0;

	/* A pipe that the parent has too is the build's own output. */
	pipeline_stat(proc_fd, getppid(), STDOUT_FILENO, &shells_output);
	if (stat_is_same_file(&output, &shells_output))
		return 0;

	tree_list(proc_fd, getppid(), &relatives);
	for (int stage = 0; stage < MAX_STAGES && S_ISFIFO(output.st_mode); stage++) {
		last = pipeline_find_reader(proc_fd, &relatives, &output);
		if (!last || !pipeline_stat(proc_fd, last, STDOUT_FILENO, &output))
			return 0;
	}
	return S_ISREG(output.st_mode) && !stat_is_same_file(&output, &shells_output) ? last : 0;
}

void pipeline_backdate_target(void)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	pid_t last = pipeline_find_end(proc_fd);
	AUTO_CLOSE int last_fd = last ? pidfd_open(last, 0) : -1;
	AUTO_CLOSE int target_fd = -1;
	char name[48];

	if (last_fd < 0)
		return;

	snprintf(name, sizeof(name), "%d/fd/%d", last, STDOUT_FILENO);
	target_fd = openat(proc_fd, name, O_WRONLY | O_CLOEXEC);
	close(STDOUT_FILENO);
	poll(&(struct pollfd){ .fd = last_fd, .events = POLLIN }, 1, END_WAIT_MS);
	step_outputs_backdate(target_fd);
}
