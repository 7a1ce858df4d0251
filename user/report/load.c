/* Finds the journals in a state folder and its shards, picks a command, and reads its runs. */
#include "base/log.h"
#include "base/text.h"
#include "report/report.h"
#include "state/build_folder.h"
#include "state/state.h"

static int load_read(const char *folder, struct shard shard, uint64_t key, bool details,
		     struct past_runs *runs)
{
	AUTO_FREE char *own = state_shard_folder(folder, shard);
	size_t first = runs->count;
	int err = own ? past_runs_read(own, key, details, runs) :
			log_errno(-ENOMEM, "cannot read %s", folder);

	for (size_t i = first; i < runs->count; i++)
		runs->all[i].shard = shard;
	return err;
}

struct search {
	const char *folder;
	const char *prefix;	  /* only journals whose names start with this */
	struct past_runs *newest; /* gets the newest run of each journal */
};

static int load_visit_all(const struct search *search, struct shard shard,
			  int (*visit)(const struct search *, struct shard, const char *))
{
	AUTO_FREE char *own = state_shard_folder(search->folder, shard);
	struct dirent **entries = NULL;
	int count = own ? scandir(own, &entries, NULL, versionsort) : -1;
	int err = count < 0 ? log_errno(last_error(), "--state: cannot read %s", own ?: "") : 0;

	for (int i = 0; i < count; i++) {
		err = err ?: visit(search, shard, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return err;
}

static int load_visit_journal(const struct search *search, struct shard shard, const char *name)
{
	uint64_t key;

	if (!state_parse_journal(name, &key) || !text_starts_with(name, search->prefix))
		return 0;

	return load_read(search->folder, shard, key, false, search->newest);
}

static int load_visit_top(const struct search *search, struct shard none, const char *name)
{
	struct shard shard;

	return state_parse_shard(name, &shard) ? load_visit_all(search, shard, load_visit_journal) :
						 load_visit_journal(search, none, name);
}

static const struct past_run *load_choose(const struct past_runs *newest)
{
	const struct past_run *chosen = newest->all;

	for_each_run(run, newest) {
		if (run->started_at_ns > chosen->started_at_ns)
			chosen = run;
	}
	return chosen;
}

static bool load_has_command(const struct past_run *runs, size_t count, uint64_t key)
{
	for (size_t i = 0; i < count; i++) {
		if (runs[i].key == key)
			return true;
	}
	return false;
}

/* Keeps one run of each command, and none of the chosen command. */
static void load_keep_others(struct past_runs *newest, uint64_t chosen_key)
{
	size_t kept = 0;

	for (size_t i = 0; i < newest->count; i++) {
		struct past_run *run = &newest->all[i];

		if (run->key == chosen_key || load_has_command(newest->all, kept, run->key))
			past_run_free(run);
		else
			newest->all[kept++] = *run;
	}
	newest->count = kept;
}

/* With no folder at all, the error names the local one. */
static int load_list_folders(const char *given, struct strings *folders)
{
	int err = given ? strings_add(folders, given) : build_folder_list(folders);

	if (!err && !given && (!folders->size || !access(STATE_LOCAL_FOLDER, F_OK)))
		err = strings_add(folders, STATE_LOCAL_FOLDER);
	return err == -ENOMEM ? log_errno(err, "--state") : err;
}

/*
 * Adds the newest runs of every folder. Leaves search->folder at the one whose run has started
 * last, and sets the range of that folder's runs.
 */
static int load_visit_folders(const struct strings *folders, struct search *search, size_t *first,
			      size_t *end)
{
	struct past_runs *newest = search->newest;
	const char *chosen = folders->argz;

	for_each_string(folder, folders) {
		size_t before = newest->count;
		int err;

		search->folder = folder;
		err = load_visit_all(search, (struct shard){ 0 }, load_visit_top);
		if (err)
			return err;
		if (newest->count > before && load_choose(newest) >= newest->all + before) {
			chosen = folder;
			*first = before;
			*end = newest->count;
		}
	}
	search->folder = chosen;
	return 0;
}

int report_load(struct report *report, const char *folder, const char *key)
{
	CLEANUP(strings_free) struct strings folders = { 0 };
	struct search search = { .prefix = key ?: "", .newest = &report->others };
	size_t first = 0, end = 0;
	int err = load_list_folders(folder, &folders) ?:
			  load_visit_folders(&folders, &search, &first, &end);
	const struct past_run *chosen = load_choose(&report->others);

	if (!err && key && !chosen)
		return log_fail(-ENOENT, "no journal in %s has a name that starts with '%s'",
				search.folder, key);
	if (err || !chosen)
		return err;

	for (const struct past_run *run = report->others.all + first;
	     run < report->others.all + end; run++) {
		if (!err && run->key == chosen->key && run->shard.count == chosen->shard.count)
			err = load_read(search.folder, run->shard, run->key, true, &report->runs);
	}
	load_keep_others(&report->others, chosen->key);
	return err;
}

static void load_free(struct past_runs *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		past_run_free(&runs->all[i]);
	free(runs->all);
}

void report_free(struct report *report)
{
	load_free(&report->runs);
	load_free(&report->others);
	free(report->stats.hungriest);
	free(report->comparison.all);
}
