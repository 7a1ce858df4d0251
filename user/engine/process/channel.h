/* Messages between the runner, the keeper and the supervisors, over SOCK_SEQPACKET pairs. */
#pragma once

#include <sys/types.h>

#include "host/effect_report.h"
#include "host/exit_stats.h"

enum message_kind {
	/* To the keeper */
	MESSAGE_NEW_REAPER, /* with the reaper's end of its channel */
	/* To a supervisor */
	MESSAGE_LAUNCH, /* with a file from launch_pack() */
	MESSAGE_SWEEP,	/* send SIGKILL repeatedly, until no process is left */
	MESSAGE_LOOK,	/* at the attempt's effects, before a stop */
	/* From a supervisor */
	MESSAGE_READY,	 /* pid is the reaper's */
	MESSAGE_AT_RISK, /* see effects_has_files_at_risk() */
	MESSAGE_STARTED, /* pid is the command's; with its cgroup, if it has one */
	MESSAGE_LOOKED,	 /* the answer to MESSAGE_LOOK, or news of an irreversible attempt */
	MESSAGE_EXITED,	 /* the command has exited, but some descendants remain */
	MESSAGE_ENDED,	 /* if there is spooled output, with stderr and then any stdout */
};

struct message {
	enum message_kind kind;
	pid_t pid;
	int status;
	struct exit_stats exit_stats;
	struct effect_report effects; /* LOOKED and ENDED */
	char error[256];	      /* why the attempt could not start */
	bool error_is_ours;	      /* the error is not this job's fault, and would hit any job */
	bool was_signalled;	      /* ENDED: somebody else has asked the attempt to end */
	bool reaper_died;	      /* the runner has made up this MESSAGE_ENDED */
	bool has_fd, has_second_fd;
	int fd, second_fd;
};

int channel_open(int fds[2]);

/* The sender still owns the descriptors afterwards. */
int channel_send(int fd, const struct message *message);

/* Leaves has_fd and has_second_fd as they are, so that the receiver knows what it has missed. */
int channel_send_without_fds(int fd, const struct message *message);

/*
 * Returns -EPIPE once the other end has closed. A descriptor that did not come is -1. After -EMFILE
 * the rest of the message is valid.
 */
int channel_receive(int fd, struct message *message);
