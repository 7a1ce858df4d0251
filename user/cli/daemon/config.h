/* From the daemon's settings, and what the host has, to its rules. */
#pragma once

#include "cli/settings.h"
#include "daemon/daemon.h"

/* Owns what the rules point to. It must stay where it is. */
struct charter {
	struct settings settings;
	regex_t prefer, avoid, ignore;
	struct guard_rules rules;
};

/* The settings have been read. Logs. */
int charter_draw_up(struct charter *charter, const struct memory *memory);

void charter_free(struct charter *charter);
