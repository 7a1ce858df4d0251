/*
 * The daemon's state folder, which holds the history and the incidents. A thread of its own does
 * the writing, so a slow disk delays no decision. Without the folder, the daemon guards all the
 * same.
 */
#pragma once

#include "daemon/policy/history.h"
#include "daemon/policy/records.h"

#define STORE_DEFAULT_PATH "/var/lib/highwater"

struct store_config {
	const char *path;
	const char *guarded;	 /* the cgroup's folder, or NULL. Each has its own history */
	struct history *history; /* is loaded at once, and is read until the store is closed */
	bool is_read_only;
};

struct store;

/* Logs a folder or a file that cannot be used, and returns 0 for those. */
int store_open(const struct store_config *config, struct store **store);

/* Saves the history and any unfinished incident, and waits for that. store may be NULL. */
void store_close(struct store *store);

/* Call with each action, in order. An incident is written when its stop ends. */
void store_note_action(struct store *store, const struct daemon_action *action,
		       const struct pause_list *pauses);

/* Saves the history if that is due. There is no timer, so call this whenever the loop wakes. */
void store_tick(struct store *store);
void store_save_history_soon(struct store *store);
