/* Memory pressure: PSI's `some avg10`, in hundredths of a percent. */
#pragma once

#include "host/memory.h"

#define PSI_VARIABLE "HIGHWATER_PRESSURE_FILE"
#define PSI_HOST_PATH "/proc/pressure/memory"

/* An unreadable or half-written file is an error. */
int psi_read(int dir_fd, const char *name, uint64_t *pressure);

/* Like psi_read(), for `full avg10`: the share of time in which no task could run. */
int psi_read_full(int dir_fd, const char *name, uint64_t *pressure);

/* Returns a descriptor that raises EPOLLPRI when `full` stalls pass 200 ms within 2 s. */
int psi_open_trigger(const char *path);

/*
 * Returns the first readable pressure file of: PSI_VARIABLE, the closest enclosing cgroup with a
 * memory limit, the host, and our own cgroup. The caller frees the path. NULL if there is none.
 */
char *psi_find_source(const struct memory *memory, const char *host_path);
