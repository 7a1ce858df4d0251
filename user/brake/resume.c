#include "brake/resume.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/keyfile.h"

/* How long a parent may take between seeing its child stop and stopping itself. */
#define PARENT_DELAY_NS (2 * SECOND_NS)

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define STOP_SIGNALS \
	(SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

static void resume_read(const struct resumer *resumer, pid_t pid, const char *file, char *text,
			size_t size)
{
	char name[32];

	snprintf(name, sizeof(name), "%d/%s", pid, file);
	file_read(resumer->proc_fd, name, text, size);
}

/*
 * A stop signal for a process that is already stopped stays pending, and SIGCONT would discard it.
 * BPF signals single threads, so one that is pending for the whole process is somebody else's.
 */
static bool resume_is_suspended_by_others(const struct resumer *resumer, pid_t pid)
{
	char text[4 * KIB];
	uint64_t pending;

	resume_read(resumer, pid, "status", text, sizeof(text));
	return !keyfile_find_signals(text, "ShdPnd", &pending) && pending & STOP_SIGNALS;
}

/* The last field of stat holds the stop signal until the parent has collected it with wait(). */
static bool resume_parent_saw_stop(const struct resumer *resumer, pid_t pid)
{
	char text[KIB];
	const char *last;

	resume_read(resumer, pid, "stat", text, sizeof(text));
	last = strrchr(text, ' ');
	return last && !strtol(last, NULL, 10);
}

static bool resume_refresh(const struct resumer *resumer, struct process *process)
{
	uint64_t start_ticks = process->start_ticks;

	return !process_read_pid(resumer->proc_fd, process->pid, process) &&
	       process->start_ticks == start_ticks;
}

static void resume_watch_parent(struct resumer *resumer, const struct process *child, pid_t root)
{
	struct resume_parent entry = { .child = *child,
				       .root = root,
				       .until_ns = clock_now_ns() + PARENT_DELAY_NS };

	if (child->parent == root || child->parent <= 1 || resumer->count == RESUME_MAX_PARENTS ||
	    process_read_pid(resumer->proc_fd, child->parent, &entry.parent))
		return;

	/* If the parent has not seen its child stop, somebody else has suspended it. */
	if (!entry.parent.stopped || resume_parent_saw_stop(resumer, child->pid))
		resumer->parents[resumer->count++] = entry;
}

static int resume_one(struct resumer *resumer, const struct process *process, pid_t root)
{
	struct process now = *process;
	bool is_held = false;
	int err;

	if (resume_refresh(resumer, &now)) {
		if (resume_is_suspended_by_others(resumer, now.pid))
			return 0;

		resume_watch_parent(resumer, &now, root);
		is_held = resumer->parking;
	}

	if (is_held)
		parking_hold_process(resumer->parking, now.pid, UINT32_MAX);
	err = process_signal(resumer->proc_fd, process, SIGCONT);
	if (is_held)
		parking_release_process(resumer->parking, now.pid);
	return err == -ESRCH || err == -EPERM ? 0 : err;
}

void resume_late_parents(struct resumer *resumer)
{
	for (size_t i = 0; i < resumer->count;) {
		struct resume_parent entry = resumer->parents[i];
		bool exists = resume_refresh(resumer, &entry.parent);

		if (exists && !entry.parent.stopped && clock_now_ns() < entry.until_ns) {
			i++;
			continue;
		}

		/* If the child has stopped again, as by Ctrl-Z, the parent stays stopped. */
		resumer->parents[i] = resumer->parents[--resumer->count];
		if (exists && entry.parent.stopped &&
		    !(resume_refresh(resumer, &entry.child) && entry.child.stopped))
			resume_one(resumer, &entry.parent, entry.root);
	}
}

int resume_process(struct resumer *resumer, const struct process *process, pid_t root)
{
	int err = resume_one(resumer, process, root);

	resume_late_parents(resumer);
	return err;
}
