/*
 * Works on the map hw_paused through its descriptor alone, so that the daemon, its helper and
 * `highwaterd --release` can all resume what BPF has suspended. The map is pinned, so it outlives
 * the daemon and the helper. The programs are not pinned.
 */
#pragma once

#include "brake/resume.h"
#include "daemon/sensor/bpf.h"

typedef void paused_visitor(void *context, pid_t pid, const struct hw_pause *note);

/* The visitor may resume the process. */
void paused_for_each(int paused_fd, paused_visitor *visitor, void *context);

bool paused_has_any(int paused_fd);

/* These delete the note, and send SIGCONT only if BPF has sent SIGSTOP. They release no parking. */
void paused_resume(int paused_fd, struct resumer *resumer, pid_t pid);
void paused_resume_all(int paused_fd, struct resumer *resumer);

/* For when the daemon has gone. Resumes everything, and waits for parents that stop late. */
void paused_resume_and_wait(int paused_fd, int proc_fd);

/* Removes the line, because the programs may run on for a moment after the daemon has gone. */
void paused_disarm(int host_fd);

/* The pin is named after the daemon. Pinning fails where no BPF file system is mounted. */
int paused_pin(int paused_fd, const struct process *daemon);
void paused_unpin(const struct process *daemon);

/* Resumes what dead daemons have left suspended, and removes their pins. */
void paused_release_orphans(int proc_fd);
