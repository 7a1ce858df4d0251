/* Turns a row of the table into what the log, an incident and the kill path need. */
#pragma once

#include "daemon/policy/records.h"
#include "daemon/policy/table.h"

/*
 * The process to name a row after: one of the program that has most of the row's growth. The lead
 * has only the latest growth, and may be the shell that has just forked the next member of a swarm.
 */
uint16_t candidate_find_typical(const struct table *table, const struct row *row);

struct candidate candidate_describe(const struct table *table, const struct row *row);

/* Sets chosen for each node of the tree, and adds to the victim what concerns its stop. */
void candidate_collect(const struct table *table, const struct row *row, bool takes_process_group,
		       bool *chosen, struct candidate *victim);
