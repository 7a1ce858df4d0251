/* `highwater control`: one request to a runner's control socket, and its reply. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* The two structs are sent as raw bytes, so any change to them must raise this. */
#define CONTROL_VERSION 1

enum control_kind {
	CONTROL_JOBS,
	CONTROL_BUDGET,
	CONTROL_DRAIN,
	CONTROL_CANCEL,
};

struct control_request {
	uint64_t version, kind;
	uint64_t number; /* of slots, of bytes, or of a job. 0 if the next fields are meant */
	double percent;	 /* for a budget */
	char name[512];	 /* for a job */
};

struct control_reply {
	uint64_t refused;
	char text[640];
};

/*
 * Sends the request to the batch with this pid, or with pid 0 to the only one. Returns 0 with the
 * reply filled in, or an error that has been logged.
 */
int control_send(pid_t pid, const struct control_request *request, struct control_reply *reply);
