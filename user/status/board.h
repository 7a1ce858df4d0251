/*
 * The board, where the runs of all users publish their claims on the room: a small file for each,
 * in /dev/shm or in the folder that REGISTRY_VARIABLE names. Nothing here blocks or logs.
 *
 * An entry counts while its run holds a lock on it and keeps writing it. So a run that is killed,
 * suspended or hung drops out, and what it still uses counts as other programs' memory. Anybody can
 * write an entry, so the file's owner is its user, and each figure is bounded as it is read.
 */
#pragma once

#include "rules/shares.h"

struct board_entry {
	uint64_t version;
	uint64_t pid;
	uint64_t room_id; /* the cgroup whose limit binds the run, or 0 for the host */
	uint64_t poll_ns;
	uint64_t room_bytes, share_bytes, waits_for_pid; /* for viewers */
	struct claim claim;
};

struct board_run {
	uint64_t id, uid;
	struct board_entry entry;
};

struct board;

/* Returns NULL if there is no board, and then the other functions do nothing. */
struct board *board_open(void);
void board_close(struct board *board);

/* Adds or renews this process's entry. Returns its id, which orders the runs. */
uint64_t board_publish(struct board *board, struct board_entry entry);

/* The other live entries, which are valid until the next call. */
size_t board_read(struct board *board, const struct board_run **runs);
