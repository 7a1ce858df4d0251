/* The SQLite connection, shared by the files of this folder. */
#pragma once

#include <sqlite3.h>

#include "journal/journal.h"

#define JOURNAL_MAX_QUERIES 40

struct journal {
	sqlite3 *db;
	struct {
		const char *sql;
		sqlite3_stmt *statement;
	} prepared[JOURNAL_MAX_QUERIES];
	sqlite3_stmt *current; /* of the last journal_query() */
	uint64_t run;
	uint64_t epoch; /* the first run whose successes count for --resume */
	bool resumed;
	bool empty;
	bool is_gone; /* the file has been deleted during the run, so queries do nothing */
	char path[];
};

/* Logs SQLite's last error. Returns 0 if the cause is that the file has been deleted. */
int journal_fail(struct journal *journal);
int journal_execute(struct journal *journal, const char *sql);

/*
 * Binds the parameters and calls journal_step(). sql must be a constant. types has a letter for
 * each parameter: i for a uint64_t, t for a string, and b for a struct journal_blob.
 */
int journal_query(struct journal *journal, const char *sql, const char *types, ...);

/* The same, after beginning a transaction if none is open. */
#define journal_write(journal, ...) (journal_begin(journal) ?: journal_query(journal, __VA_ARGS__))
int journal_begin(struct journal *journal);

/* Returns 1 with a row to read, or 0 at the end. */
int journal_step(struct journal *journal);
uint64_t journal_number(const struct journal *journal, int column);
const char *journal_text(const struct journal *journal, int column); /* may be NULL */

/* A query with unread rows holds a read lock, which would stop other runs from writing. */
void journal_end_query(struct journal *journal);
