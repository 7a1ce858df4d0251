/* The descendants of a process. Under a subreaper, those are all that it ever started. */
#pragma once

#include "host/process.h"

/* A process that has gone is no error. Running out of memory or descriptors is. */
static inline int tree_unless_gone(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE ? err : 0;
}

/*
 * Replaces the list with root's descendants, parents first. It is no snapshot: a process that is
 * being forked or reparented may be missed, so callers repeat what must reach them all.
 */
int tree_list(int proc_fd, pid_t root, struct process_list *list);

/* Sends a signal to each descendant. After an error, some may not have had it. */
int tree_signal(int proc_fd, pid_t root, int signal);

/* Kills each descendant and releases its memory. This can take long. */
void tree_kill(int proc_fd, pid_t root);
