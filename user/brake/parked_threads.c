#include "brake/parked_threads.h"

#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "host/keyfile.h"
#include "host/process.h"

/* The start of /proc/PID/status, which has the name and the state. */
#define STATUS_HEAD_BYTES 160
#define STATUS_BYTES (4 * KIB)

#define END_WAIT_MS 1000

/* Parking more siblings than this, against a rare signal, would delay other requests. */
#define MAX_SIBLINGS 128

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

/* A thread in one of skipped_states is left alone. */
static enum parking_event parked_threads_seize(struct parked_threads *threads,
					       const struct parking_target *target,
					       const char *skipped_states)
{
	int err;

	if (strchr(skipped_states, parked_threads_read_state(threads, target)))
		return PARKING_SKIPPED;
	if (threads->obstacle || threads->count == PARKED_THREADS_MAX)
		return PARKING_REFUSED;

	err = seize_and_interrupt(threads->timer, target->thread);
	if (!err) {
		threads->all[threads->count++] = (struct parked_thread){ .target = *target };
		return PARKING_PARKED;
	}

	/* A thread that has just exited gives EPERM too, and so does one that a rewind holds. */
	if (err == -EAGAIN || err == -ESRCH ||
	    seize_find_tracer(threads->config->proc_fd, target->thread) == SEIZE_TRACER_OWN ||
	    strchr("ZX", parked_threads_read_state(threads, target)))
		return PARKING_SKIPPED;

	return PARKING_REFUSED;
}

/* Returns false if the thread was parked already. Otherwise sets *event. */
static bool parked_threads_park(struct parked_threads *threads, const struct parking_target *target,
				const char *skipped_states, enum parking_event *event)
{
	struct parked_thread *entry = parked_threads_find(threads, target->thread);

	/* A sibling's exec takes over a parked leader's number, and the tracer is not told. */
	if (entry && ptrace(PTRACE_INTERRUPT, target->thread, 0, 0)) {
		parked_threads_forget(threads, entry);
		entry = NULL;
	}
	if (entry && !entry->is_released)
		return false;

	*event = entry ? PARKING_PARKED : parked_threads_seize(threads, target, skipped_states);
	if (entry) {
		entry->is_released = false;
		entry->target = *target;
	}
	return true;
}

void parked_threads_add(struct parked_threads *threads, const struct parking_target *target)
{
	struct parked_thread *entry;
	enum parking_event event;

	if (parked_threads_park(threads, target, target->even_if_asleep ? "TZX" : "STZX", &event))
		parked_threads_report(threads, event, target);

	entry = parked_threads_find(threads, target->thread);
	if (entry)
		entry->has_grown = true;
}

/* A 32-bit thread has fewer registers, and is left out. */
pid_t parked_threads_read_registers(const struct parked_threads *threads,
				    const struct parking_target *target,
				    struct parked_registers *result)
{
	pid_t running = 0;

	for (const struct parked_thread *entry = threads->all;
	     entry < threads->all + threads->count; entry++) {
		struct iovec registers = { &result->registers, sizeof(result->registers) };

		if (!entry->has_grown || entry->is_released ||
		    (target->pid ? entry->target.pid != target->pid :
				   entry->target.group != target->group))
			continue;

		if (ptrace(PTRACE_GETREGSET, entry->target.thread, NT_PRSTATUS, &registers)) {
			running = entry->target.thread;
		} else if (registers.iov_len == sizeof(result->registers)) {
			result->thread = entry->target.thread;
			return 0;
		}
	}
	return running;
}

void parked_threads_add_process(struct parked_threads *threads, pid_t pid, uint32_t group)
{
	struct parking_target target = { .pid = pid, .group = group };
	CLEANUP(process_close_threads) struct thread_reader reader;
	enum parking_event event;

	process_open_threads(threads->config->proc_fd, pid, &reader);
	while ((target.thread = process_next_thread(&reader)))
		parked_threads_park(threads, &target, "ZX", &event);
}

/*
 * A thread whose call was cut stays traced until that is finished. If the detach fails, the thread
 * is dying, and parked_threads_collect() will reap it.
 */
static void parked_threads_detach(struct parked_threads *threads, struct parked_thread *entry)
{
	if (call_finisher_start(&entry->finisher)) {
		entry->has_stopped = false;
		return;
	}

	ptrace(PTRACE_DETACH, entry->target.thread, 0, 0);
	parked_threads_forget(threads, entry);
}

void parked_threads_regroup(struct parked_threads *threads, pid_t pid, uint32_t group)
{
	for (size_t i = 0; i < threads->count; i++) {
		struct parked_thread *entry = &threads->all[i];

		if (entry->target.pid != pid || entry->is_released)
			continue;

		entry->target.group = group;
		parked_threads_report(threads, PARKING_PARKED, &entry->target);
	}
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

static bool parked_threads_catches(const char *status, int signal)
{
	uint64_t caught;

	return keyfile_find_signals(status, "SigCgt", &caught) || caught & UINT64_C(1)
										   << (signal - 1);
}

/*
 * The kernel drops a signal that would be ignored, unless it is addressed to a traced thread. It
 * addresses SIGCHLD to the thread that has forked, and a signal for the process to its first
 * thread. If that one is parked, the signal wakes a sibling and cuts its call. So the siblings are
 * parked too.
 */
static void parked_threads_consider_relatives(struct parked_threads *threads,
					      struct parking_target target, bool stays_parked)
{
	char text[STATUS_BYTES];
	bool has_children = parked_threads_read(threads, &target, "children", text, 2) || *text;
	uint64_t count = parked_threads_read(threads, &target, "status", text, sizeof(text)) ?
				 0 :
				 keyfile_value(text, "Threads");
	bool may_get_signals = (has_children && !parked_threads_catches(text, SIGCHLD)) ||
			       (target.thread == target.pid && count <= MAX_SIBLINGS);

	if (has_children || count != 1)
		parked_threads_report(threads, PARKING_HAS_RELATIVES, &target);
	if (STOPPED_CALL_CAN_REPEAT && stays_parked && count > 1 && may_get_signals)
		parked_threads_add_process(threads, target.pid, target.group);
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

static void parked_threads_note_first_stop(struct parked_threads *threads,
					   struct parked_thread *entry, int ptrace_event)
{
	const struct parking_target target = entry->target;
	struct call_finisher *finisher = &entry->finisher;
	bool is_released = entry->is_released;

	entry->has_stopped = true;
	finisher->call = (struct stopped_call){ .proc_fd = threads->config->proc_fd,
						.pid = target.pid,
						.thread = target.thread };
	if (ptrace_event == PTRACE_EVENT_EXEC ?
		    parked_threads_exec_was_changed(target.pid) :
		    interrupted_call_examine(&finisher->call, &finisher->rest) == CALL_SPOILED)
		parked_threads_report(threads, PARKING_DISTURBED, &target);

	if (is_released)
		parked_threads_detach(threads, entry);
	parked_threads_consider_relatives(threads, target, !is_released);
}

/* Any signal but the two traps means that somebody has suspended the process, which cuts a call. */
static void parked_threads_note_remainder_stop(struct parked_threads *threads,
					       struct parked_thread *entry, int signal)
{
	if (signal != CALL_FINISHER_TRAP) {
		call_finisher_restore(&entry->finisher);
		entry->finisher.has_ended = signal != SIGTRAP && entry->is_released;
	} else if (!call_finisher_on_trap(&entry->finisher, !entry->is_released)) {
		return;
	}

	entry->has_stopped = true;
	if (entry->is_released)
		parked_threads_detach(threads, entry);
}

/*
 * A signal is handed on at once, so that highwater's death cannot lose it. The new interrupt stops
 * the thread before it runs any code. A signal that has a handler, or that suspends, ends a
 * remainder: it would have cut the call without parking too.
 */
static void parked_threads_hand_on(struct parked_threads *threads, pid_t thread, int signal)
{
	struct parked_thread *entry = parked_threads_find(threads, thread);
	char status[STATUS_BYTES];

	if (entry && entry->finisher.is_running) {
		call_finisher_restore(&entry->finisher);
		parked_threads_read(threads, &entry->target, "status", status, sizeof(status));
		entry->finisher.has_ended = (signal >= SIGSTOP && signal <= SIGTTOU) ||
					    parked_threads_catches(status, signal);
	}

	ptrace(PTRACE_INTERRUPT, thread, 0, 0);
	ptrace(PTRACE_CONT, thread, 0, signal);
}

static void parked_threads_handle(struct parked_threads *threads, pid_t thread, int status)
{
	int ptrace_event = status >> 16;
	struct parked_thread *entry;

	if (WIFSTOPPED(status) && !ptrace_event && WSTOPSIG(status) != CALL_FINISHER_TRAP) {
		parked_threads_hand_on(threads, thread, WSTOPSIG(status));
		return;
	}

	if (ptrace_event == PTRACE_EVENT_EXEC)
		parked_threads_follow_exec(threads, thread);
	entry = parked_threads_find(threads, thread);
	if (entry && !WIFSTOPPED(status))
		parked_threads_forget(threads, entry);
	else if (entry && entry->finisher.is_running)
		parked_threads_note_remainder_stop(threads, entry, WSTOPSIG(status));
	else if (entry)
		parked_threads_note_first_stop(threads, entry, ptrace_event);
	else if (WIFSTOPPED(status))
		ptrace(PTRACE_DETACH, thread, 0, 0);
}

/* A tracee's parent hears of its death only after this. __WNOTHREAD skips our children. */
void parked_threads_collect(struct parked_threads *threads)
{
	pid_t thread;
	int status;

	while ((thread = waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD)) > 0)
		parked_threads_handle(threads, thread, status);
}

static void parked_threads_await_remainders(struct parked_threads *threads)
{
	for (int waited_ms = 0; waited_ms < END_WAIT_MS; waited_ms++) {
		bool any_runs = false;

		parked_threads_collect(threads);
		for (size_t i = 0; i < threads->count; i++)
			any_runs |= threads->all[i].finisher.is_running;
		if (!any_runs)
			return;

		usleep(MS_NS / US_NS);
	}
}

/* A remainder that still waits is interrupted, and its program gets the count so far. */
void parked_threads_end(struct parked_threads *threads)
{
	for (size_t i = threads->count; i--;) {
		threads->all[i].is_released = true;
		if (threads->all[i].has_stopped)
			parked_threads_detach(threads, &threads->all[i]);
	}
	parked_threads_await_remainders(threads);

	for (size_t i = 0; i < threads->count; i++) {
		threads->all[i].is_released = false;
		ptrace(PTRACE_INTERRUPT, threads->all[i].target.thread, 0, 0);
	}
	parked_threads_await_remainders(threads);
}
