/*
 * How `highwater build` and the clients that run its steps talk to each other. A client connects
 * once for each step:
 *
 *   REQUEST -> TURN -> STARTED -> [EXITED] -> ENDED -> AGAIN, and another TURN
 *                                                   -> KEEP, INTERRUPTED or REFUSED
 *
 * While an attempt runs, the client sends LOOKED by itself, and in answer to LOOK.
 *
 * The socket is abstract, so that a build that is killed leaves nothing behind. Its name holds the
 * build's pid, and a random part so that nobody can take the name first.
 */
#pragma once

#include <sys/socket.h>

#include "host/cgroup/attempt.h"
#include "host/effect_report.h"

#define SUBMIT_PROTOCOL_VERSION 2
#define SUBMIT_SOCKET_PREFIX "highwater-build."
#define SUBMIT_SOCKET_NAME_BYTES 64

enum submit_kind {
	/* From the client */
	SUBMIT_REQUEST,
	SUBMIT_STARTED,
	SUBMIT_EXITED,	  /* the command has exited, but some descendants remain */
	SUBMIT_SIGNALLED, /* somebody wants the step to end, as with Ctrl-C */
	SUBMIT_LOOKED,
	SUBMIT_ENDED,
	/* From the build */
	SUBMIT_BUSY, /* it has no descriptor to spare, so connect again later */
	SUBMIT_TURN,
	SUBMIT_LOOK,
	SUBMIT_AGAIN,	    /* discard the attempt, and wait for another turn */
	SUBMIT_KEEP,	    /* the attempt's result stands */
	SUBMIT_INTERRUPTED, /* the answer to SUBMIT_SIGNALLED, unless the attempt has succeeded */
	SUBMIT_STOPPED,	    /* the step was stopped for memory, and will not run again */
	SUBMIT_REFUSED,
};

struct submit_request {
	uint64_t mem_bytes;	       /* --mem, or 0 */
	uint64_t client_bytes;	       /* what the client itself uses while it waits */
	uint64_t parent_job;	       /* for a worker of an LTO link, that link. Otherwise 0 */
	bool unrepeatable, needs_look; /* as in struct observation */
	bool was_found; /* by the hook, so its caller does not know that it is a step */
	bool name_is_path;
};

struct submit_message {
	uint32_t version;
	enum submit_kind kind;
	union {
		struct submit_request request;
		struct attempt_cgroup_limits turn;
		struct {
			pid_t pid;
			bool has_cgroup;
		} started;
		struct {
			int status;
			struct exit_stats exit_stats;
		} ended;
		/* STOPPED: the build's stderr, where `text` has been printed already. */
		struct {
			dev_t device;
			ino_t inode;
		} logged_to;
	};
	struct effect_report effects; /* LOOKED and ENDED */
	/* REQUEST: the step's name. TURN: the folder for its cgroup, if any. Otherwise the cause.
	 */
	char text[1024];
};

/* Returns a non-blocking socket, and writes its name. */
int submit_socket_listen(char name[SUBMIT_SOCKET_NAME_BYTES]);
int submit_socket_connect(const char *name);

int submit_socket_peer(int fd, struct ucred *peer);
int submit_socket_send(int fd, struct submit_message message);

/* Returns -EPIPE once the other end has closed, and -EPROTO if that is another version. */
int submit_socket_receive(int fd, struct submit_message *message);
