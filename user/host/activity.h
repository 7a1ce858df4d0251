/* What processes are doing at this moment, to tell a standstill from work. */
#pragma once

#include "host/process.h"

/* Several threads together are as active as the most active one. */
enum activity {
	ACTIVITY_BLOCKED, /* only another process can wake it */
	ACTIVITY_WAITING, /* it may wake by itself, for a timer or a device */
	ACTIVITY_RUNNING,
};

enum activity activity_read(int proc_fd, const struct process_list *list);
