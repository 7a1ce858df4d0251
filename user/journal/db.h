/* The journal's connection, for the two files that speak SQL. Each function logs its errors. */
#pragma once

#include <sqlite3.h>

#include "journal/journal.h"

#define JOURNAL_MAX_QUERIES 24

struct journal {
	sqlite3 *db;
	sqlite3_stmt *statements[JOURNAL_MAX_QUERIES];
	uint64_t run;
	uint64_t epoch; /* successes from runs before this one do not count */
	bool empty;
	char path[];
};

int journal_fail(const struct journal *journal);
