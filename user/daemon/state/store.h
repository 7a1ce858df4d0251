/*
 * The daemon's state folder, which holds the history and the incidents. A thread of its own does
 * the writing, so a slow disk delays no decision. Without the folder, the daemon guards all the
 * same, and keeps its incidents under /run.
 */
#pragma once

#include "daemon/policy/history.h"
#include "daemon/state/incident_file.h"

#define STORE_DEFAULT_PATH "/var/lib/highwater"

struct store_config {
	const char *path;
	const char *guarded;	 /* the cgroup's folder, or NULL. Each has its own history */
	struct history *history; /* is loaded at once, and is read until the store is closed */
	bool is_dry_run; /* the history is only read, because a real daemon may be keeping it */
};

struct store;

/* Logs a folder or a file that cannot be used, and returns 0 for those. */
int store_open(const struct store_config *config, struct store **store);

/* Saves the history and any unfinished incident, and waits for that. store may be NULL. */
void store_close(struct store *store);

/* Call with each action, in order. An incident is written when its stop ends. */
void store_note_action(struct store *store, const struct daemon_action *action,
		       const struct pause_list *pauses);

/*
 * Both take details->evidence_fd. Call the first with a DAEMON_STOPPED, or a dry run's DAEMON_STOP.
 */
void store_note_victim(struct store *store, const struct daemon_action *stop,
		       struct victim_details *details);
void store_note_kernel_kill(struct store *store, const struct daemon_action *kill,
			    struct victim_details *details);

/* How many have not reached the folder. Most of those are in incident_file_spare_folder(). */
uint64_t store_unsaved_incidents(const struct store *store);

/* Saves the history if that is due. There is no timer, so call this whenever the loop wakes. */
void store_tick(struct store *store);
void store_save_history_soon(struct store *store);
