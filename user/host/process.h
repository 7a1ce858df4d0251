/* One process, as /proc shows it. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct process {
	pid_t pid;
	pid_t parent;
	pid_t thread;	      /* a live thread, because an exited leader shows no memory */
	uint64_t start_ticks; /* with pid, identifies the process even after pid reuse */
	uint64_t threads;
	uint64_t stack_address; /* of argc. 0 if we may not trace the process */
	uint64_t cpu_ticks;	/* without its children's */
	uint64_t system_ticks;	/* part of those */
	uint64_t faults;	/* minor ones */
	uint32_t children;	/* this and the next are known only in a list from tree.h */
	pid_t last_child;
	pid_t group;
	bool has_reaped; /* has waited for a child */
	bool stopped;	 /* by a signal */
	bool traced;	 /* stopped by a tracer, as when parked */
	bool zombie_leader;
	bool forked; /* has not called exec since fork, so it may share its parent's pages */
};

struct process_list {
	struct process *at;
	size_t count;
};

/* Reads a process's threads without allocating, which the parking thread must not do. */
struct thread_reader {
	int fd;
	ssize_t offset, size;
	_Alignas(uint64_t) char entries[4 * KIB];
};

/*
 * Opens /proc, and checks that it shows this pid namespace and has `children` files. Logs its
 * errors.
 */
int process_open_proc(void);

/* Whether /proc is mounted with hidepid, and hides other users' processes from us. */
bool process_hides_others(int proc_fd);

/* A descriptor of /proc/PID, which stays with that process even if the pid is reused. */
int process_open(int proc_fd, pid_t pid);

/* Reads stat, in a folder from process_open(). */
int process_read(int process_fd, struct process *process);

/* Opens, reads and closes in one call. */
int process_read_pid(int proc_fd, pid_t pid, struct process *process);

/* The reader must be closed even after an error, and then has no threads. */
int process_open_threads(int proc_fd, pid_t pid, struct thread_reader *threads);
/* Returns 0 after the last thread. */
pid_t process_next_thread(struct thread_reader *threads);
void process_close_threads(struct thread_reader *threads);

/* Sends a signal, unless the pid has passed to another process. */
int process_signal(int proc_fd, const struct process *process, int signal);

/* Sends SIGKILL, then frees the process's memory without waiting for it to run. Can be slow. */
void process_kill_and_release(int proc_fd, const struct process *process);

int process_list_add(struct process_list *list, const struct process *process);
void process_list_free(struct process_list *list);
