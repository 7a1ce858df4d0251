/*
 * What an incident says of its victim beyond the scan: its command line, the names of its container
 * and pod, and a sample of its stack. Reading any of those can block, so a child of the helper does
 * it. The child follows brake/stack_sample.h, and sends a line of JSON before the frames.
 */
#pragma once

#include <jansson.h>

#include "brake/stack_sample.h"
#include "daemon/policy/scan.h"
#include "daemon_abi.h"

/* Holds no pointer, because it is sent to the helper. */
struct evidence_request {
	pid_t pid; /* 0 if `command` is given */
	struct hw_command command;
	struct parked_registers thread;
	char cgroup[CGROUP_PATH_BYTES];
};

/* For the child. */
__attribute__((noreturn)) void evidence_gather(struct evidence_request *request, int proc_fd,
					       int channel_fd);

/*
 * Returns an object with the members for the incident's victim. channel_fd may be -1. This blocks.
 */
json_t *evidence_read(int channel_fd);
