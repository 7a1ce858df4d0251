/* Turns a row of the table into what the log, an incident and the kill path need. */
#pragma once

#include "daemon/policy/records.h"
#include "daemon/policy/table.h"

struct candidate candidate_describe(const struct table *table, const struct row *row);

/* Sets chosen for each node of the tree, and adds to the victim what concerns its stop. */
void candidate_collect(const struct table *table, const struct row *row, bool takes_process_group,
		       bool *chosen, struct candidate *victim);
