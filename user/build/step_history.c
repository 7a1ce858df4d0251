#include "build/step_history.h"

#include "base/log.h"
#include "base/text.h"

/* All builds in a folder share one journal, whatever their command. */
#define JOURNAL_KEY_WORD "\nbuild"

struct stored_attempt {
	struct stored_attempt *next;
	struct batch_job job;
	struct item item;
	struct action end;
};

struct flush_work {
	struct work work;
	struct step_history *history;
	struct stored_attempt *attempts;
	struct stats_flush stats;
};

static int step_history_open_state(struct step_history *history, const char *folder,
				   char *const *argv, const struct run_info *info)
{
	CLEANUP(strings_free) struct strings words = { 0 };
	AUTO_FREE char *title =
		argz_create(argv, &words.argz, &words.size) ? NULL : strings_join(&words);
	char key_word[] = JOURNAL_KEY_WORD;
	const struct job_spec job_spec = { .command.words = { key_word, sizeof(key_word) } };
	int err = state_create(folder);

	if (err)
		return err;

	return state_open(
		&(struct state_request){ .folder = folder,
					 .job_spec = &job_spec,
					 .title = title,
					 .items_identity = text_hash((uint64_t)getpid(), ""),
					 .info = *info },
		&history->state, &history->peaks);
}

void step_history_open(struct step_history *history, const char *folder, char *const *argv,
		       const struct run_info *info)
{
	*history = (struct step_history){ .state.lock_fd = -1, .run_stats.cpus = info->cpus };
	history->has_failed = step_history_open_state(history, folder, argv, info);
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

static void stored_attempt_free(struct stored_attempt *attempt)
{
	attempt_stats_free(attempt->job.attempt_stats);
	free(attempt->job.name);
	free(attempt);
}

/* One short transaction, so that another build in this folder does not wait for the journal. */
static void step_history_write(struct work *work)
{
	AUTO_FREE struct flush_work *flush = (struct flush_work *)work;
	struct step_history *history = flush->history;
	struct journal *journal = history->state.journal;
	int err = history->has_failed;

	for (struct stored_attempt *attempt = flush->attempts, *next; attempt; attempt = next) {
		next = attempt->next;
		err = err   ?:
			      journal_records_add_attempt(journal, &attempt->job, &attempt->end,
							  NULL, NULL);
		stored_attempt_free(attempt);
	}

	err = err ?: journal_records_add_stats(journal, &flush->stats);
	history->has_failed = err ?: journal_commit(journal);
}

static void step_history_flush(struct step_history *history, bool last)
{
	struct stats_flush stats = { 0 };
	struct flush_work *flush;

	if (!run_stats_take_flush(&history->run_stats, last, &stats) && !last)
		return;

	flush = malloc(sizeof(*flush));
	if (!flush)
		return;

	*flush = (struct flush_work){ .work.run = step_history_write,
				      .history = history,
				      .attempts = TAKE(history->unsent),
				      .stats = stats };
	worker_post(history->worker, &flush->work);
}

void step_history_note(struct step_history *history, const struct record *record,
		       const struct run_status *status)
{
	if (!history->worker)
		return;

	run_stats_note(&history->run_stats, record, status);
	step_history_flush(history, false);
}

/* A step is stored as a job with one item, which is its name. */
void step_history_add(struct step_history *history, const struct action *end, uint64_t now_ns,
		      const struct step_record *step)
{
	struct attempt_stats *stats = run_stats_end_attempt(&history->run_stats, end, now_ns);
	struct stored_attempt *attempt =
		stats && end->reason != REASON_INTERRUPT ? malloc(sizeof(*attempt)) : NULL;
	char *name = attempt ? strdup(step->name) : NULL;

	if (!name) {
		attempt_stats_free(stats);
		free(attempt);
		return;
	}

	*attempt = (struct stored_attempt){
		.next = history->unsent,
		.job = { .items = &attempt->item,
			 .count = 1,
			 .position = end->job,
			 .name = name,
			 .tries = end->attempt,
			 .slot = step->slot,
			 .started_at_ns = step->started_at_ns,
			 .request = step->request,
			 .attempt_stats = stats },
		.item = { .identity = step->key, .columns = { name, strlen(name) + 1 } },
		.end = *end,
	};
	attempt->job.request.job = attempt->job.request.parent_job = 0;
	history->unsent = attempt;
}

void step_history_finish(struct step_history *history, bool cut_short)
{
	if (history->worker) {
		step_history_flush(history, true);
		worker_finish(TAKE(history->worker));
	}
	if (!history->has_failed)
		journal_end_run(history->state.journal, cut_short, false);

	state_close(&history->state);
	run_stats_free(&history->run_stats);
	free(history->peaks.items.entries);
}
