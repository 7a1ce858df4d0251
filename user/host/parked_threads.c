#include "host/parked_threads.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "host/interrupted_call.h"
#include "host/keyfile.h"

/* The start of /proc/PID/status, which has the name and the state. */
#define STATUS_HEAD_BYTES 160

static void parked_threads_report(struct parked_threads *threads, enum parking_event event,
				  const struct parking_target *target)
{
	threads->config->report(threads->config->context, event, target);
	threads->has_reported = true;
}

static struct parked_thread *parked_threads_find(struct parked_threads *threads, pid_t thread)
{
	for (size_t i = 0; i < threads->count; i++) {
		if (threads->all[i].target.thread == thread)
			return &threads->all[i];
	}
	return NULL;
}

static void parked_threads_forget(struct parked_threads *threads, struct parked_thread *entry)
{
	*entry = threads->all[--threads->count];
}

static int parked_threads_read(const struct parked_threads *threads,
			       const struct parking_target *target, const char *file, char *text,
			       size_t size)
{
	char name[64];

	snprintf(name, sizeof(name), "%d/task/%d/%s", target->pid, target->thread, file);
	return file_read(threads->config->proc_fd, name, text, size);
}

/*
 * The thread's state letter, with X if it has gone and R if that cannot be read. This reads status
 * and not stat, because stat waits for exec.
 */
static char parked_threads_read_state(const struct parked_threads *threads,
				      const struct parking_target *target)
{
	char text[STATUS_HEAD_BYTES];
	int err = parked_threads_read(threads, target, "status", text, sizeof(text));
	const char *state = strstr(text, "\nState:\t");

	if (err == -ENOENT || err == -ESRCH)
		return 'X';

	return (char)(state ? state[strlen("\nState:\t")] : 'R');
}

static enum parking_event parked_threads_seize(struct parked_threads *threads,
					       const struct parking_target *target)
{
	char state = parked_threads_read_state(threads, target);
	int err;

	/* A sleeper may be half way through a write, which an interrupt would cut short. */
	if (strchr("TZX", state) || (state == 'S' && !target->even_if_asleep))
		return PARKING_SKIPPED;
	if (threads->obstacle || threads->count == PARKED_THREADS_MAX)
		return PARKING_REFUSED;

	err = seize_and_interrupt(threads->timer, target->thread);
	if (!err) {
		threads->all[threads->count++] = (struct parked_thread){ .target = *target };
		return PARKING_PARKED;
	}

	/* A thread that has just exited gives EPERM too. */
	if (err == -EAGAIN || err == -ESRCH ||
	    strchr("ZX", parked_threads_read_state(threads, target)))
		return PARKING_SKIPPED;

	return PARKING_REFUSED;
}

void parked_threads_add(struct parked_threads *threads, const struct parking_target *target)
{
	struct parked_thread *entry = parked_threads_find(threads, target->thread);

	/* A sibling's exec takes over a parked leader's number, and the tracer is not told. */
	if (entry && ptrace(PTRACE_INTERRUPT, target->thread, 0, 0)) {
		parked_threads_forget(threads, entry);
		entry = NULL;
	}

	if (!entry) {
		parked_threads_report(threads, parked_threads_seize(threads, target), target);
	} else if (entry->is_released) {
		entry->is_released = false;
		parked_threads_report(threads, PARKING_PARKED, target);
	}
}

/* If the detach fails, the thread is dying, and parked_threads_collect() will reap it. */
static void parked_threads_detach(struct parked_threads *threads, struct parked_thread *entry)
{
	ptrace(PTRACE_DETACH, entry->target.thread, 0, 0);
	parked_threads_forget(threads, entry);
}

void parked_threads_release(struct parked_threads *threads, pid_t pid, uint32_t group)
{
	for (size_t i = threads->count; i--;) {
		struct parked_thread *entry = &threads->all[i];

		if (pid ? entry->target.pid != pid : entry->target.group != group)
			continue;

		entry->is_released = true;
		if (entry->has_stopped)
			parked_threads_detach(threads, entry);
	}
}

static bool parked_threads_has_relatives(const struct parked_threads *threads,
					 const struct parking_target *target)
{
	char text[4 * KIB];

	if (parked_threads_read(threads, target, "children", text, 2) || *text)
		return true;

	return parked_threads_read(threads, target, "status", text, sizeof(text)) ||
	       keyfile_value(text, "Threads") != 1;
}

/* Whether the program that a traced process has just started would have raised its privilege. */
static bool parked_threads_exec_was_changed(pid_t pid)
{
	struct stat program;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return !seize_is_privileged() &&
	       (stat(path, &program) || program.st_mode & (S_ISUID | S_ISGID) ||
		getxattr(path, "security.capability", NULL, 0) > 0);
}

/* exec gives a thread the number of its process, and ends the thread that had that number. */
static void parked_threads_follow_exec(struct parked_threads *threads, pid_t pid)
{
	struct parked_thread *entry = parked_threads_find(threads, pid);
	unsigned long former = 0;

	if (ptrace(PTRACE_GETEVENTMSG, pid, 0, &former) || (pid_t)former == pid)
		return;

	if (entry)
		parked_threads_forget(threads, entry);
	entry = parked_threads_find(threads, (pid_t)former);
	if (entry)
		entry->target.thread = pid;
}

static void parked_threads_note_stop(struct parked_threads *threads, struct parked_thread *entry,
				     int ptrace_event)
{
	const struct parking_target *target = &entry->target;

	entry->has_stopped = true;
	if (ptrace_event == PTRACE_EVENT_EXEC ?
		    parked_threads_exec_was_changed(target->pid) :
		    !interrupted_call_repair(threads->config->proc_fd, target->thread))
		parked_threads_report(threads, PARKING_DISTURBED, target);
	else if (parked_threads_has_relatives(threads, target))
		parked_threads_report(threads, PARKING_EXPOSED, target);

	if (entry->is_released)
		parked_threads_detach(threads, entry);
}

static void parked_threads_handle(struct parked_threads *threads, pid_t thread, int status)
{
	int ptrace_event = status >> 16;
	struct parked_thread *entry;

	/*
	 * A signal came before the interrupt. It is handed on at once, so that highwater's death
	 * cannot lose it. The new interrupt stops the thread before it runs any code.
	 */
	if (WIFSTOPPED(status) && !ptrace_event) {
		ptrace(PTRACE_INTERRUPT, thread, 0, 0);
		ptrace(PTRACE_CONT, thread, 0, WSTOPSIG(status));
		return;
	}

	if (ptrace_event == PTRACE_EVENT_EXEC)
		parked_threads_follow_exec(threads, thread);
	entry = parked_threads_find(threads, thread);
	if (entry && WIFSTOPPED(status))
		parked_threads_note_stop(threads, entry, ptrace_event);
	else if (entry)
		parked_threads_forget(threads, entry);
	else if (WIFSTOPPED(status))
		ptrace(PTRACE_DETACH, thread, 0, 0);
}

/* The real parent hears of a tracee's death only after this. __WNOTHREAD leaves out our children.
 */
void parked_threads_collect(struct parked_threads *threads)
{
	pid_t thread;
	int status;

	while ((thread = waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD)) > 0)
		parked_threads_handle(threads, thread, status);
}
