#include "journal/db.h"

#include <stdarg.h>

#include "base/file.h"
#include "base/log.h"

static bool journal_notice_deletion(struct journal *journal)
{
	AUTO_FREE char *folder = file_folder(journal->path);
	int has_moved = 0;

	sqlite3_file_control(journal->db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	if (!journal->run || !has_moved)
		return false;

	journal->is_gone = true;
	log_error(
		"the state folder %s was deleted or moved during the run, perhaps by a job such as git clean. The jobs go on, but --resume will not know of them. Choose a --state out of their reach",
		folder ?: "");
	return true;
}

int journal_fail(struct journal *journal)
{
	int code = sqlite3_errcode(journal->db);
	AUTO_FREE char *message = strdup(sqlite3_errmsg(journal->db));

	if (journal_notice_deletion(journal))
		return 0;
	if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT || code == SQLITE_ERROR)
		return log_fail(
			-EBADMSG,
			"the journal %s is damaged (%s). It was not changed. Move it away to start again",
			journal->path, message ?: "");

	if (code == SQLITE_CANTOPEN && sqlite3_system_errno(journal->db))
		return log_errno(-sqlite3_system_errno(journal->db), "cannot open the journal %s",
				 journal->path);

	return log_fail(-EIO, "cannot use the journal %s: %s", journal->path, message ?: "");
}

bool journal_is_gone(const struct journal *journal)
{
	return journal->is_gone;
}

int journal_execute(struct journal *journal, const char *sql)
{
	return !journal->is_gone && sqlite3_exec(journal->db, sql, NULL, NULL, NULL) ?
		       journal_fail(journal) :
		       0;
}

int journal_step(struct journal *journal)
{
	int code = sqlite3_step(journal->current);

	return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : journal_fail(journal);
}

static sqlite3_stmt *journal_prepare(struct journal *journal, const char *sql)
{
	size_t i = 0;

	while (i + 1 < JOURNAL_MAX_QUERIES && journal->prepared[i].sql &&
	       journal->prepared[i].sql != sql)
		i++;
	if (journal->prepared[i].sql == sql && journal->prepared[i].statement)
		return journal->prepared[i].statement;

	sqlite3_finalize(journal->prepared[i].statement);
	journal->prepared[i].sql = sql;
	sqlite3_prepare_v2(journal->db, sql, -1, &journal->prepared[i].statement, NULL);
	return journal->prepared[i].statement;
}

int journal_query(struct journal *journal, const char *sql, const char *types, ...)
{
	sqlite3_stmt *statement;
	va_list values;

	if (journal->is_gone)
		return 0;

	journal_end_query(journal);
	statement = journal->current = journal_prepare(journal, sql);
	if (!statement)
		return journal_fail(journal);

	va_start(values, types);
	for (int i = 0; types[i]; i++) {
		if (types[i] == 'i') {
			sqlite3_bind_int64(statement, i + 1, (int64_t)va_arg(values, uint64_t));
		} else if (types[i] == 't') {
			sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1,
					  SQLITE_STATIC);
		} else {
			struct journal_blob blob = va_arg(values, struct journal_blob);

			sqlite3_bind_blob64(statement, i + 1, blob.data, blob.size, SQLITE_STATIC);
		}
	}
	va_end(values);
	return journal_step(journal);
}

uint64_t journal_number(const struct journal *journal, int column)
{
	return (uint64_t)sqlite3_column_int64(journal->current, column);
}

const char *journal_text(const struct journal *journal, int column)
{
	return (const char *)sqlite3_column_text(journal->current, column);
}

void journal_end_query(struct journal *journal)
{
	sqlite3_reset(TAKE(journal->current));
}

int journal_begin(struct journal *journal)
{
	return sqlite3_get_autocommit(journal->db) ? journal_execute(journal, "BEGIN IMMEDIATE") :
						     0;
}

int journal_commit(struct journal *journal)
{
	int err;

	journal_end_query(journal);
	err = sqlite3_get_autocommit(journal->db) ? 0 : journal_execute(journal, "COMMIT");

	/*
	 * Free SQLite's cache, which would grow with the journal. The page cache has the same data.
	 */
	sqlite3_db_release_memory(journal->db);
	return err;
}
