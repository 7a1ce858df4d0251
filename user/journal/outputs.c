/* Which job owns each published path, and what recovery needs in order to finish a delivery. */
#include "base/log.h"
#include "journal/db.h"

/* '0' is the character after '/', so this range holds exactly the paths inside ?1. */
#define IS_AT_OR_INSIDE(column) \
	"(" column " = ?1 OR (" column " > ?1 || '/' AND " column " < ?1 || '0'))"

/* Whether a job of this run has published the path, a path inside it, or a folder around it. */
static int outputs_is_taken_in_run(struct journal *journal, const char *real_path)
{
	AUTO_FREE char *folder = strdup(real_path);
	int found = journal_write(
		journal, "SELECT 1 FROM outputs WHERE " IS_AT_OR_INSIDE("path") " AND +run = ?2",
		"ti", real_path, journal->run);

	for (char *slash; !found && folder && (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		found = journal_query(journal, "SELECT 1 FROM outputs WHERE path = ? AND run = ?",
				      "ti", folder, journal->run);
	}
	journal_end_query(journal);
	return found;
}

#define OWNERS "SELECT key FROM results WHERE " IS_AT_OR_INSIDE("real_path")

int journal_claim_output(struct journal *journal, const char *real_path, bool spares_earlier)
{
	int found = outputs_is_taken_in_run(journal, real_path);

	if (found)
		return found < 0 ? found : JOURNAL_TAKEN_IN_RUN;

	if (spares_earlier)
		found = journal_query(journal,
				      "SELECT 1 FROM items WHERE key IN (" OWNERS
				      ") AND done AND run >= ?2",
				      "ti", real_path, journal->epoch);
	if (found)
		return found < 0 ? found : JOURNAL_TAKEN_EARLIER;

	/* A job whose result is replaced is no longer done. */
	return journal_query(journal, "UPDATE items SET done = 0 WHERE key IN (" OWNERS ")", "t", real_path) ?:
		       journal_query(journal, "DELETE FROM results WHERE " IS_AT_OR_INSIDE("real_path"), "t", real_path) ?:
		       journal_query(journal, "REPLACE INTO outputs VALUES(?, ?)", "ti", real_path,
				     journal->run);
}

int journal_find_success(struct journal *journal, uint64_t run, uint64_t job, uint64_t attempt,
			 char **path, char **tag)
{
	int found = journal_query(
		journal,
		"SELECT output, tag FROM attempts WHERE run = ? AND job = ? AND attempt = ? AND reason = 'done'",
		"iii", run, job, attempt);
	char **columns[] = { path, tag };

	for (int i = 0; found > 0 && i < 2; i++)
		*columns[i] = journal_text(journal, i) ? strdup(journal_text(journal, i)) : NULL;
	journal_end_query(journal);
	return found > 0 ? 0 : found ?: -ENOENT;
}

int journal_add_joblog_row(struct journal *journal, const char *row)
{
	return journal_write(journal, "INSERT INTO joblog_rows VALUES(?, ?)", "it", journal->run,
			     row);
}

int journal_retract_joblog_row(struct journal *journal, const char *row)
{
	return journal_write(journal, "DELETE FROM joblog_rows WHERE row = ?", "t", row);
}

int journal_drop_joblog_rows(struct journal *journal, bool of_all_runs)
{
	return journal_write(journal, "DELETE FROM joblog_rows WHERE ? OR run = ?", "ii",
			     (uint64_t)of_all_runs, journal->run);
}

int journal_read_joblog_rows(struct journal *journal, struct strings *rows)
{
	int found = journal_query(journal, "SELECT row FROM joblog_rows ORDER BY rowid", "");

	while (found > 0)
		found = strings_add(rows, journal_text(journal, 0) ?: "") ?
				log_errno(-ENOMEM, "cannot read %s", journal->path) :
				journal_step(journal);
	journal_end_query(journal);
	return found;
}
