#include "journal/journal.h"

#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "journal/db.h"

#define APPLICATION_ID 0x68776a6c /* "hwjl" */
#define BUSY_TIMEOUT_MS 60000

#define TEXT_OF(macro) TEXT_OF_(macro)
#define TEXT_OF_(value) #value

/* The journal does not use SQLite's WAL mode, which does not work on NFS. */
static const char schema[] =
	"CREATE TABLE runs(id INTEGER PRIMARY KEY AUTOINCREMENT, command TEXT, resumed INTEGER,"
	" started_at_ns INTEGER, ended_at_ns INTEGER, complete INTEGER DEFAULT 0,"
	" cut_short INTEGER DEFAULT 1, host TEXT, cpus INTEGER, items INTEGER, settings TEXT);"
	"CREATE TABLE items(key INTEGER PRIMARY KEY, item BLOB, run INTEGER, done INTEGER,"
	" duration_ns INTEGER, peak_bytes INTEGER);"
	"CREATE TABLE attempts(run INTEGER, job INTEGER, attempt INTEGER, items INTEGER, name TEXT,"
	" started_at_ns INTEGER, duration_ns INTEGER, cpu_ns INTEGER, peak_bytes INTEGER, reason TEXT,"
	" status INTEGER, after_split INTEGER, output TEXT, tag TEXT, last INTEGER, position INTEGER,"
	" slot INTEGER, input_bytes INTEGER, from_ns INTEGER, until_ns INTEGER, cap_bytes INTEGER,"
	" request TEXT, steps BLOB, pauses BLOB, PRIMARY KEY(run, job, attempt)) WITHOUT ROWID;"
	"CREATE TABLE spans(run INTEGER, until_ns INTEGER, peak_bytes INTEGER, budget_bytes INTEGER,"
	" running_ns INTEGER, limiter TEXT, PRIMARY KEY(run, until_ns)) WITHOUT ROWID;"
	"CREATE TABLE limiters(run INTEGER, limiter TEXT, wall_ns INTEGER, few_ns INTEGER,"
	" idle_ns INTEGER, PRIMARY KEY(run, limiter)) WITHOUT ROWID;"
	"CREATE TABLE outputs(path TEXT PRIMARY KEY, run INTEGER) WITHOUT ROWID;"
	"PRAGMA application_id = " TEXT_OF(APPLICATION_ID) ";"
							   "PRAGMA user_version = " TEXT_OF(
								   JOURNAL_VERSION) ";";

/* Details are kept for the last ten batches. A batch is a run with the runs that resume it. */
#define WHERE_RUN_IS_OLD \
	" WHERE run < (SELECT id FROM runs WHERE NOT resumed ORDER BY id DESC LIMIT 1 OFFSET 9);"

static const char prune[] =
	"DELETE FROM attempts" WHERE_RUN_IS_OLD "DELETE FROM spans" WHERE_RUN_IS_OLD
	"DELETE FROM limiters" WHERE_RUN_IS_OLD;

enum query {
	QUERY_IDENTITY,
	QUERY_CHECK,
	QUERY_EPOCH,
	QUERY_COUNT,
	QUERY_HISTORY,
	QUERY_BEGIN_RUN,
	QUERY_END_RUN,
	QUERY_ATTEMPT,
	QUERY_ITEM,
	QUERY_SPAN,
	QUERY_BOTTLENECK,
	QUERY_OUTPUT,
	QUERY_RETRACT_ATTEMPT,
	QUERY_RETRACT_ITEM,
	QUERY_SUCCESS,
	QUERIES,
};

static const char *const queries[QUERIES] = {
	[QUERY_IDENTITY] =
		"SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
		" FROM pragma_application_id, pragma_user_version",
	[QUERY_CHECK] = "SELECT quick_check = 'ok' FROM pragma_quick_check(1)",
	/*
	 * A run without --resume redoes every item. If such a run did not complete, --resume must
	 * not count successes from before it.
	 */
	[QUERY_EPOCH] = "SELECT max(id) FROM runs WHERE NOT resumed AND NOT complete",
	[QUERY_COUNT] = "SELECT count(*), avg(duration_ns) / 1000000 + 1 FROM items",
	[QUERY_HISTORY] =
		"SELECT key, done * (run >= ?1), duration_ns / 1000000 + 1, (peak_bytes + 1048575) >> 20"
		" FROM items ORDER BY key",
	[QUERY_BEGIN_RUN] =
		"INSERT INTO runs(command, resumed, started_at_ns, host, cpus, items, settings)"
		" VALUES(?, ?, ?, ?, ?, nullif(?, -1), ?)",
	[QUERY_END_RUN] =
		"UPDATE runs SET ended_at_ns = ?, complete = ?, cut_short = ? WHERE id = ?",
	[QUERY_ATTEMPT] =
		"INSERT INTO attempts VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
		" nullif(?, -1), ?, ?, ?, ?, ?, ?)",
	[QUERY_SPAN] = "INSERT INTO spans VALUES(?, ?, ?, ?, ?, ?)",
	[QUERY_BOTTLENECK] = "REPLACE INTO limiters VALUES(?, ?, ?, ?, ?)",
	[QUERY_ITEM] =
		"INSERT INTO items VALUES(?1, ?2, ?3, ?4, iif(?4, ?5, NULL), ?6) ON CONFLICT DO UPDATE SET"
		" done = iif(run >= ?7, done, 0) + ?4, run = ?3, duration_ns = iif(?4, ?5, duration_ns), peak_bytes = ?6",
	[QUERY_OUTPUT] =
		"INSERT INTO outputs VALUES(?1, ?2) ON CONFLICT DO UPDATE SET run = ?2 WHERE run <> ?2",
	[QUERY_RETRACT_ATTEMPT] =
		"UPDATE attempts SET reason = 'failed' WHERE run = ? AND job = ? AND attempt = ?",
	[QUERY_RETRACT_ITEM] = "UPDATE items SET done = done - 1 WHERE key = ?",
	[QUERY_SUCCESS] =
		"SELECT output, tag FROM attempts WHERE run = ? AND job = ? AND attempt = ? AND reason = 'done'",
};

_Static_assert(QUERIES <= JOURNAL_MAX_QUERIES, "struct journal has too few statements");

int journal_fail(const struct journal *journal)
{
	int code = sqlite3_errcode(journal->db);

	if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT || code == SQLITE_ERROR)
		return log_fail(
			-EBADMSG,
			"the journal %s is damaged (%s). It was not changed. Move it away to start again",
			journal->path, sqlite3_errmsg(journal->db));

	return log_fail(-EIO, "cannot use the journal %s: %s", journal->path,
			sqlite3_errmsg(journal->db));
}

static int journal_execute(const struct journal *journal, const char *sql)
{
	return sqlite3_exec(journal->db, sql, NULL, NULL, NULL) ? journal_fail(journal) : 0;
}

/* Returns 1 with a row to read, or 0 at the end. */
static int journal_step(const struct journal *journal, enum query query)
{
	int code = sqlite3_step(journal->statements[query]);

	return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : journal_fail(journal);
}

/*
 * Binds the parameters and calls journal_step(). types has a letter for each parameter: i for a
 * uint64_t, t for a string, and b for a blob, which is passed as an address and a size.
 */
static int journal_query(struct journal *journal, enum query query, const char *types, ...)
{
	sqlite3_stmt **statement = &journal->statements[query];
	va_list values;

	if (!*statement && sqlite3_prepare_v2(journal->db, queries[query], -1, statement, NULL))
		return journal_fail(journal);

	sqlite3_reset(*statement);
	va_start(values, types);
	for (int i = 0; types[i]; i++) {
		if (types[i] == 'i') {
			sqlite3_bind_int64(*statement, i + 1, (int64_t)va_arg(values, uint64_t));
		} else if (types[i] == 't') {
			sqlite3_bind_text(*statement, i + 1, va_arg(values, const char *), -1,
					  SQLITE_STATIC);
		} else {
			const void *blob = va_arg(values, const void *);

			sqlite3_bind_blob64(*statement, i + 1, blob, va_arg(values, size_t),
					    SQLITE_STATIC);
		}
	}
	va_end(values);
	return journal_step(journal, query);
}

static uint64_t journal_number(const struct journal *journal, enum query query, int column)
{
	return (uint64_t)sqlite3_column_int64(journal->statements[query], column);
}

/* A statement with unread rows holds a read lock, which would stop other runs from writing. */
static void journal_reset_statements(const struct journal *journal)
{
	for (size_t i = 0; i < QUERIES; i++)
		sqlite3_reset(journal->statements[i]);
}

static int journal_check(struct journal *journal)
{
	int found = journal_query(journal, QUERY_IDENTITY, "");

	if (found < 0)
		return found;

	journal->empty = !journal_number(journal, QUERY_IDENTITY, 2);
	if (journal->empty)
		return 0;
	if (journal_number(journal, QUERY_IDENTITY, 0) != APPLICATION_ID)
		return log_fail(-EBADMSG, "%s is not a highwater journal. It was not changed",
				journal->path);
	if (journal_number(journal, QUERY_IDENTITY, 1) > JOURNAL_VERSION)
		return log_fail(-EPROTONOSUPPORT,
				"the journal %s is from a newer highwater. It was not changed",
				journal->path);

	found = journal_query(journal, QUERY_CHECK, "");
	if (found > 0 && !journal_number(journal, QUERY_CHECK, 0))
		return log_fail(
			-EBADMSG,
			"the journal %s is damaged. It was not changed. Move it away to start again",
			journal->path);

	found = found < 0 ? found : journal_query(journal, QUERY_EPOCH, "");
	journal->epoch = found > 0 ? journal_number(journal, QUERY_EPOCH, 0) : 0;
	return MIN(found, 0);
}

int journal_open(const char *path, bool read_only, struct journal **journal)
{
	struct journal *new = calloc(1, sizeof(*new) + strlen(path) + 1);
	int err;

	*journal = new;
	if (!new)
		return log_errno(-ENOMEM, "cannot open %s", path);

	memcpy(new->path, path, strlen(path) + 1);
	if (sqlite3_open_v2(path, &new->db,
			    SQLITE_OPEN_READWRITE | (read_only ? 0 : SQLITE_OPEN_CREATE), NULL))
		return journal_fail(new);

	sqlite3_busy_timeout(new->db, BUSY_TIMEOUT_MS);
	err = journal_execute(new, "PRAGMA synchronous = NORMAL")		    ?:
		      journal_execute(new, read_only ? "BEGIN" : "BEGIN IMMEDIATE") ?:
		      journal_check(new);
	journal_reset_statements(new);
	if (!err && new->empty && !read_only)
		err = journal_execute(new, schema);
	return err ?: journal_commit(new);
}

void journal_close(struct journal *journal)
{
	if (!journal)
		return;

	for (size_t i = 0; i < QUERIES; i++)
		sqlite3_finalize(journal->statements[i]);
	sqlite3_close(journal->db);
	free(journal);
}

int journal_read_history(struct journal *journal, struct history *history)
{
	int found = journal->empty ? 0 : journal_query(journal, QUERY_COUNT, "");
	size_t capacity = found > 0 ? journal_number(journal, QUERY_COUNT, 0) : 0;

	if (capacity) {
		history->mean_ms = journal_number(journal, QUERY_COUNT, 1);
		history->entries = calloc(capacity, sizeof(*history->entries));
		found = history->entries ?
				journal_query(journal, QUERY_HISTORY, "i", journal->epoch) :
				log_errno(-ENOMEM, "cannot read %s", journal->path);
	}

	for (; found > 0 && history->count < capacity; found = journal_step(journal, QUERY_HISTORY))
		history->entries[history->count++] = (struct history_entry){
			.key = journal_number(journal, QUERY_HISTORY, 0),
			.done = (uint32_t)journal_number(journal, QUERY_HISTORY, 1),
			.duration_ms = (uint32_t)journal_number(journal, QUERY_HISTORY, 2),
			.peak_mib = (uint32_t)journal_number(journal, QUERY_HISTORY, 3),
		};

	journal_reset_statements(journal);
	return MIN(found, 0);
}

static int journal_begin(const struct journal *journal)
{
	return sqlite3_get_autocommit(journal->db) ? journal_execute(journal, "BEGIN IMMEDIATE") :
						     0;
}

int journal_commit(struct journal *journal)
{
	int err = sqlite3_get_autocommit(journal->db) ? 0 : journal_execute(journal, "COMMIT");

	/*
	 * Free SQLite's cache, which would grow with the journal. The page cache has the same data.
	 */
	sqlite3_db_release_memory(journal->db);
	return err;
}

int64_t journal_begin_run(struct journal *journal, const struct journal_run *run)
{
	struct utsname host = { 0 };
	int err;

	uname(&host);
	err = journal_begin(journal) ?:
		      journal_query(journal, QUERY_BEGIN_RUN, "tiitiit", run->command,
				    (uint64_t)run->resumed, clock_read_ns(CLOCK_REALTIME),
				    host.nodename, run->cpus, run->items, run->settings);

	journal->run = (uint64_t)sqlite3_last_insert_rowid(journal->db);
	if (!run->resumed)
		journal->epoch = journal->run;

	err = err ?: journal_execute(journal, prune) ?: journal_commit(journal);
	return err ?: (int64_t)journal->run;
}

int journal_end_run(struct journal *journal, bool cut_short, bool discarded_results)
{
	return journal_query(journal, QUERY_END_RUN, "iiii", clock_read_ns(CLOCK_REALTIME),
			     (uint64_t)(!cut_short && !discarded_results), (uint64_t)cut_short,
			     journal->run);
}

int journal_add_attempt(struct journal *journal, const struct journal_attempt *attempt)
{
	int err = journal_begin(journal);

	if (err)
		return err;

	return journal_query(journal, QUERY_ATTEMPT, "iiiitiiiitiittiiiiiiitbb", journal->run,
			     attempt->job, attempt->attempt, attempt->items, attempt->name,
			     attempt->started_at_ns, attempt->duration_ns, attempt->cpu_ns,
			     attempt->peak_bytes, attempt->reason, attempt->status,
			     (uint64_t)attempt->after_split, attempt->output, attempt->tag,
			     (uint64_t)attempt->last, attempt->position, attempt->slot,
			     attempt->input_bytes, attempt->from_ns, attempt->until_ns,
			     attempt->cap_bytes, attempt->request, attempt->steps.data,
			     attempt->steps.size, attempt->pauses.data, attempt->pauses.size);
}

int journal_add_item(struct journal *journal, const struct journal_item *item)
{
	return journal_begin(journal) ?:
		       journal_query(journal, QUERY_ITEM, "ibiiiii", item->key, item->text.data,
				     item->text.size, journal->run, (uint64_t)item->done,
				     item->duration_ns, item->peak_bytes, journal->epoch);
}

int journal_add_span(struct journal *journal, const struct journal_span *span)
{
	return journal_begin(journal) ?:
		       journal_query(journal, QUERY_SPAN, "iiiiit", journal->run, span->until_ns,
				     span->peak_bytes, span->budget_bytes, span->running_ns,
				     span->bottleneck);
}

int journal_set_bottleneck(struct journal *journal, const struct journal_bottleneck *bottleneck)
{
	return journal_begin(journal) ?:
		       journal_query(journal, QUERY_BOTTLENECK, "itiii", journal->run,
				     bottleneck->name, bottleneck->wall_ns,
				     bottleneck->underused_ns, bottleneck->idle_ns);
}

int journal_claim_output(struct journal *journal, const char *path)
{
	int err = journal_begin(journal) ?:
			  journal_query(journal, QUERY_OUTPUT, "ti", path, journal->run);

	return err ?: !sqlite3_changes(journal->db);
}

int journal_retract_attempt(struct journal *journal, uint64_t job, uint64_t attempt)
{
	return journal_begin(journal) ?:
		       journal_query(journal, QUERY_RETRACT_ATTEMPT, "iii", journal->run, job,
				     attempt);
}

int journal_retract_item(struct journal *journal, uint64_t key)
{
	return journal_begin(journal) ?: journal_query(journal, QUERY_RETRACT_ITEM, "i", key);
}

int journal_find_success(struct journal *journal, uint64_t run, uint64_t job, uint64_t attempt,
			 char **path, char **tag)
{
	int found = journal_query(journal, QUERY_SUCCESS, "iii", run, job, attempt);
	char **columns[] = { path, tag };

	for (int i = 0; found > 0 && i < 2; i++) {
		const unsigned char *text =
			sqlite3_column_text(journal->statements[QUERY_SUCCESS], i);

		*columns[i] = text ? strdup((const char *)text) : NULL;
	}
	journal_reset_statements(journal);
	return found > 0 ? 0 : found ?: -ENOENT;
}
