/* Reads each item's results from earlier runs. */
#include "base/log.h"
#include "base/text.h"
#include "journal/db.h"

/* Allocates the list. count_sql gives the number of its entries. */
static int history_allocate(struct journal *journal, const char *count_sql,
			    struct history_list *list, size_t *capacity)
{
	int found = journal_query(journal, count_sql, "");

	*capacity = found > 0 ? journal_number(journal, 0) : 0;
	list->entries = *capacity ? calloc(*capacity, sizeof(*list->entries)) : NULL;
	return *capacity && !list->entries ? log_errno(-ENOMEM, "cannot read %s", journal->path) :
					     MIN(found, 0);
}

/* The entries that version 1 has written are those with counts_copies. */
static int history_read_items(struct journal *journal, history_file_check *is_gone,
			      struct history *history)
{
	struct history_list *list = &history->items;
	size_t capacity;
	int found = history_allocate(journal,
				     "SELECT count(*), avg(duration_ns) / 1000000 + 1 FROM items",
				     list, &capacity);

	if (found || !capacity)
		return found;

	history->mean_ms = journal_number(journal, 1);
	found = journal_query(
		journal,
		"SELECT key, done * (run >= ?), duration_ns / 1000000 + 1, (peak_bytes + 1048575) >> 20,"
		" run <= (SELECT last_version_1_run FROM origin), path"
		" FROM items LEFT JOIN results USING(key) ORDER BY key",
		"i", journal->epoch);
	for (; found > 0 && list->count < capacity; found = journal_step(journal)) {
		const char *path = journal_number(journal, 1) ? journal_text(journal, 5) : NULL;

		list->entries[list->count++] = (struct history_entry){
			.key = journal_number(journal, 0),
			.done = (uint32_t)journal_number(journal, 1),
			.duration_ms = (uint32_t)journal_number(journal, 2),
			.peak_mib = (uint32_t)journal_number(journal, 3),
			.counts_copies = journal_number(journal, 4),
			.output_is_gone = path && is_gone && is_gone(path),
		};
	}
	return MIN(found, 0);
}

#define OLD_OUTPUTS " FROM outputs WHERE run <= (SELECT last_version_1_run FROM origin)"

static int history_read_old_outputs(struct journal *journal, history_file_check *is_gone,
				    struct history_list *list)
{
	size_t capacity;
	int found = history_allocate(journal, "SELECT count(*)" OLD_OUTPUTS, list, &capacity);

	if (found || !capacity)
		return found;

	found = journal_query(journal, "SELECT path" OLD_OUTPUTS " AND run >= ?", "i",
			      journal->epoch);
	for (; found > 0 && list->count < capacity; found = journal_step(journal)) {
		const char *path = journal_text(journal, 0) ?: "";

		list->entries[list->count++] =
			(struct history_entry){ .key = text_hash(TEXT_HASH_START, path),
						.output_is_gone = is_gone(path) };
	}
	qsort(list->entries, list->count, sizeof(*list->entries), history_compare);
	return MIN(found, 0);
}

int journal_read_history(struct journal *journal, history_file_check *is_gone,
			 struct history *history)
{
	int found;

	if (journal->empty)
		return 0;

	/*
	 * A run without --resume redoes every item. If such a run did not complete, --resume must
	 * not count successes from before it.
	 */
	found = journal_query(journal,
			      "SELECT max(id) FROM runs WHERE NOT resumed AND NOT complete", "");
	journal->epoch = found > 0 ? journal_number(journal, 0) : 0;

	found = MIN(found, 0) ?: history_read_items(journal, is_gone, history);
	if (!found && is_gone)
		found = history_read_old_outputs(journal, is_gone, &history->outputs);
	journal_end_query(journal);
	return found;
}
