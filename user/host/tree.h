/* Lists and signals a process's descendants. For a subreaper, those include all orphans. */
#pragma once

#include "host/pid_set.h"
#include "host/process.h"

/* Keeps errors that mean a lack of memory or descriptors. Others mean that the process is gone. */
static inline int tree_ignore_exited(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE ? err : 0;
}

/*
 * Fills `list` with the descendants of `root`, parents first. A process that is being forked or
 * reparented can be missed, so callers that must reach every process repeat the call.
 */
int tree_list(int proc_fd, pid_t root, struct process_list *list);

/* The same, without the processes in `skipped` and their descendants. skipped may be NULL. */
int tree_list_except(int proc_fd, pid_t root, const struct pid_set *skipped,
		     struct process_list *list);

/* Fills `list` with that one process, or with nothing if it has gone. */
int tree_list_only(int proc_fd, pid_t pid, struct process_list *list);

/* Sends a signal to each descendant. After an error, some may not have received it. */
int tree_signal(int proc_fd, pid_t root, int signal);

/*
 * Sends SIGSTOP to each descendant that is not stopped yet, and adds it to `suspended`. A parent
 * has stopped before its children get the signal, so it cannot see them stop. That can take a
 * moment.
 */
int tree_suspend(int proc_fd, pid_t root, struct process_list *suspended);

/* Gives each process a moment to stop. */
void tree_await_stops(int proc_fd, const struct process_list *list);

/* Sends SIGCONT to the processes from tree_suspend(), parents last, and empties the list. */
int tree_continue(int proc_fd, struct process_list *suspended);

/* The same for every descendant. */
int tree_continue_all(int proc_fd, pid_t root);

/* Kills each descendant and releases its memory. This can take long. */
void tree_kill(int proc_fd, pid_t root);

/* For a subreaper: kills its descendants, and returns once it has waited for the last. */
void tree_kill_and_reap(void);

/* The same, after SIGTERM and up to grace_ns in which they can clean up. */
void tree_end_and_reap(int proc_fd, uint64_t grace_ns);
