/*
 * The record of what the daemon has stopped, as JSON Lines. Only root may read incidents.jsonl. An
 * incident whose victim was a user's also goes to incidents-UID.jsonl, without other users'
 * figures, and an ACL lets that user read it. A full file is renamed to NAME.1.
 */
#pragma once

#include <sys/types.h>

#include "daemon/policy/victim.h"

#define INCIDENT_VERSION 2
#define INCIDENT_NAME_BYTES 40

struct incident {
	uint64_t time_ns;
	struct daemon_action stop; /* the DAEMON_STOPPED or DAEMON_REQUEUE */
	struct daemon_action end;  /* the DAEMON_GONE, DAEMON_SURVIVOR or DAEMON_REQUEUED, if any */
	bool was_killed;
	size_t runner_up_count;
	struct candidate runners_up[RUNNERS_UP];
	struct pause_list pauses;
};

/* The name of the file that this user may read. */
void incident_file_name(uid_t uid, bool is_older, char name[INCIDENT_NAME_BYTES]);

/* This can block. */
int incident_file_append(int folder_fd, const struct incident *incident);
