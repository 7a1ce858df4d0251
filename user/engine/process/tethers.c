#include "engine/process/tethers.h"

#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "host/tree.h"

/* Most process groups are made as a job starts, so updates begin often and then slow down. */
#define MIN_INTERVAL_NS (20 * MS_NS)
#define MAX_INTERVAL_NS SECOND_NS

static struct tether *tethers_find(struct tethers *tethers, pid_t target)
{
	for (size_t i = 0; i < tethers->count; i++) {
		if (tethers->all[i].target == target)
			return &tethers->all[i];
	}
	return NULL;
}

/* The kernel keeps a reference to the target, so a later process with its number gets no signal. */
static void tethers_add(struct tethers *tethers, pid_t target)
{
	struct tether *tether = &tethers->all[tethers->count];

	if (tethers->count == TETHERS_MAX || pipe2(tether->fds, O_CLOEXEC))
		return;

	for (size_t end = 0; end < ARRAY_SIZE(tether->fds); end++) {
		fcntl(tether->fds[end], F_SETOWN, target);
		fcntl(tether->fds[end], F_SETSIG, tethers->signal);
		fcntl(tether->fds[end], F_SETFL, O_ASYNC);
	}
	tether->target = target;
	tether->is_needed = true;
	tethers->count++;
}

static void tethers_remove(struct tethers *tethers, struct tether *tether)
{
	fcntl(tether->fds[1], F_SETFL, 0);
	close(tether->fds[0]);
	close(tether->fds[1]);
	*tether = tethers->all[--tethers->count];
}

void tethers_begin(struct tethers *tethers, pid_t command, bool leads_group, int signal)
{
	tethers->signal = signal;
	tethers->began_ns = clock_now_ns();
	tethers->due_ns = tethers->began_ns + MIN_INTERVAL_NS;
	if (leads_group)
		tethers_add(tethers, -command);
}

/*
 * Only a group that the attempt has made is tethered whole. With `exec`, others hold the caller
 * too.
 */
static void tethers_cover(struct tethers *tethers, const struct process *process)
{
	struct tether *tether = tethers_find(tethers, -process->group);

	if (!tether && process->group != process->pid)
		tether = tethers_find(tethers, process->pid);

	if (tether)
		tether->is_needed = true;
	else
		tethers_add(tethers,
			    process->group == process->pid ? -process->group : process->pid);
}

static void tethers_renew(struct tethers *tethers, int proc_fd)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	if (tree_list(proc_fd, getpid(), &list))
		return;

	for (size_t i = 0; i < tethers->count; i++)
		tethers->all[i].is_needed = false;
	for (size_t i = 0; i < list.count; i++)
		tethers_cover(tethers, &list.at[i]);
	for (size_t i = tethers->count; i--;) {
		if (!tethers->all[i].is_needed)
			tethers_remove(tethers, &tethers->all[i]);
	}
}

int tethers_update(struct tethers *tethers, int proc_fd)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= tethers->due_ns) {
		tethers_renew(tethers, proc_fd);
		tethers->due_ns =
			now_ns + MIN(MAX((now_ns - tethers->began_ns) / 4, MIN_INTERVAL_NS),
				     MAX_INTERVAL_NS);
	}
	return (int)howmany(tethers->due_ns - now_ns, MS_NS);
}

void tethers_end(struct tethers *tethers)
{
	while (tethers->count)
		tethers_remove(tethers, &tethers->all[0]);
}
