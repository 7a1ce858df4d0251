/* From the settings, and what the host has, to the policy's configuration. */
#pragma once

#include "cli/settings.h"
#include "host/memory.h"
#include "runner/policy/policy.h"

/* Opens the host's memory in place of *memory, and reads it. Logs. */
int plan_open_host(int proc_fd, struct memory **memory, struct memory_reading *host);

/* The same, for one look. */
int plan_read_host(struct memory_reading *host);

/* The file to read pressure from, allocated. If there is none, it says so. */
char *plan_find_pressure(const struct settings *settings, const struct memory *memory);

/* What was available at the start, less the reserve. */
uint64_t plan_room_bytes(const struct policy_config *config);

/* config already has slots and has_brake. */
void plan_fill(const struct settings *settings, const struct memory_reading *host,
	       struct policy_config *config);

/* The same, but it fails if that leaves no room. Logs. */
int plan_make(const struct settings *settings, const struct memory_reading *host,
	      struct policy_config *config);

/* For a replay: only what the user has given changes. */
void plan_override(const struct settings *settings, struct policy_config *config);

/* "budget 650 MiB (...)": the figure, and where it comes from. Allocated. */
char *plan_describe_budget(const struct settings *settings, const struct memory_reading *host,
			   const struct policy_config *config);
