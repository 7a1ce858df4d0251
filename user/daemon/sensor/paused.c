#include "daemon/sensor/paused.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

/* The pid namespace, the pid and the start time follow. bpffs allows no dot in a name. */
#define PIN_PREFIX "/sys/fs/bpf/highwaterd-"
#define PIN_BYTES 96

#define LISTED_MAX 1024

/* A program that was already running when the line was removed may still send its signal. */
#define LINGER_MS 50

/* The pids are listed first, because a resumed process may be braked and appear again at once. */
void paused_for_each(int paused_fd, paused_visitor *visitor, void *context)
{
	pid_t pids[LISTED_MAX], pid = 0;
	struct hw_pause note;
	size_t count = 0;

	while (count < LISTED_MAX && !bpf_map_get_next_key(paused_fd, &pid, &pid))
		pids[count++] = pid;

	for (size_t i = 0; i < count; i++) {
		if (!bpf_map_lookup_elem(paused_fd, &pids[i], &note))
			visitor(context, pids[i], &note);
	}
}

bool paused_has_any(int paused_fd)
{
	pid_t pid;

	return !bpf_map_get_next_key(paused_fd, NULL, &pid);
}

/* The note is deleted before SIGCONT, so a process that ends up suspended always has one. */
void paused_resume(int paused_fd, struct resumer *resumer, pid_t pid)
{
	struct hw_pause note;

	if (bpf_map_lookup_and_delete_elem(paused_fd, &pid, &note) || !note.suspended)
		return;

	if (resume_process(resumer,
			   &(struct process){ .pid = pid, .start_ticks = note.start_ticks }, 1))
		bpf_map_update_elem(paused_fd, &pid, &note, BPF_NOEXIST);
}

struct resumption {
	int paused_fd;
	struct resumer *resumer;
	size_t count;
};

static void paused_resume_listed(void *context, pid_t pid, UNUSED const struct hw_pause *note)
{
	struct resumption *all = context;

	paused_resume(all->paused_fd, all->resumer, pid);
	all->count++;
}

void paused_resume_all(int paused_fd, struct resumer *resumer)
{
	struct resumption all = { paused_fd, resumer, LISTED_MAX };

	for (int round = 0; all.count > LISTED_MAX / 2 && round < LISTED_MAX; round++) {
		all.count = 0;
		paused_for_each(paused_fd, paused_resume_listed, &all);
	}
}

void paused_resume_and_wait(int paused_fd, int proc_fd)
{
	struct resumer resumer = { .proc_fd = proc_fd };

	paused_resume_all(paused_fd, &resumer);
	do {
		poll(NULL, 0, LINGER_MS);
		paused_resume_all(paused_fd, &resumer);
		resume_late_parents(&resumer);
	} while (resumer.count);
}

void paused_disarm(int host_fd)
{
	const struct hw_host off = { .wake_bytes = HW_HOST_NO_LINE, .line_bytes = HW_HOST_NO_LINE };

	bpf_map_update_elem(host_fd, &(__u32){ 0 }, &off, BPF_ANY);
}

/* Writes the start of a pin's path, which names our pid namespace, and returns its length. */
static size_t paused_start_path(char path[PIN_BYTES])
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	return (size_t)snprintf(path, PIN_BYTES, PIN_PREFIX "%lu-", namespace.st_ino);
}

static const char *paused_path(char path[PIN_BYTES], const struct process *daemon)
{
	size_t length = paused_start_path(path);

	snprintf(path + length, PIN_BYTES - length, "%d-%" PRIu64, daemon->pid,
		 daemon->start_ticks);
	return path;
}

int paused_pin(int paused_fd, const struct process *daemon)
{
	char path[PIN_BYTES];

	return bpf_obj_pin(paused_fd, paused_path(path, daemon));
}

void paused_unpin(const struct process *daemon)
{
	char path[PIN_BYTES];

	unlink(paused_path(path, daemon));
}

static void paused_release(int proc_fd, const char *path, char *owner)
{
	struct process daemon = { .pid = (pid_t)strtol(owner, &owner, 10) }, now;
	AUTO_CLOSE int paused_fd = bpf_obj_get(path);

	daemon.start_ticks = strtoull(owner + (*owner == '-'), NULL, 10);
	if (paused_fd < 0 || (!process_read_pid(proc_fd, daemon.pid, &now) &&
			      now.start_ticks == daemon.start_ticks && !now.zombie_leader))
		return;

	paused_resume_and_wait(paused_fd, proc_fd);
	unlink(path);
}

void paused_release_orphans(int proc_fd)
{
	CLEANUP(globfree) glob_t pins = { 0 };
	char pattern[PIN_BYTES];
	size_t length = paused_start_path(pattern);

	snprintf(pattern + length, sizeof(pattern) - length, "*");
	glob(pattern, GLOB_NOSORT, NULL, &pins);
	for (size_t i = 0; i < pins.gl_pathc; i++)
		paused_release(proc_fd, pins.gl_pathv[i], pins.gl_pathv[i] + length);
}
