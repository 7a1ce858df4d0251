/*
 * The runtime directory, where each runner and the daemon has a listening socket:
 *
 *   /run/highwater/runner.PID.START    only its user and root may connect
 *   /run/highwater/control.PID.START   the same, for `highwater control`
 *   /run/highwater/daemon.PID.START    anybody may
 *
 * Only root may write there, because /run is small and the system needs it. Other users' runners
 * are in /tmp/highwater.UID. If another user has taken the name of that folder or of an entry, a
 * dot and a random suffix are added.
 *
 * REGISTRY_VARIABLE names one sticky folder for all of them. A name proves nothing: an entry counts
 * only if the process that it names runs as its owner. Nothing here logs.
 */
#pragma once

#include "host/process.h"

#define REGISTRY_VARIABLE "HIGHWATER_RUNTIME_DIR"

enum registry_role {
	REGISTRY_RUNNER,
	REGISTRY_DAEMON,
	REGISTRY_CONTROL,
};

struct registration {
	int folder_fd;
	int listen_fd; /* non-blocking */
	char name[72];
};

#define REGISTRATION_NONE ((struct registration){ .folder_fd = -1, .listen_fd = -1 })

const char *registry_folder(void);

/* The folder that REGISTRY_VARIABLE names, or NULL. The second call creates it, and opens it. */
const char *registry_chosen_folder(void);
int registry_open_chosen(void);

/* For messages: where registry_join() puts this user's entries. */
const char *registry_folder_to_join(void);

/*
 * Creates this process's socket, and removes stale ones. Call it as the user who owns the jobs,
 * before any thread starts.
 */
int registry_join(int proc_fd, enum registry_role role, struct registration *registration);
void registry_leave(struct registration *registration);

/*
 * Whether the process has registered in registry_folder(), under its plain name. uid is its
 * effective uid.
 */
bool registry_has_runner(const struct process *process, uid_t uid);

struct registry_peer {
	enum registry_role role;
	pid_t pid;
	uid_t uid;
	int fd; /* a non-blocking connection, or -EAGAIN if the peer's backlog is full */
};

/* The visitor must close peer->fd. */
typedef int registry_visitor(void *context, const struct registry_peer *peer);

/* Connects to each live peer that this user may see. Stops at the visitor's first error. */
int registry_for_each(registry_visitor *visitor, void *context);

/* The same for the runners' control sockets. */
int registry_for_each_control(registry_visitor *visitor, void *context);
