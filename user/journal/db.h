/* The SQLite connection, shared by journal.c and read.c. */
#pragma once

#include <sqlite3.h>

#include "journal/journal.h"

#define JOURNAL_MAX_QUERIES 24

struct journal {
	sqlite3 *db;
	sqlite3_stmt *statements[JOURNAL_MAX_QUERIES];
	uint64_t run;
	uint64_t epoch; /* the first run whose successes count for --resume */
	bool empty;
	char path[];
};

int journal_fail(const struct journal *journal);
