/*
 * Books shmem that has no name to those who hold it: memfds, deleted files in tmpfs, and shared
 * segments. Such a file is freed only when every holder has gone.
 */
#pragma once

#include "daemon/policy/scan.h"

/* Further files are booked to each of their holders. */
#define HOLDINGS_MAX 1024

struct holding {
	uint64_t id, bytes;
	uint16_t writer; /* its writer's cgroup, or ID_MAP_NONE if a holder or unknown */
	uint16_t holder; /* the closest node above all its holders, numbered as in tree.h */
	bool is_joint;	 /* it has several */
};

/* All zeros is an empty list. */
struct holdings {
	size_t count;
	struct holding all[HOLDINGS_MAX];
	struct id_map by_id;
};

/* Call for each holder of each file. The holding's `holder` is the index of a process's record. */
void holdings_add(struct holdings *holdings, struct scan *scan, struct holding holding);

/*
 * Call after history_update(). Fills in file_bytes and joint_bytes. A deleted file that its writer
 * has left becomes the growth of its holder, and filling a segment is no leak.
 */
void holdings_book(struct holdings *holdings, struct scan *scan);
