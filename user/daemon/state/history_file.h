/*
 * The file that carries the history across restarts of the daemon. Cgroup ids, pids and the clock
 * all start again at a boot, so a file from an earlier boot is not used.
 */
#pragma once

#include "daemon/policy/history.h"

#define BOOT_ID_BYTES 40

/* The bytes of the file, in the host's byte order. Only the entries in use are stored. */
struct history_file {
	char magic[8];
	uint32_t version;
	uint32_t checksum; /* CRC-32 of everything after it */
	char boot_id[BOOT_ID_BYTES];
	struct history history;
};

/* Returns an allocated copy, which ends after the last entry in use, or NULL. */
struct history_file *history_file_pack(const struct history *history, const char *boot_id);

/* Replaces the file in one step. This can block. */
int history_file_write(int folder_fd, const char *name, struct history_file *file);

/*
 * Returns -ESTALE for a file from another boot, -EPROTONOSUPPORT for a newer version, and -EBADMSG
 * for a damaged one. After any error the history is unchanged.
 */
int history_file_read(int folder_fd, const char *name, const char *boot_id,
		      struct history *history);
