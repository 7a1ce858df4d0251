/* The part of items.h that steps through the items. sources.c opens their sources. */
#include "batch/input/items.h"

#include "base/log.h"
#include "base/text.h"
#include "batch/input/manifest.h"
#include "batch/input/rows.h"

uint64_t items_total(const struct items *items)
{
	uint64_t total =
		items->lines ? lines_total(items->lines) : strings_count(&items->sources[0].values);

	if (items->blocks || total == UINT64_MAX)
		return UINT64_MAX;

	total = saturating_sub(total, items->lines && items->has_header);
	for (size_t i = 1; i < items->source_count; i++) {
		if (!items->sources[i].is_linked &&
		    __builtin_mul_overflow(total, strings_count(&items->sources[i].values), &total))
			return UINT64_MAX;
	}
	return total - items->other_shards_items;
}

/* Steps a source, and those that are linked to it. Returns false at their end. */
static bool items_step_group(struct items *items, size_t index)
{
	struct source *source = &items->sources[index];

	do {
		source->current =
			argz_next(source->values.argz, source->values.size, source->current);
	} while (++source < items->sources + items->source_count && source->is_linked);

	return items->sources[index].current;
}

static int items_step_first(struct items *items)
{
	const char *line;
	int err;

	if (!items->lines)
		return items_step_group(items, 0) ? 0 : -ENODATA;

	err = lines_next(items->lines, &line);
	if (err)
		return err;

	items->sources[0].current = (char *)line;
	return items->checks_stream ? rows_check_streamed(items) : 0;
}

/* Moves to the next combination of the sources. The last source changes fastest. */
static int items_step(struct items *items)
{
	size_t turned = items->source_count - 1;
	int err;

	while (turned && (items->sources[turned].is_linked || !items->sources[turned].current ||
			  !items_step_group(items, turned)))
		turned--;

	err = turned ? 0 : items_step_first(items);
	for (size_t i = turned + 1; !err && i < items->source_count; i++)
		err = items->sources[i].is_linked || items_step_group(items, i) ? 0 : -ENODATA;
	return err;
}

/* Stored state depends on an item's key, so what goes into it must never change. */
static int items_fill(struct items *items, struct item *item)
{
	int err = 0;

	if (items->rules && manifest_read_item(items, items->sources[0].current, item))
		return log_fail(-EINVAL, "cannot read the manifest: %s", items->refusal.text);

	for (size_t i = 0; !items->rules && !err && i < items->source_count; i++)
		err = columns_add(&items->column_format, items->sources[i].current ?: "",
				  &item->columns);

	item->number = ++items->taken;
	item->key = items->blocks ? item->block.key : TEXT_HASH_START;
	for_each_string(word, items->rules ? &item->argv : &item->columns)
		item->key = text_hash(item->key, word);
	item->identity = item->key;
	return err ? log_errno(err, "cannot read the items") : 0;
}

int items_next(struct items *items, struct item **item)
{
	struct block block = { 0 };
	int err = items->blocks ? blocks_next(items->blocks, &block) : items_step(items);

	if (err)
		return err;

	*item = calloc(1, sizeof(**item));
	if (!*item) {
		free(block.path);
		return log_errno(-ENOMEM, "cannot read the items");
	}

	(*item)->block = block;
	err = items_fill(items, *item);
	if (!err && !shard_has(items->shard, (*item)->key))
		err = -EINTR;
	if (err)
		items_discard(items, TAKE(*item));
	return err;
}

int items_start(struct items *items, const struct worker **worker)
{
	*worker = NULL;
	if (items->blocks)
		return blocks_start(items->blocks, worker);

	return items->lines ? lines_start(items->lines, worker) : 0;
}

void items_wait(struct items *items)
{
	if (items->blocks)
		blocks_wait(items->blocks);
	else
		lines_wait(items->lines);
}

int items_visit_all(struct items *items, int (*visit)(void *context, const struct item *item),
		    void *context)
{
	int err;

	if (items_total(items) == UINT64_MAX)
		return 0;

	do {
		struct item *item = NULL;

		err = items_next(items, &item) ?: visit(context, item);
		item_free(item);
		if (err == -EAGAIN)
			items_wait(items);
	} while (!err || err == -EAGAIN || err == -EINTR);

	items_rewind(items);
	return err == -ENODATA ? 0 : err;
}

static int items_count_one(void *count, UNUSED const struct item *item)
{
	++*(uint64_t *)count;
	return 0;
}

/*
 * Reads the input once in advance, because progress, --halt and the summary need the shard's total.
 */
int items_choose_shard(struct items *items, struct shard shard)
{
	uint64_t own = 0;
	int err;

	items->shard = shard;
	if (!shard.count || items_total(items) == UINT64_MAX)
		return 0;

	err = items_visit_all(items, items_count_one, &own);
	items->other_shards_items = items_total(items) - own;
	return err;
}

void items_discard(struct items *items, struct item *list)
{
	for (const struct item *item = list; item && items->blocks; item = item->next)
		blocks_discard(items->blocks, item->block.path);
	item_free(list);
}

void items_free(struct items *items)
{
	lines_close(items->lines);
	blocks_close(items->blocks);
	for (size_t i = 0; i < items->source_count; i++) {
		strings_free(&items->sources[i].values);
		strings_free(&items->sources[i].names);
	}
	pattern_free(&items->column_format.separator);
}

void item_free(void *item)
{
	for (struct item *next = item, *one; (one = next); free(one)) {
		next = one->next;
		strings_free(&one->columns);
		strings_free(&one->argv);
		free(one->block.path);
	}
}
