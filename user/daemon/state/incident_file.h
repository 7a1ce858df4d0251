/*
 * The record of what the daemon has stopped, as JSON Lines. Only root may read incidents.jsonl. An
 * incident whose victim was a user's also goes to incidents-UID.jsonl, without other users'
 * figures, and an ACL lets that user read it. A full file is renamed to NAME.1.
 */
#pragma once

#include <sys/types.h>

#include "daemon/policy/curves.h"
#include "daemon/policy/victim.h"

#define INCIDENT_VERSION 3
#define INCIDENT_NAME_BYTES 40

/* Where the daemon keeps its locks, and incidents that the state folder could not take. */
#define DAEMON_RUN_FOLDER "/run/highwaterd"

struct victim_details {
	int evidence_fd; /* for evidence_read(), or negative */
	struct curve curve;
	bool curve_is_cgroups;
	uint64_t limit_bytes; /* for a kill by the kernel, the limit of a cgroup that was full */
};

struct incident {
	uint64_t time_ns;
	struct daemon_action stop; /* the DAEMON_STOPPED or DAEMON_REQUEUE, or a dry DAEMON_STOP */
	struct daemon_action end;  /* the DAEMON_GONE, DAEMON_SURVIVOR or DAEMON_REQUEUED, if any */
	bool was_killed;
	size_t runner_up_count;
	struct candidate runners_up[RUNNERS_UP];
	struct pause_list pauses;
	struct victim_details details;
};

/* The name of the file that this user may read. */
void incident_file_name(uid_t uid, bool is_older, char name[INCIDENT_NAME_BYTES]);

/* The folder under /run that stands in for the state folder at `path`. The caller frees it. */
char *incident_file_spare_folder(const char *path);

/*
 * folder_fd is that of `path`, or a negative errno. If that fails, this writes to the spare folder,
 * and still returns the error. It can block.
 */
int incident_file_append(int folder_fd, const char *path, const struct incident *incident);
