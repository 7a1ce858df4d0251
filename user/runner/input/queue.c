#include "runner/input/queue.h"

#include "base/log.h"

/* One call skips at most this many items, so that resuming a long list does not delay an alarm. */
#define MAX_SKIPS 1000

/* A chunk must fit in one argument for sh -c, which Linux limits to 128 KiB. */
#define MAX_CHUNK_BYTES 100000
#define BYTES_PER_COLUMN 32 /* allows for quoting, or for a pointer in argv */

/* Moves one item from the input into queue->order. Returns -EINTR if the item was skipped. */
static int queue_read(struct queue *queue)
{
	struct history_entry *past;
	struct item *item;
	int err = items_next(queue->items, &item);

	if (err) {
		queue->end = err == -EAGAIN || err == -EINTR ? 0 : err;
		return err;
	}

	past = history_find(&queue->history, item->key);
	if (queue->resume && past && past->done) {
		past->done--;
		queue->skipped++;
		item_free(item);
		return -EINTR;
	}

	item->expected_bytes = past ? past->peak_mib * MIB : 0;
	err = order_add(&queue->order,
			past && past->duration_ms ? past->duration_ms : queue->history.mean_ms,
			item);
	if (err) {
		item_free(item);
		queue->end = log_errno(err, "cannot read the items");
	}
	return err;
}

static int queue_take(struct queue *queue, struct item **item)
{
	size_t window = queue->longest_first && queue->history.mean_ms ? ORDER_WINDOW : 1;
	int skips = 0;

	while (!queue->end && queue->order.count < window) {
		int err = queue_read(queue);

		if (err == -EINTR && ++skips == MAX_SKIPS)
			return err;

		/*
		 * Wait to fill the window from a file, but not from a pipe, which may be silent for
		 * hours.
		 */
		if (err == -EAGAIN &&
		    (!queue->order.count || items_total(queue->items) != UINT64_MAX))
			return err;
		if (err == -EAGAIN)
			break;
	}

	*item = order_take(&queue->order);
	return *item ? 0 : queue->end;
}

/* Takes as many items as fit on a command line, and at least one. */
static struct item *queue_take_chunk(struct queue *queue, uint64_t most)
{
	struct item *first = queue->gathered, **link = &first;
	uint64_t bytes = 0;

	for (uint64_t count = 0; *link && count < most; count++) {
		bytes +=
			(*link)->columns.size + strings_count(&(*link)->columns) * BYTES_PER_COLUMN;
		if (count && bytes * queue->job_spec->command.item_uses > MAX_CHUNK_BYTES)
			break;

		link = &(*link)->next;
		queue->gathered_count--;
	}
	queue->gathered = TAKE(*link);
	return first;
}

int queue_next(struct queue *queue, uint64_t most, struct batch_job **job)
{
	int err = 0;

	most = MIN(most, MAX_CHUNK_BYTES / BYTES_PER_COLUMN);
	while (!err && queue->gathered_count < most) {
		if (!queue->gathered)
			queue->tail = &queue->gathered;

		err = queue_take(queue, queue->tail);
		if (!err) {
			queue->tail = &(*queue->tail)->next;
			queue->gathered_count++;
		}
	}
	if (err == -EAGAIN || err == -EINTR || !queue->gathered)
		return err;

	*job = batch_job_new(queue->job_spec, queue_take_chunk(queue, most), queue->position);
	if (!*job)
		return log_errno(-ENOMEM, "cannot queue a job");

	queue->position += (*job)->count;
	return 0;
}

void queue_free(struct queue *queue)
{
	order_free(&queue->order, item_free);
	item_free(queue->gathered);
	free(queue->history.entries);
}
