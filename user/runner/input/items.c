#include "runner/input/items.h"

#include "base/log.h"
#include "base/text.h"
#include "runner/input/command.h"
#include "runner/input/manifest.h"

static int items_new_source(struct items *items, const char *name)
{
	if (items->source_count == ITEMS_MAX_SOURCES)
		return log_fail(-E2BIG, "there are more than the limit of %d input sources",
				ITEMS_MAX_SOURCES);

	items->source_count++;
	items->identity = text_hash(items->identity ?: TEXT_HASH_START, name);
	return 0;
}

int items_add_list(struct items *items, char *const *words, size_t count)
{
	int err = items_new_source(items, ":::");

	for (size_t i = 0; !err && i < count; i++) {
		items->identity = text_hash(items->identity, words[i]);
		if (strings_add(&items->sources[items->source_count - 1].values, words[i]))
			return log_errno(-ENOMEM, "cannot read the items");
	}
	return err;
}

static const char *items_keep_line(void *context, const char *line)
{
	struct source *source = context;

	return strings_add(&source->values, line) ? "out of memory" : NULL;
}

static int items_open(struct items *items, const char *path, struct lines_check check,
		      struct lines **lines)
{
	int err = items_new_source(items, path);

	/* Two pipes may carry different items, so give this run an identity of its own. */
	if (!strcmp(path, "-") || text_starts_with(path, "/dev/"))
		items->identity += (uint64_t)getpid() << 2;

	check.spool_folder = items->spool_folder;
	return err ?: lines_open(path, items->delimiter, &check, lines);
}

int items_add_file(struct items *items, const char *path)
{
	struct lines *lines = NULL;
	int err;

	if (!items->source_count)
		return items_open(items, path, (struct lines_check){ 0 }, &items->lines);

	err = items_open(items, path,
			 (struct lines_check){ .run = items_keep_line,
					       .context = &items->sources[items->source_count] },
			 &lines);
	lines_close(lines);
	return err;
}

/* The item's key depends only on its command, so a user can edit its limits and still resume. */
static int items_read_manifest_line(struct items *items, const char *line, struct item *item)
{
	CLEANUP(manifest_job_free) struct manifest_job job = { 0 };
	int err =
		manifest_parse(line, &items->request, &job, &items->refusal) ?:
			limits_resolve(items->rules, &job.request, &item->limits, &items->refusal);

	if (err)
		return err;

	items->swap_was_cut |= item->limits.swap_was_cut;
	err = job.shell_text ? command_add_shell(&item->argv, job.shell_text) :
			       strings_append(&item->argv, &job.argv);
	return err || strings_add(&item->columns, job.name) ?
		       refuse(&items->refusal, "out of memory") :
		       0;
}

static const char *items_check_manifest_line(void *context, const char *line)
{
	struct items *items = context;
	struct item item = { 0 };
	int err = items_read_manifest_line(items, line, &item);

	strings_free(&item.columns);
	strings_free(&item.argv);
	return err ? items->refusal.text : NULL;
}

int items_add_manifest(struct items *items, const char *path, const struct limit_rules *rules)
{
	int err;

	items->rules = rules;
	items->delimiter = '\n';
	err = items_open(items, path,
			 (struct lines_check){ .run = items_check_manifest_line, .context = items },
			 &items->lines);
	if (!err && items->swap_was_cut)
		log_line(LOG_LEVEL_INFO, LIMITS_SWAP_WAS_CUT);
	return err;
}

/* GNU parallel takes a Perl pattern, so translate the two common escapes that POSIX lacks. */
int items_split_columns(struct items *items, const char *pattern)
{
	CLEANUP(strings_free) struct strings posix = { 0 };
	char problem[100];
	int code;

	if (strings_add(&posix, pattern) ||
	    argz_replace(&posix.argz, &posix.size, "\\t", "\t", NULL) ||
	    argz_replace(&posix.argz, &posix.size, "\\d", "[0-9]", NULL))
		return log_errno(-ENOMEM, "--colsep");

	code = regcomp(&items->column_separator, posix.argz, REG_EXTENDED);
	if (code) {
		regerror(code, &items->column_separator, problem, sizeof(problem));
		return log_fail(-EINVAL, "--colsep: '%s': %s", pattern, problem);
	}

	items->splits_columns = true;
	if (!regexec(&items->column_separator, "", 0, NULL, 0))
		return log_fail(
			-EINVAL,
			"--colsep: '%s' is a regular expression that matches everywhere. For a bar, write '\\|'",
			pattern);
	return 0;
}

uint64_t items_total(const struct items *items)
{
	uint64_t total =
		items->lines ? lines_total(items->lines) : strings_count(&items->sources[0].values);

	for (size_t i = 1; i < items->source_count && total != UINT64_MAX; i++) {
		if (__builtin_mul_overflow(total, strings_count(&items->sources[i].values), &total))
			total = UINT64_MAX;
	}
	return total - items->other_shards_items;
}

static int items_add_columns(const struct items *items, const char *text, struct strings *columns)
{
	bool more = true;
	int err = 0;

	if (!items->splits_columns)
		return strings_add(columns, text);

	while (more && !err) {
		AUTO_FREE char *column = NULL;
		regmatch_t separator;
		size_t start, end;

		more = !regexec(&items->column_separator, text, 1, &separator, 0) &&
		       separator.rm_eo;
		end = more ? (size_t)separator.rm_so : strlen(text);
		start = MIN(strspn(text, " \t"), end);
		while (end > start && strchr(" \t", text[end - 1]))
			end--;

		column = strndup(text + start, end - start);
		err = strings_add(columns, column);
		text += more ? separator.rm_eo : 0;
	}
	return err;
}

static bool items_step_source(struct source *source)
{
	source->current = argz_next(source->values.argz, source->values.size, source->current);
	return source->current;
}

static int items_step_first(struct items *items)
{
	const char *line;
	int err;

	if (!items->lines)
		return items_step_source(&items->sources[0]) ? 0 : -ENODATA;

	err = lines_next(items->lines, &line);
	if (!err)
		items->sources[0].current = (char *)line;
	return err;
}

/* Moves to the next combination of the sources. The last source changes fastest. */
static int items_step(struct items *items)
{
	size_t turned = items->source_count - 1;
	int err;

	while (turned &&
	       !(items->sources[turned].current && items_step_source(&items->sources[turned])))
		turned--;

	err = turned ? 0 : items_step_first(items);
	for (size_t i = turned + 1; !err && i < items->source_count; i++)
		err = items_step_source(&items->sources[i]) ? 0 : -ENODATA;
	return err;
}

static int items_fill(struct items *items, struct item *item)
{
	int err = 0;

	if (items->rules && items_read_manifest_line(items, items->sources[0].current, item))
		return log_fail(-EINVAL, "the manifest has changed since it was checked: %s",
				items->refusal.text);

	for (size_t i = 0; !items->rules && !err && i < items->source_count; i++)
		err = items_add_columns(items, items->sources[i].current, &item->columns);

	item->number = ++items->taken;
	item->key = TEXT_HASH_START;
	for_each_string(word, items->rules ? &item->argv : &item->columns)
		item->key = text_hash(item->key, word);
	return err ? log_errno(err, "cannot read the items") : 0;
}

int items_next(struct items *items, struct item **item)
{
	int err = items_step(items);

	if (err)
		return err;

	*item = calloc(1, sizeof(**item));
	err = *item ? items_fill(items, *item) : log_errno(-ENOMEM, "cannot read the items");
	if (!err && !shard_has(items->shard, (*item)->key))
		err = -EINTR;
	if (err)
		item_free(TAKE(*item));
	return err;
}

/*
 * Reads the input once in advance, because progress, --halt and the summary need the shard's total.
 */
int items_choose_shard(struct items *items, struct shard shard)
{
	int err;

	items->shard = shard;
	if (!shard.count || items_total(items) == UINT64_MAX)
		return 0;

	do {
		struct item *item = NULL;

		err = items_next(items, &item);
		item_free(item);
		items->other_shards_items += err == -EINTR;
		if (err == -EAGAIN)
			lines_wait(items->lines);
	} while (!err || err == -EAGAIN || err == -EINTR);

	items->taken = 0;
	for (size_t i = 0; i < items->source_count; i++)
		items->sources[i].current = NULL;
	if (items->lines)
		lines_rewind(items->lines);
	return err == -ENODATA ? 0 : err;
}

void items_free(struct items *items)
{
	lines_close(items->lines);
	for (size_t i = 0; i < items->source_count; i++)
		strings_free(&items->sources[i].values);
	if (items->splits_columns)
		regfree(&items->column_separator);
}

void item_free(void *item)
{
	for (struct item *next = item, *one; (one = next); free(one)) {
		next = one->next;
		strings_free(&one->columns);
		strings_free(&one->argv);
	}
}
