/* Reads runs back from the journal, in one transaction, so that a live run cannot get in between.
 */
#include "report/past.h"
#include "base/log.h"
#include "base/text.h"
#include "journal/db.h"

/* A row's columns, which are taken from left to right. */
struct row {
	sqlite3_stmt *statement;
	int column;
	int err;
};

struct table {
	const char *query; /* with one parameter */
	void (*read)(struct row *row, void *element);
	size_t element_size;
};

static uint64_t row_number(struct row *row)
{
	return (uint64_t)sqlite3_column_int64(row->statement, row->column++);
}

static const char *row_text(struct row *row)
{
	return (const char *)sqlite3_column_text(row->statement, row->column++) ?: "";
}

static char *row_escaped(struct row *row)
{
	char *text = text_escape(row_text(row));

	row->err = text ? row->err : -ENOMEM;
	return text;
}

static void *row_array(struct row *row, size_t element_size, size_t *count)
{
	const void *blob = sqlite3_column_blob(row->statement, row->column);
	size_t size = (size_t)sqlite3_column_bytes(row->statement, row->column++);
	void *copy = size ? malloc(size) : NULL;

	*count = copy ? size / element_size : 0;
	row->err = size && !copy ? -ENOMEM : row->err;
	return copy ? memcpy(copy, blob, size) : NULL;
}

static struct record row_record(struct row *row, enum record_type type)
{
	struct record record;
	int err = record_decode(row_text(row), &record);

	free(TAKE(record.name));
	if (err || record.type != type)
		row->err = -EBADMSG;
	return record;
}

static enum reason row_reason(struct row *row)
{
	const char *name = row_text(row);
	enum reason reason = REASONS - 1;

	while (reason && strcmp(record_reason_name(reason), name) != 0)
		reason--;
	return reason;
}

static enum limiter row_limiter(struct row *row)
{
	const char *name = row_text(row);
	enum limiter limiter = LIMITERS - 1;

	while (limiter && strcmp(limiter_names[limiter], name) != 0)
		limiter--;
	return limiter;
}

static void past_read_run(struct row *row, void *element)
{
	struct past_run *run = element;

	run->id = row_number(row);
	run->command = row_escaped(row);
	run->host = row_escaped(row);
	run->started_at_ns = row_number(row);
	run->ended = row_number(row);
	run->cut_short = row_number(row);
	run->facts.cpus = row_number(row);
	run->facts.items = row_number(row);
	run->facts.config = row_record(row, RECORD_HEADER).config;
	if (!run->facts.cpus || !run->facts.config.slots ||
	    run->facts.config.slots > POLICY_MAX_SLOTS)
		row->err = -EBADMSG;
}

static void past_read_attempt(struct row *row, void *element)
{
	struct past_attempt *attempt = element;
	uint64_t *numbers[] = { &attempt->position,	 &attempt->items,
				&attempt->slot,		 &attempt->time.from_ns,
				&attempt->time.until_ns, &attempt->duration_ns,
				&attempt->cpu_ns,	 &attempt->peak_bytes,
				&attempt->cap_bytes,	 &attempt->input_bytes };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		*numbers[i] = row_number(row);

	attempt->name = row_escaped(row);
	attempt->reason = row_reason(row);
	attempt->last = row_number(row);
	attempt->after_split = row_number(row);
	attempt->request = row_record(row, RECORD_OBSERVATION).observation;
	attempt->steps = row_array(row, sizeof(*attempt->steps), &attempt->step_count);
	attempt->pauses = row_array(row, sizeof(*attempt->pauses), &attempt->pause_count);
	if (attempt->slot >= POLICY_MAX_SLOTS || attempt->time.from_ns > attempt->time.until_ns)
		row->err = -EBADMSG;
}

static void past_read_span(struct row *row, void *element)
{
	struct span *span = element;

	span->until_ns = row_number(row);
	span->peak_bytes = row_number(row);
	span->budget_bytes = row_number(row);
	span->running_ns = row_number(row);
	span->limiter = row_limiter(row);
}

struct limiter_row {
	enum limiter limiter;
	struct limited limited;
};

static void past_read_limiter(struct row *row, void *element)
{
	struct limiter_row *entry = element;

	entry->limiter = row_limiter(row);
	entry->limited.wall_ns = row_number(row);
	entry->limited.few_ns = row_number(row);
	entry->limited.idle_ns = row_number(row);
}

/* Its parameter asks for the earlier runs too, but for those that found nothing to do. */
static const struct table run_table = {
	"SELECT id, command, host, started_at_ns, ended_at_ns IS NOT NULL, cut_short, cpus,"
	" ifnull(items, -1), settings FROM runs"
	" WHERE id >= (SELECT iif(?1, ifnull(max(id) FILTER (WHERE NOT resumed), 0), max(id)) FROM runs)"
	" AND (id = (SELECT max(id) FROM runs) OR cut_short"
	" OR EXISTS (SELECT * FROM attempts WHERE run = id)) ORDER BY id",
	past_read_run, sizeof(struct past_run)
};

static const struct table attempt_table = {
	"SELECT position, items, slot, from_ns, until_ns, duration_ns, cpu_ns, peak_bytes, cap_bytes,"
	" ifnull(input_bytes, -1), name, reason, last, after_split, request, steps, pauses"
	" FROM attempts WHERE run = ?",
	past_read_attempt, sizeof(struct past_attempt)
};

static const struct table span_table = {
	"SELECT until_ns, peak_bytes, budget_bytes, running_ns, limiter FROM spans"
	" WHERE run = ? ORDER BY until_ns",
	past_read_span, sizeof(struct span)
};

static const struct table limiter_table = {
	"SELECT limiter, wall_ns, few_ns, idle_ns FROM limiters WHERE run = ?", past_read_limiter,
	sizeof(struct limiter_row)
};

/* Adds an element of zeros. */
static void *past_extend(void **array, size_t *count, size_t size)
{
	char *grown = array_make_room(*array, *count, size);

	if (!grown)
		return NULL;

	*array = grown;
	return memset(grown + (*count)++ * size, 0, size);
}

static int past_read_table(struct journal *journal, const struct table *table, uint64_t parameter,
			   void *array, size_t *count)
{
	struct row row = { 0 };
	int code = sqlite3_prepare_v2(journal->db, table->query, -1, &row.statement, NULL) ?:
			   sqlite3_bind_int64(row.statement, 1, (int64_t)parameter);

	while (!code && !row.err && (code = sqlite3_step(row.statement)) == SQLITE_ROW) {
		void *element = past_extend(array, count, table->element_size);

		code = row.column = 0;
		if (element)
			table->read(&row, element);
		else
			row.err = -ENOMEM;
	}

	if (row.err == -EBADMSG)
		log_error("the journal %s is damaged: a row makes no sense", journal->path);
	else if (row.err)
		log_error("the journal %s does not fit in memory", journal->path);
	else if (code != SQLITE_DONE)
		row.err = journal_fail(journal);

	sqlite3_finalize(row.statement);
	return row.err;
}

static int past_compare_attempts(const void *a, const void *b)
{
	const struct past_attempt *first = a, *second = b;

	if (first->position != second->position)
		return first->position < second->position ? -1 : 1;

	return (first->time.from_ns > second->time.from_ns) -
	       (first->time.from_ns < second->time.from_ns);
}

static int past_read_details(struct journal *journal, struct past_run *run)
{
	AUTO_FREE struct limiter_row *limiters = NULL;
	size_t count = 0;
	int err = past_read_table(journal, &limiter_table, run->id, &limiters, &count);

	err = err ?: past_read_table(journal, &span_table, run->id, &run->spans, &run->span_count);
	err = err   ?:
		      past_read_table(journal, &attempt_table, run->id, &run->attempts,
				      &run->attempt_count);
	if (err)
		return err;

	for (size_t i = 0; i < count; i++)
		run->limited[limiters[i].limiter] = limiters[i].limited;

	run->wall_ns = run->span_count ? run->spans[run->span_count - 1].until_ns : 0;
	for (size_t i = 0; i < run->attempt_count; i++)
		run->wall_ns = MAX(run->wall_ns, run->attempts[i].time.until_ns);
	if (run->attempt_count)
		qsort(run->attempts, run->attempt_count, sizeof(*run->attempts),
		      past_compare_attempts);
	return 0;
}

int journal_read_past(struct journal *journal, bool details, struct past_runs *runs)
{
	size_t first = runs->count;
	int err;

	if (journal->empty)
		return 0;
	if (sqlite3_exec(journal->db, "BEGIN", NULL, NULL, NULL))
		return journal_fail(journal);

	err = past_read_table(journal, &run_table, details, &runs->all, &runs->count);
	for (size_t i = first; details && !err && i < runs->count; i++)
		err = past_read_details(journal, &runs->all[i]);
	return err ?: journal_commit(journal);
}

void past_run_free(struct past_run *run)
{
	for (size_t i = 0; i < run->attempt_count; i++) {
		free(run->attempts[i].name);
		free(run->attempts[i].steps);
		free(run->attempts[i].pauses);
	}
	free(run->attempts);
	free(run->spans);
	free(run->command);
	free(run->host);
}
