/*
 * hw_paused, by its descriptor alone: the daemon, its keeper and `highwaterd --release` all resume
 * from it. The map is pinned, so that it outlives even the first two together. The programs are
 * not.
 */
#pragma once

#include "daemon/sensor/bpf.h"
#include "host/process.h"

typedef void paused_visitor(void *context, pid_t pid, const struct hw_pause *note);

/* The visitor may resume the process. */
void paused_for_each(int paused_fd, paused_visitor *visitor, void *context);

void paused_resume(int paused_fd, int proc_fd, const struct process *process);
void paused_resume_all(int paused_fd, int proc_fd);

/* For when the daemon has gone, and its programs may linger: takes the line away. */
void paused_disarm(int host_fd);

/* daemon names the pin. It fails where no BPF file system is mounted. */
int paused_pin(int paused_fd, const struct process *daemon);
void paused_unpin(const struct process *daemon);

/* Resumes what dead daemons have left paused, and removes their pins. */
void paused_release_orphans(int proc_fd);
