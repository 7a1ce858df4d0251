#include "build/step_history.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/advice.h"
#include "state/build_folder.h"

/* All builds in a folder share one journal, whatever their command. */
#define JOURNAL_KEY_WORD "\nbuild"

struct flush_work {
	struct work work;
	struct step_history *history;
	struct step_record *records;
	struct stats_flush stats;
};

static uint64_t step_history_key(void)
{
	return text_hash(text_hash(TEXT_HASH_START, ""), JOURNAL_KEY_WORD);
}

/* Builds used to keep their journal in the working folder. It serves until there is a newer one. */
static void step_history_read_local(struct step_history *history)
{
	if (history->peaks.items.count || access(STATE_LOCAL_FOLDER, R_OK))
		return;

	free(TAKE(history->peaks.items.entries));
	state_read_history(
		&(struct state_request){ .folder = STATE_LOCAL_FOLDER, .key = step_history_key() },
		&history->peaks);
}

static int step_history_open_state(struct step_history *history, const char *folder,
				   char *const *argv, const struct run_info *info)
{
	CLEANUP(strings_free) struct strings words = { 0 };
	AUTO_FREE char *title =
		argz_create(argv, &words.argz, &words.size) ? NULL : strings_join(&words);
	int err = state_create(folder);

	if (err)
		return err;

	return state_open(
		&(struct state_request){ .folder = folder,
					 .key = step_history_key(),
					 .title = title,
					 .items_identity = text_hash((uint64_t)getpid(), ""),
					 .info = *info },
		&history->state, &history->peaks);
}

void step_history_open(struct step_history *history, const char *folder, char *const *argv,
		       const struct run_info *info)
{
	AUTO_FREE char *own = folder ? NULL : build_folder_create();

	history->has_failed =
		!(folder ?: own) || step_history_open_state(history, folder ?: own, argv, info);
	if (!folder)
		step_history_read_local(history);
	if (history->has_failed)
		log_line(
			LOG_LEVEL_INFO,
			"the build goes on without a history. --state names another folder for it");
}

int step_history_start(struct step_history *history)
{
	return worker_start(&history->worker);
}

uint64_t step_history_peak_bytes(const struct step_history *history, uint64_t key)
{
	const struct history_entry *entry = history_find(&history->peaks.items, key);

	return entry ? entry->peak_mib * MIB : 0;
}

static void step_record_free(struct step_record *record)
{
	attempt_stats_free(record->stats);
	fd_close(&record->stderr_fd);
	free(record->name);
	free(record);
}

/* The build's command is the first job, so steps count from 1. */
static uint64_t step_record_number(const struct step_record *record)
{
	return saturating_sub(record->end.job, 1);
}

static int step_record_store_failure(struct journal *journal, const struct step_record *record)
{
	return records_add_failure(
		journal,
		(struct journal_failure){ .key = record->key,
					  .number = step_record_number(record),
					  .name = record->name,
					  .items = { record->name, strlen(record->name) } },
		&record->end, record->stats, record->stderr_fd);
}

static bool step_record_is_failure(const struct step_record *record)
{
	return record->end.kind == ACTION_FINISH && record->end.reason != REASON_DONE;
}

static int step_record_log(const struct joblog *joblog, const struct step_record *record)
{
	const struct action *end = &record->end;
	const struct joblog_row row = { .number = step_record_number(record),
					.started_at_ns = record->started_at_ns,
					.stops = end->attempt - !reason_is_stop(end->reason),
					.command = record->name };
	AUTO_FREE char *line = joblog_format(joblog, &row, end);

	return joblog_add(joblog, line);
}

/* A step is stored as a job with one item, which is its name. */
static int step_record_store(struct journal *journal, const struct step_record *record)
{
	const struct action *end = &record->end;
	const struct journal_attempt attempt = { .name = record->name,
						 .position = end->job,
						 .items = 1,
						 .slot = record->slot,
						 .input_bytes = UINT64_MAX,
						 .attempt = end->attempt,
						 .started_at_ns = record->started_at_ns };
	const struct journal_item item = { .key = record->key,
					   .text = { record->name, strlen(record->name) },
					   .done = end->reason == REASON_DONE,
					   .duration_ns = end->duration_ns,
					   .peak_bytes = end->peak_bytes };
	int err = records_add_attempt(journal, attempt, &record->submit, end, record->stats);

	if (!err && step_record_is_failure(record))
		err = step_record_store_failure(journal, record);
	return err || end->kind != ACTION_FINISH ? err : journal_add_item(journal, &item);
}

/* One short transaction, so that another build in this folder does not wait for the journal. */
static void step_history_write(struct work *work)
{
	AUTO_FREE struct flush_work *flush = (struct flush_work *)work;
	struct step_history *history = flush->history;
	struct journal *journal = history->state.journal;
	int err = history->has_failed;

	for (struct step_record *record = flush->records, *next; record; record = next) {
		next = record->next;
		err = err ?: step_record_store(journal, record);
		if (history->joblog.path && !history->joblog_err &&
		    record->end.kind == ACTION_FINISH)
			history->joblog_err = step_record_log(&history->joblog, record);
		history->attempts++;
		history->last_ready_ns = MAX(history->last_ready_ns, record->submit.time_ns);
		if (step_record_is_failure(record))
			history->last_failure_ns = record->stats->time.until_ns;
		step_record_free(record);
	}

	err = err ?: records_add_stats(journal, &flush->stats);
	history->has_failed = err ?: journal_commit(journal);
}

void step_history_flush(struct step_history *history, const struct stats_flush *stats)
{
	struct flush_work *flush = history->worker ? malloc(sizeof(*flush)) : NULL;

	if (!flush)
		return;

	*flush = (struct flush_work){ .work.run = step_history_write,
				      .history = history,
				      .records = TAKE(history->unsent),
				      .stats = *stats };
	worker_post(history->worker, &flush->work);
}

void step_history_add(struct step_history *history, const struct step_record *record)
{
	bool is_kept = history->worker && record->stats && record->end.reason != REASON_INTERRUPT;
	struct step_record *copy = is_kept ? malloc(sizeof(*copy)) : NULL;
	char *name = copy ? strdup(record->name) : NULL;

	if (!name) {
		attempt_stats_free(record->stats);
		fd_close(&(int){ record->stderr_fd });
		free(copy);
		return;
	}

	*copy = *record;
	copy->name = name;
	*(history->unsent ? &history->last_unsent->next : &history->unsent) = copy;
	history->last_unsent = copy;
}

/*
 * The failures of a build that has passed were expected, like those of configure's probes. So may
 * those be after which the build has gone on, and then the command itself is listed too.
 */
static int step_history_end_run(const struct step_history *history,
				const struct step_ending *ending)
{
	const struct journal_outcome outcome = {
		.exit_status = (uint64_t)ending->exit_status,
		.min_budget_bytes = ending->needs.min_budget_bytes,
		.full_speed_budget_bytes = ending->needs.full_speed_budget_bytes,
		.root_bytes = ending->needs.root_bytes,
		.root_cpu_ns = ending->tool.end.cpu_ns,
	};
	struct journal *journal = history->state.journal;
	bool has_passed = !ending->exit_status && !ending->was_cancelled;
	int err = journal_add_outcome(journal, &outcome);

	if (!err && has_passed)
		err = journal_drop_failures(journal);
	else if (!err && history->last_failure_ns <= history->last_ready_ns &&
		 !ending->was_cancelled && ending->tool.name)
		err = step_record_store_failure(journal, &ending->tool);
	err = err ?: journal_end_run(journal, ending->was_cancelled, false);
	return err || !has_passed || history->attempts ?
		       err :
		       journal_forget_run(journal,
					  ending->needs.min_budget_bytes <= ADVICE_LEAST_BYTES);
}

int step_history_finish(struct step_history *history, const struct step_ending *ending)
{
	if (history->worker) {
		step_history_flush(history, &(struct stats_flush){ 0 });
		worker_finish(TAKE(history->worker));
	}
	if (!history->has_failed)
		step_history_end_run(history, ending);

	state_close(&history->state);
	joblog_close(&history->joblog);
	free(history->peaks.items.entries);
	return history->joblog_err;
}
