/* Opens a journal: checks it, creates or upgrades its tables, and ties it to a working folder. */
#include "base/log.h"
#include "journal/db.h"

#define APPLICATION_ID 0x68776a6c /* "hwjl" */
#define BUSY_TIMEOUT_MS 60000

/* The journal does not use SQLite's WAL mode, which does not work on NFS. */
static const char version_1[] =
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
	"CREATE TABLE outputs(path TEXT PRIMARY KEY, run INTEGER) WITHOUT ROWID;";

/* These only add tables. So a reader can make them as temporary ones, and leave the file alone. */
#define VERSION_2(TABLE)                                                                               \
	"CREATE " TABLE " origin(folder TEXT, relative_folder TEXT, last_version_1_run INTEGER);"      \
	"INSERT INTO origin SELECT NULL, NULL, ifnull(max(id), 0) FROM runs;"                          \
	"CREATE " TABLE " results(key INTEGER PRIMARY KEY, path TEXT, real_path TEXT);"                \
	"CREATE INDEX results_by_path ON results(real_path);"                                          \
	"CREATE " TABLE " joblog_rows(run INTEGER, row TEXT);"                                         \
	"CREATE " TABLE                                                                                \
	" failures(run INTEGER, key INTEGER, number INTEGER, name TEXT, items BLOB,"                   \
	" command TEXT, reason TEXT, status INTEGER, problem TEXT, duration_ns INTEGER,"               \
	" peak_bytes INTEGER, cap_bytes INTEGER, stderr BLOB);"                                        \
	"CREATE INDEX failures_by_key ON failures(key);"                                               \
	"CREATE INDEX failures_by_run ON failures(run);"                                               \
	"INSERT INTO failures SELECT run, NULL, position + 1, name, name, NULL, reason, status, NULL," \
	" duration_ns, peak_bytes, cap_bytes, NULL FROM attempts"                                      \
	" WHERE run = (SELECT max(id) FROM runs) AND last AND reason NOT IN ('done', 'interrupt');"

#define VERSION_3(TABLE)                                                                  \
	"CREATE " TABLE                                                                   \
	" stacks(run INTEGER, number INTEGER, frames TEXT, PRIMARY KEY(run, number));"    \
	"CREATE " TABLE " outcomes(run INTEGER PRIMARY KEY, exit_status INTEGER,"         \
	" min_budget_bytes INTEGER, full_speed_budget_bytes INTEGER, root_bytes INTEGER," \
	" root_cpu_ns INTEGER);"

/* Returns the journal's version, which is 0 for an empty file. */
static int journal_check(struct journal *journal)
{
	int found = journal_query(
		journal,
		"SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
		" FROM pragma_application_id, pragma_user_version",
		"");
	uint64_t version;

	if (found < 0 || !journal_number(journal, 2))
		return MIN(found, 0);

	version = journal_number(journal, 1);
	if (journal_number(journal, 0) != APPLICATION_ID || !version)
		return log_fail(-EBADMSG, "%s is not a highwater journal. It was not changed",
				journal->path);
	if (version > JOURNAL_VERSION)
		return log_fail(-EPROTONOSUPPORT,
				"the journal %s is from a newer highwater. It was not changed",
				journal->path);

	found = journal_query(journal, "SELECT quick_check = 'ok' FROM pragma_quick_check", "");
	if (found > 0 && !journal_number(journal, 0))
		return log_fail(
			-EBADMSG,
			"the journal %s is damaged. It was not changed. Move it away to start again",
			journal->path);

	return found < 0 ? found : (int)version;
}

static int journal_upgrade(struct journal *journal, int version, bool read_only)
{
	static const char *const upgrades[JOURNAL_VERSION][2] = {
		{ version_1 },
		{ VERSION_2("TABLE"), VERSION_2("TEMP TABLE") },
		{ VERSION_3("TABLE"), VERSION_3("TEMP TABLE") },
	};
	int err = 0;

	journal->empty = read_only && !version;
	if (journal->empty || version == JOURNAL_VERSION)
		return 0;

	while (!err && version < JOURNAL_VERSION)
		err = journal_execute(journal, upgrades[version++][read_only]);
	if (err || read_only)
		return err;

	return journal_execute(journal, "PRAGMA application_id = " TEXT_OF(APPLICATION_ID)) ?:
		       journal_execute(journal, "PRAGMA user_version = " TEXT_OF(JOURNAL_VERSION));
}

int journal_open(const char *path, bool read_only, struct journal **journal)
{
	struct journal *new = calloc(1, sizeof(*new) + strlen(path) + 1);
	int version;

	*journal = new;
	if (!new)
		return log_errno(-ENOMEM, "cannot open %s", path);

	memcpy(new->path, path, strlen(path) + 1);
	if (sqlite3_open_v2(path, &new->db,
			    SQLITE_OPEN_READWRITE | (read_only ? 0 : SQLITE_OPEN_CREATE), NULL))
		return journal_fail(new);

	sqlite3_busy_timeout(new->db, BUSY_TIMEOUT_MS);
	version = journal_execute(new, "PRAGMA synchronous = NORMAL")			?:
			  journal_execute(new, read_only ? "BEGIN" : "BEGIN IMMEDIATE") ?:
			  journal_check(new);
	journal_end_query(new);
	return MIN(version, 0) ?: journal_upgrade(new, version, read_only) ?: journal_commit(new);
}

void journal_close(struct journal *journal)
{
	if (!journal)
		return;

	for (size_t i = 0; i < JOURNAL_MAX_QUERIES; i++)
		sqlite3_finalize(journal->prepared[i].statement);
	sqlite3_close(journal->db);
	free(journal);
}

int journal_adopt_folder(struct journal *journal, const struct journal_folder *folder)
{
	return journal_write(journal,
			     "UPDATE origin SET folder = ?1, relative_folder = ?2 WHERE folder IS NULL"
			     " OR (folder = ?1) <> (relative_folder = ?2)",
			     "tt", folder->path, folder->relative_path) ?:
		       journal_commit(journal);
}

int journal_check_folder(struct journal *journal, const struct journal_folder *folder, char **other)
{
	int found =
		journal->empty ?
			0 :
			journal_query(
				journal,
				"SELECT folder FROM origin WHERE folder <> ? AND relative_folder <> ?",
				"tt", folder->path, folder->relative_path);

	*other = found > 0 ? strdup(journal_text(journal, 0) ?: "") : NULL;
	journal_end_query(journal);
	return found > 0 && !*other ? log_errno(-ENOMEM, "cannot read %s", journal->path) :
				      MIN(found, 0);
}
