#include "batch/input/queue.h"

#include <inttypes.h>

#include "base/log.h"

/* One call skips at most this many items, so that resuming a long list does not delay an alarm. */
#define MAX_SKIPS 1000

/* Moves one item from the input into queue->order. Returns -EINTR if the item was skipped. */
static int queue_read(struct queue *queue)
{
	const struct history_entry *past;
	struct item *item;
	int err = items_next(queue->items, &item);

	if (err) {
		queue->end = err == -EAGAIN || err == -EINTR ? 0 : err;
		return err;
	}

	resume_identify_item(queue->job_spec, item);
	if (!queue->job_spec->keeps_chunks &&
	    resume_take_done(&queue->resume, queue->job_spec, item)) {
		queue->skipped++;
		items_discard(queue->items, item);
		return -EINTR;
	}

	past = resume_find(&queue->resume, item);
	item->expected_bytes = past ? past->peak_mib * MIB : 0;
	err = order_add(&queue->order,
			past && past->duration_ms ? past->duration_ms :
						    queue->resume.history.mean_ms,
			item);
	if (err) {
		item_free(item);
		queue->end = log_errno(err, "cannot read the items");
	}
	return err;
}

static int queue_take(struct queue *queue, struct item **item)
{
	size_t window = queue->longest_first && queue->resume.history.mean_ms ? ORDER_WINDOW : 1;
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

/* The length of GNU parallel's command line with this many copies of the item. */
static uint64_t queue_measure_line(const struct queue *queue, const struct item *item, int copies)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	AUTO_FREE char *line = NULL;

	while (copies--)
		strings_append(&columns, &item->columns);
	line = command_show(&queue->job_spec->command,
			    &(struct template_values){ .columns = &columns });
	return line ? strlen(line) : 0;
}

static uint64_t queue_measure_item(const struct queue *queue, const struct item *item)
{
	const struct command *command = &queue->job_spec->command;

	if (queue->job_spec->chunk_items == 1)
		return 0;
	if (command->kind == COMMAND_JOINED)
		return saturating_sub(queue_measure_line(queue, item, 2),
				      queue_measure_line(queue, item, 1));

	return (item->columns.size + strings_count(&item->columns) * QUEUE_BYTES_PER_COLUMN) *
	       command->item_uses;
}

/* How many of the gathered items fit on a command line. At least one does. */
static uint64_t queue_count_fitting(const struct queue *queue, uint64_t most)
{
	const struct item *item = queue->gathered;
	uint64_t count = 0, bytes = 0;

	/* GNU parallel counts the whole line, and keeps it below the limit. */
	if (item->next && queue->job_spec->command.kind == COMMAND_JOINED)
		bytes = saturating_sub(queue_measure_line(queue, item, 1), item->line_bytes) + 1;

	for (; item && count < most; item = item->next, count++) {
		bytes += item->line_bytes;
		if (count && bytes > queue->job_spec->line_bytes)
			break;
	}
	return count;
}

static struct item *queue_take_chunk(struct queue *queue, uint64_t most)
{
	uint64_t count = queue_count_fitting(queue, most);
	struct item *first = queue->gathered, **link = &first;

	if (queue->job_spec->spread_jobs && queue->end && count == queue->gathered_count &&
	    !queue->spread_items)
		queue->spread_items = howmany(count, queue->job_spec->spread_jobs);

	for (count = MIN(count, queue->spread_items ?: count); count; count--) {
		queue->gathered_bytes -= (*link)->line_bytes;
		queue->gathered_count--;
		link = &(*link)->next;
	}
	queue->gathered = TAKE(*link);
	return first;
}

/* A chunk that may be spread needs one item more, which shows that it is not the last. */
static int queue_gather(struct queue *queue, uint64_t most)
{
	int err = 0;

	while (!err && queue->gathered_count < most + !!queue->job_spec->spread_jobs &&
	       queue->gathered_bytes <= queue->job_spec->line_bytes) {
		if (!queue->gathered)
			queue->tail = &queue->gathered;

		err = queue_take(queue, queue->tail);
		if (err)
			break;

		(*queue->tail)->line_bytes = queue_measure_item(queue, *queue->tail);
		queue->gathered_bytes += (*queue->tail)->line_bytes;
		queue->gathered_count++;
		queue->tail = &(*queue->tail)->next;
	}
	return err == -EAGAIN || err == -EINTR || !queue->gathered ? err : 0;
}

static bool queue_skips_chunk(struct queue *queue, struct item *chunk)
{
	if (!queue->job_spec->keeps_chunks)
		return false;

	if (chunk->next)
		resume_identify_chunk(chunk);
	if (!resume_has_number(&queue->resume, queue->job_count) &&
	    !resume_take_done(&queue->resume, queue->job_spec, chunk))
		return false;

	for (const struct item *item = chunk; item; item = item->next)
		queue->skipped++;
	items_discard(queue->items, chunk);
	return true;
}

int queue_next(struct queue *queue, uint64_t most, struct batch_job **job)
{
	const struct job_spec *job_spec = queue->job_spec;
	struct item *chunk;
	uint64_t skips = 0;

	if (job_spec->keeps_chunks)
		most = job_spec->chunk_items;
	else
		most = MIN(most, QUEUE_LINE_BYTES / QUEUE_BYTES_PER_COLUMN);

	do {
		int err = skips++ * most >= MAX_SKIPS ? -EINTR : queue_gather(queue, most);

		if (err)
			return err;

		chunk = queue_take_chunk(queue, most);
		queue->job_count++;
	} while (queue_skips_chunk(queue, chunk));

	if (job_spec->refuses_long_line &&
	    queue_measure_line(queue, chunk, 1) >= job_spec->line_bytes) {
		queue->end = log_fail(
			-E2BIG,
			"-s: the command line for '%.100s' is not shorter than %" PRIu64 " bytes",
			chunk->columns.argz, job_spec->line_bytes);
		items_discard(queue->items, chunk);
		return queue->end;
	}

	*job = batch_job_new(job_spec, chunk, queue->position,
			     job_spec->command.kind == COMMAND_JOINED ?
				     queue->job_count :
				     batch_job_number(job_spec, chunk));
	if (!*job)
		return log_errno(-ENOMEM, "cannot queue a job");

	queue->position += (*job)->count;
	return 0;
}

int queue_visit_all(struct queue *queue, int (*visit)(void *context, const struct batch_job *job),
		    void *context)
{
	int err;

	do {
		struct batch_job *job = NULL;

		err = queue_next(queue, queue->job_spec->chunk_items, &job) ?: visit(context, job);
		if (job)
			items_discard(queue->items, TAKE(job->items));
		batch_job_free(job);
		if (err == -EAGAIN) {
			fflush(stdout);
			items_wait(queue->items);
		}
	} while (!err || err == -EAGAIN || err == -EINTR);

	if (err != -ENODATA)
		return err;

	if (items_total(queue->items) != UINT64_MAX) {
		items_rewind(queue->items);
		queue->spread_items = queue->job_count = queue->position = queue->skipped = 0;
		queue->end = 0;
	}
	return 0;
}

void queue_free(struct queue *queue)
{
	order_free(&queue->order, item_free);
	item_free(queue->gathered);
	resume_free(&queue->resume);
}
