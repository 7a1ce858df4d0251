/* Reads runs back from the journal. One transaction keeps the rows of a live run consistent. */
#include "base/log.h"
#include "journal/db.h"

/*
 * With ?1 set, this also selects the runs that the newest run has resumed, except those that found
 * nothing to do.
 */
#define SELECT_RUNS                                                                                           \
	"SELECT id, command, host, started_at_ns, ended_at_ns IS NOT NULL, cut_short, cpus,"                  \
	" ifnull(items, -1), settings, exit_status IS NOT NULL, exit_status, min_budget_bytes,"               \
	" full_speed_budget_bytes, root_bytes, root_cpu_ns FROM runs LEFT JOIN outcomes ON outcomes.run = id" \
	" WHERE id >= (SELECT iif(?1, ifnull(max(id) FILTER (WHERE NOT resumed), 0), max(id)) FROM runs)"     \
	" AND (id = (SELECT max(id) FROM runs) OR cut_short"                                                  \
	" OR EXISTS (SELECT * FROM attempts WHERE run = id)) ORDER BY id"

#define SELECT_ATTEMPTS                                                                                \
	"SELECT position, items, slot, from_ns, until_ns, duration_ns, cpu_ns, peak_bytes, cap_bytes," \
	" ifnull(input_bytes, -1), name, reason, last, after_split, request, steps, pauses"            \
	" FROM attempts WHERE run = ?"

#define SELECT_SPANS                                                                \
	"SELECT until_ns, peak_bytes, budget_bytes, running_ns, limiter FROM spans" \
	" WHERE run = ? ORDER BY until_ns"

#define SELECT_BOTTLENECKS "SELECT limiter, wall_ns, few_ns, idle_ns FROM limiters WHERE run = ?"

#define SELECT_FAILURES                                                                              \
	"SELECT number, status, duration_ns, peak_bytes, cap_bytes, name, command, reason, problem," \
	" items, stderr, frames FROM failures LEFT JOIN stacks USING(run, number)"                   \
	" WHERE run = ? ORDER BY number"

struct reader {
	struct journal *journal;
	const struct journal_visitor *visitor;
	bool details;
};

/* A result row. Each row_ function reads the next column. */
struct row {
	sqlite3_stmt *statement;
	int column;
};

/* Returns an error that has been logged. */
typedef int row_handler(const struct reader *reader, struct row *row);

static uint64_t row_number(struct row *row)
{
	return (uint64_t)sqlite3_column_int64(row->statement, row->column++);
}

static const char *row_text(struct row *row)
{
	return (const char *)sqlite3_column_text(row->statement, row->column++) ?: "";
}

static struct journal_blob row_blob(struct row *row)
{
	struct journal_blob blob = { .data = sqlite3_column_blob(row->statement, row->column) };

	blob.size = (size_t)sqlite3_column_bytes(row->statement, row->column++);
	return blob;
}

static int read_log_visitor_error(const struct reader *reader, int err)
{
	if (err == -EBADMSG)
		return log_fail(err, "the journal %s is damaged: a row holds invalid values",
				reader->journal->path);

	return err ? log_fail(err, "the journal %s does not fit in memory", reader->journal->path) :
		     0;
}

static int read_rows(const struct reader *reader, const char *query, uint64_t parameter,
		     row_handler *handle)
{
	sqlite3_stmt *statement = NULL;
	int code = sqlite3_prepare_v2(reader->journal->db, query, -1, &statement, NULL) ?:
			   sqlite3_bind_int64(statement, 1, (int64_t)parameter);
	int err = 0;

	while (!err && (code == SQLITE_OK || code == SQLITE_ROW)) {
		code = sqlite3_step(statement);
		if (code == SQLITE_ROW)
			err = handle(reader, &(struct row){ .statement = statement });
	}
	if (!err && code != SQLITE_DONE)
		err = journal_fail(reader->journal);

	sqlite3_finalize(statement);
	return err;
}

static int read_attempt(const struct reader *reader, struct row *row)
{
	struct journal_attempt attempt = { 0 };
	uint64_t *numbers[] = { &attempt.position,   &attempt.items,	  &attempt.slot,
				&attempt.from_ns,    &attempt.until_ns,	  &attempt.duration_ns,
				&attempt.cpu_ns,     &attempt.peak_bytes, &attempt.cap_bytes,
				&attempt.input_bytes };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		*numbers[i] = row_number(row);

	attempt.name = row_text(row);
	attempt.reason = row_text(row);
	attempt.last = row_number(row);
	attempt.after_split = row_number(row);
	attempt.request = row_text(row);
	attempt.steps = row_blob(row);
	attempt.pauses = row_blob(row);
	return read_log_visitor_error(reader,
				      reader->visitor->attempt(reader->visitor->context, &attempt));
}

static int read_failure(const struct reader *reader, struct row *row)
{
	struct journal_failure failure = { 0 };

	failure.number = row_number(row);
	failure.status = row_number(row);
	failure.duration_ns = row_number(row);
	failure.peak_bytes = row_number(row);
	failure.cap_bytes = row_number(row);
	failure.name = row_text(row);
	failure.command = row_text(row);
	failure.reason = row_text(row);
	failure.problem = row_text(row);
	failure.items = row_blob(row);
	failure.stderr_tail = row_blob(row);
	failure.stack = row_text(row);
	return read_log_visitor_error(reader,
				      reader->visitor->failure(reader->visitor->context, &failure));
}

static int read_span(const struct reader *reader, struct row *row)
{
	struct journal_span span;

	span.until_ns = row_number(row);
	span.peak_bytes = row_number(row);
	span.budget_bytes = row_number(row);
	span.running_ns = row_number(row);
	span.bottleneck = row_text(row);
	return read_log_visitor_error(reader,
				      reader->visitor->span(reader->visitor->context, &span));
}

static int read_bottleneck(const struct reader *reader, struct row *row)
{
	struct journal_bottleneck bottleneck;

	bottleneck.name = row_text(row);
	bottleneck.wall_ns = row_number(row);
	bottleneck.underused_ns = row_number(row);
	bottleneck.idle_ns = row_number(row);
	return read_log_visitor_error(
		reader, reader->visitor->bottleneck(reader->visitor->context, &bottleneck));
}

static int read_run(const struct reader *reader, struct row *row)
{
	struct journal_run run = { 0 };
	int err;

	run.id = row_number(row);
	run.command = row_text(row);
	run.host = row_text(row);
	run.started_at_ns = row_number(row);
	run.ended = row_number(row);
	run.cut_short = row_number(row);
	run.cpus = row_number(row);
	run.items = row_number(row);
	run.settings = row_text(row);
	run.outcome.is_known = row_number(row);
	run.outcome.exit_status = row_number(row);
	run.outcome.min_budget_bytes = row_number(row);
	run.outcome.full_speed_budget_bytes = row_number(row);
	run.outcome.root_bytes = row_number(row);
	run.outcome.root_cpu_ns = row_number(row);
	err = read_log_visitor_error(reader, reader->visitor->run(reader->visitor->context, &run));
	if (err || !reader->details)
		return err;

	err = read_rows(reader, SELECT_BOTTLENECKS, run.id, read_bottleneck);
	err = err ?: read_rows(reader, SELECT_SPANS, run.id, read_span);
	err = err ?: read_rows(reader, SELECT_FAILURES, run.id, read_failure);
	return err ?: read_rows(reader, SELECT_ATTEMPTS, run.id, read_attempt);
}

int journal_read_runs(struct journal *journal, bool details, const struct journal_visitor *visitor)
{
	const struct reader reader = { journal, visitor, details };

	if (journal->empty)
		return 0;
	if (sqlite3_exec(journal->db, "BEGIN", NULL, NULL, NULL))
		return journal_fail(journal);

	return read_rows(&reader, SELECT_RUNS, details, read_run) ?: journal_commit(journal);
}
