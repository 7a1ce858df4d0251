/*
 * How `highwater build` and the clients that run its steps talk to each other. A client connects
 * once for each step:
 *
 *   REQUEST -> TURN -> AGAIN, and another TURN
 *                   -> KEEP, INTERRUPTED or STOPPED
 *
 * With each turn the client gets a slot's channel, and supervises the attempt as a reaper would.
 *
 * The socket is abstract, so that a build that is killed leaves nothing behind. Its name holds the
 * build's pid, and a random part so that nobody can take the name first.
 */
#pragma once

#include <sys/socket.h>

#include "base/packet.h"
#include "host/cgroup/attempt.h"

#define SUBMIT_PROTOCOL_VERSION 3
#define SUBMIT_SOCKET_PREFIX "highwater-build."
#define SUBMIT_SOCKET_NAME_BYTES 64

enum submit_kind {
	/* From the client */
	SUBMIT_REQUEST,
	SUBMIT_SIGNALLED, /* somebody wants the step to end, as with Ctrl-C */
	/* From the build */
	SUBMIT_BUSY,   /* it has no descriptor to spare, so connect again later */
	SUBMIT_NESTED, /* the client is inside a step, so its command is part of that */
	SUBMIT_TURN,   /* with the channel, and then the folder for the attempt's cgroup, if any */
	SUBMIT_AGAIN,  /* discard the attempt, and wait for another turn */
	SUBMIT_KEEP,   /* the attempt's result stands */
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
	bool may_be_nested; /* the environment has been cleared, so the client cannot tell */
};

struct submit_message {
	uint32_t version;
	enum submit_kind kind;
	union {
		struct submit_request request;
		struct attempt_cgroup_limits turn;
		/* STOPPED: the build's stderr, where `text` has been printed already. */
		struct {
			dev_t device;
			ino_t inode;
		} logged_to;
	};
	char text[1024];     /* REQUEST: the step's name. Otherwise the cause */
	int fds[PACKET_FDS]; /* the receiver owns them. Each may be -1 */
};

/* Returns a non-blocking socket, and writes its name. */
int submit_socket_listen(char name[SUBMIT_SOCKET_NAME_BYTES]);
int submit_socket_connect(const char *name);

int submit_socket_peer(int fd, struct ucred *peer);
/* Our own user as a peer sees it. Under fakeroot, geteuid() gives another. */
uid_t submit_socket_own_uid(void);

int submit_socket_send(int fd, struct submit_message message);

/* Returns -EPIPE once the other end has closed, and -EPROTO if that is another version. */
int submit_socket_receive(int fd, struct submit_message *message);
