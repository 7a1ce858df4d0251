/* Memory pressure: PSI's `some avg10`, in hundredths of a percent. */
#pragma once

#include "host/memory.h"

#define PSI_VARIABLE "HIGHWATER_PRESSURE_FILE"
#define PSI_HOST_PATH "/proc/pressure/memory"

/* An unreadable or half-written file is an error. */
int psi_read(int dir_fd, const char *name, uint64_t *pressure);

/* The same for `full avg10`: the share of time in which nothing could run. */
int psi_read_full(int dir_fd, const char *name, uint64_t *pressure);

/* Returns a descriptor that raises EPOLLPRI when `full` passes a tenth of two seconds. */
int psi_open_trigger(const char *path);

/*
 * The first that there is of: PSI_VARIABLE, the closest enclosing cgroup with a memory limit, the
 * host, and our own cgroup. Allocated, or NULL.
 */
char *psi_find_source(const struct memory *memory, const char *host_path);
