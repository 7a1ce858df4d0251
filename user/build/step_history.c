#include "build/step_history.h"

#include "base/log.h"
#include "base/text.h"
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

	*history = (struct step_history){ .state.lock_fd = -1 };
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
	return history->has_failed ? 0 : worker_start(&history->worker);
}

uint64_t step_history_peak_bytes(const struct step_history *history, uint64_t key)
{
	const struct history_entry *entry = history_find(&history->peaks.items, key);

	return entry ? entry->peak_mib * MIB : 0;
}

static void step_record_free(struct step_record *record)
{
	attempt_stats_free(record->stats);
	free(record->name);
	free(record);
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
		free(copy);
		return;
	}

	*copy = *record;
	copy->name = name;
	copy->next = history->unsent;
	history->unsent = copy;
}

void step_history_finish(struct step_history *history, bool cut_short)
{
	if (history->worker) {
		step_history_flush(history, &(struct stats_flush){ 0 });
		worker_finish(TAKE(history->worker));
	}
	if (!history->has_failed)
		journal_end_run(history->state.journal, cut_short, false);

	state_close(&history->state);
	free(history->peaks.items.entries);
}
