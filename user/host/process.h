/* One process, as /proc shows it. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct process {
	pid_t pid;
	pid_t parent;
	pid_t thread;	      /* one that is alive: a leader that has exited shows no memory */
	uint64_t start_ticks; /* with pid, this names one process for ever */
	uint64_t threads;
	bool stopped;
	bool zombie_leader;
	bool forked; /* and has not called exec since, so it may share its parent's pages */
};

struct process_list {
	struct process *at;
	size_t count;
};

/* Opens /proc, and checks that it belongs to this pid namespace and lists children. Logs. */
int process_open_proc(void);

/* Whether it is mounted with hidepid, and that applies to us. */
bool process_hides_others(int proc_fd);

/* A descriptor of /proc/PID, which stays with that process even if the pid is reused. */
int process_open(int proc_fd, pid_t pid);

/* Reads stat, in a folder from process_open(). */
int process_read(int process_fd, struct process *process);

/* Opens, reads and closes in one call. */
int process_read_pid(int proc_fd, pid_t pid, struct process *process);

/* Sends a signal, unless the pid has passed to another process. */
int process_signal(int proc_fd, const struct process *process, int signal);

/* SIGKILL, and then frees its memory without waiting for it to run. This can take long. */
void process_kill_and_release(int proc_fd, const struct process *process);

int process_list_add(struct process_list *list, const struct process *process);
void process_list_free(struct process_list *list);
