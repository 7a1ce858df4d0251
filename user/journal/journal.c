/* Records runs, and their attempts, items and statistics. */
#include "journal/journal.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "journal/db.h"

/* Details are kept for the last ten batches. A batch is a run with the runs that resume it. */
#define WHERE_RUN_IS_OLD \
	" WHERE run < (SELECT id FROM runs WHERE NOT resumed ORDER BY id DESC LIMIT 1 OFFSET 9);"

/* A failure from version 1 has no key, so no later success could remove it. */
static const char prune[] =
	"DELETE FROM attempts" WHERE_RUN_IS_OLD "DELETE FROM spans" WHERE_RUN_IS_OLD
	"DELETE FROM limiters" WHERE_RUN_IS_OLD "DELETE FROM failures" WHERE_RUN_IS_OLD
	"DELETE FROM stacks" WHERE_RUN_IS_OLD "DELETE FROM outcomes" WHERE_RUN_IS_OLD
	"DELETE FROM failures WHERE key IS NULL;";

int64_t journal_begin_run(struct journal *journal, const struct journal_run *run)
{
	struct utsname host = { 0 };
	int err;

	uname(&host);
	err = journal_write(
		journal,
		"INSERT INTO runs(command, resumed, started_at_ns, host, cpus, items, settings)"
		" VALUES(?, ?, ?, ?, ?, nullif(?, -1), ?)",
		"tiitiit", run->command, (uint64_t)run->resumed, clock_read_ns(CLOCK_REALTIME),
		host.nodename, run->cpus, run->items, run->settings);

	journal->run = (uint64_t)sqlite3_last_insert_rowid(journal->db);
	journal->resumed = run->resumed;
	if (!run->resumed)
		journal->epoch = journal->run;

	err = err ?: journal_execute(journal, prune) ?: journal_commit(journal);
	return err ?: (int64_t)journal->run;
}

int journal_end_run(struct journal *journal, bool cut_short, bool discarded_results)
{
	int err = journal_write(
		journal,
		"UPDATE runs SET ended_at_ns = ?, complete = ?, cut_short = ? WHERE id = ?", "iiii",
		clock_read_ns(CLOCK_REALTIME), (uint64_t)(!cut_short && !discarded_results),
		(uint64_t)cut_short, journal->run);

	/* An earlier failure that this run has not met again is no longer in the input. */
	if (!err && journal->resumed && !cut_short)
		err = journal_query(journal, "DELETE FROM failures WHERE run < ?", "i",
				    journal->run);
	return err ?: journal_drop_joblog_rows(journal, false) ?: journal_commit(journal);
}

int journal_forget_run(struct journal *journal, bool is_trivial)
{
	return journal_write(
		       journal,
		       "DELETE FROM runs WHERE id = ?1 AND EXISTS (SELECT * FROM runs AS last"
		       " LEFT JOIN outcomes ON run = last.id"
		       " WHERE last.id = (SELECT max(id) FROM runs WHERE id < ?1)"
		       " AND NOT last.cut_short AND NOT ifnull(exit_status, 0) AND (?2 OR"
		       " last.command = runs.command AND last.id IN (SELECT run FROM attempts)))",
		       "ii", journal->run, (uint64_t)is_trivial) ?: journal_commit(journal);
}

int journal_add_attempt(struct journal *journal, const struct journal_attempt *attempt)
{
	return journal_write(
		journal,
		"INSERT INTO attempts VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
		" nullif(?, -1), ?, ?, ?, ?, ?, ?)",
		"iiiitiiiitiittiiiiiiitbb", journal->run, attempt->job, attempt->attempt,
		attempt->items, attempt->name, attempt->started_at_ns, attempt->duration_ns,
		attempt->cpu_ns, attempt->peak_bytes, attempt->reason, attempt->status,
		(uint64_t)attempt->after_split, attempt->output, attempt->tag,
		(uint64_t)attempt->last, attempt->position, attempt->slot, attempt->input_bytes,
		attempt->from_ns, attempt->until_ns, attempt->cap_bytes, attempt->request,
		attempt->steps, attempt->pauses);
}

int journal_add_item(struct journal *journal, const struct journal_item *item)
{
	int err = journal_write(
		journal,
		"INSERT INTO items VALUES(?1, ?2, ?3, ?4, iif(?4, ?5, NULL), ?6) ON CONFLICT(key) DO UPDATE SET"
		" done = iif(run >= ?7, done, 0) + ?4, run = ?3, duration_ns = iif(?4, ?5, duration_ns), peak_bytes = ?6",
		"ibiiiii", item->key, item->text, journal->run, (uint64_t)item->done,
		item->duration_ns, item->peak_bytes, journal->epoch);

	if (!err && item->done && item->path)
		err = journal_query(journal, "REPLACE INTO results VALUES(?, ?, ?)", "itt",
				    item->key, item->path, item->real_path);
	if (!err && journal->resumed)
		err = journal_query(journal, "DELETE FROM failures WHERE key = ? AND run < ?", "ii",
				    item->key, journal->run);
	return err;
}

/* Only the job's user may read a stack. */
static int journal_add_stack(struct journal *journal, const struct journal_failure *failure)
{
	if (!chmod(journal->path, S_IRUSR | S_IWUSR))
		return journal_write(journal, "REPLACE INTO stacks VALUES(?, ?, ?)", "iit",
				     journal->run, failure->number, failure->stack);

	log_line(LOG_LEVEL_INFO,
		 "the stack of %s is not kept, because %s cannot be made private: %s",
		 failure->name, journal->path, strerror(errno));
	return 0;
}

int journal_add_failure(struct journal *journal, const struct journal_failure *failure)
{
	int err = failure->stack && *failure->stack ? journal_add_stack(journal, failure) : 0;

	return err   ?:
		       journal_write(
			       journal,
			       "INSERT INTO failures VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			       "iiitbttitiiib", journal->run, failure->key, failure->number,
			       failure->name, failure->items, failure->command, failure->reason,
			       failure->status, failure->problem, failure->duration_ns,
			       failure->peak_bytes, failure->cap_bytes, failure->stderr_tail);
}

int journal_drop_failures(struct journal *journal)
{
	return journal_write(journal, "DELETE FROM failures WHERE run = ?", "i", journal->run);
}

int journal_add_outcome(struct journal *journal, const struct journal_outcome *outcome)
{
	return journal_write(journal, "INSERT INTO outcomes VALUES(?, ?, ?, ?, ?, ?)", "iiiiii",
			     journal->run, outcome->exit_status, outcome->min_budget_bytes,
			     outcome->full_speed_budget_bytes, outcome->root_bytes,
			     outcome->root_cpu_ns);
}

int journal_add_span(struct journal *journal, const struct journal_span *span)
{
	return journal_write(journal, "INSERT INTO spans VALUES(?, ?, ?, ?, ?, ?)", "iiiiit",
			     journal->run, span->until_ns, span->peak_bytes, span->budget_bytes,
			     span->running_ns, span->bottleneck);
}

int journal_set_bottleneck(struct journal *journal, const struct journal_bottleneck *bottleneck)
{
	return journal_write(journal, "REPLACE INTO limiters VALUES(?, ?, ?, ?, ?)", "itiii",
			     journal->run, bottleneck->name, bottleneck->wall_ns,
			     bottleneck->underused_ns, bottleneck->idle_ns);
}

int journal_retract_attempt(struct journal *journal, uint64_t job, uint64_t attempt)
{
	return journal_write(
		journal,
		"UPDATE attempts SET reason = 'failed' WHERE run = ? AND job = ? AND attempt = ?",
		"iii", journal->run, job, attempt);
}

int journal_retract_item(struct journal *journal, uint64_t key)
{
	return journal_write(journal, "UPDATE items SET done = done - 1 WHERE key = ?", "i", key);
}
