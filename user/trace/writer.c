/* Writes a trace, through gzip if its name ends in .gz. */
#include <string.h>
#include <zlib.h>

#include "base/worker.h"
#include "trace/trace.h"

/* If the disk falls this far behind, the trace is given up rather than the runner's memory. */
#define MAX_BACKLOG 100000

struct trace_writer {
	struct worker *worker;
	gzFile file;
	int err;      /* the worker's */
	int post_err; /* the poster's */
};

struct entry {
	struct work work;
	struct trace_writer *writer;
	struct record record;
	char name[];
};

static void trace_writer_write(struct work *work)
{
	AUTO_FREE struct entry *entry = (struct entry *)work;
	struct trace_writer *writer = entry->writer;
	const struct record *record = &entry->record;
	AUTO_FREE char *line = record_encode(record);

	/* With a flush at each poll, a runner that is killed leaves all but its last moments. */
	bool flush = record->type == RECORD_HEADER || (record->type == RECORD_OBSERVATION &&
						       record->observation.kind == OBSERVED_POLL);

	if (writer->err)
		return;

	if (!line || gzputs(writer->file, line) < 0 || gzputc(writer->file, '\n') < 0 ||
	    (flush && gzflush(writer->file, Z_SYNC_FLUSH)))
		writer->err = last_error();
}

int trace_writer_open(const char *path, struct trace_writer **writer)
{
	AUTO_FREE struct trace_writer *new = calloc(1, sizeof(*new));
	const char *suffix = strrchr(path, '.');
	int err;

	if (!new)
		return -ENOMEM;

	new->file = gzopen(path, suffix && !strcmp(suffix, ".gz") ? "we" : "weT");
	if (!new->file)
		return last_error();

	err = worker_start(&new->worker);
	if (err) {
		gzclose(new->file);
		return err;
	}

	*writer = TAKE(new);
	return 0;
}

void trace_writer_add(struct trace_writer *writer, const struct record *record)
{
	size_t name_size = record->name ? strlen(record->name) + 1 : 0;
	struct entry *entry = NULL;

	if (!writer || writer->post_err)
		return;

	if (worker_backlog(writer->worker) < MAX_BACKLOG)
		entry = malloc(sizeof(*entry) + name_size);
	if (!entry) {
		writer->post_err = -ENOBUFS;
		return;
	}

	*entry = (struct entry){ .work.run = trace_writer_write,
				 .writer = writer,
				 .record = *record };
	if (record->name)
		entry->record.name = memcpy(entry->name, record->name, name_size);
	worker_post(writer->worker, &entry->work);
}

int trace_writer_close(struct trace_writer *writer)
{
	int err;

	if (!writer)
		return 0;

	trace_writer_add(writer, &(struct record){ .type = RECORD_END });
	worker_finish(writer->worker);

	err = writer->err ?: writer->post_err;
	if (gzclose(writer->file) && !err)
		err = last_error();
	free(writer);
	return err;
}
