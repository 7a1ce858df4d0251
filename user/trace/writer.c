#include "trace/writer.h"

#include <stdatomic.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/output_file.h"
#include "base/text.h"
#include "base/worker.h"

/* If this many records wait for the disk, tracing stops, so that memory use stays bounded. */
#define MAX_BACKLOG 50000
#define MAX_ROLLING_BACKLOG 4000

/* Room for the records that arrive after a new header is asked for, and before it is written. */
#define ROLL_SLACK_BYTES (32 * KIB)

struct trace_writer {
	struct worker *worker;
	const struct trace_format *format;
	const char *path;
	gzFile file;
	uint64_t roll_bytes; /* 0 for never */
	bool is_full;
	atomic_bool wants_header;
	atomic_int err;
	bool err_was_taken;
};

struct entry {
	struct work work;
	struct trace_writer *writer;
	enum record_type type;
	const char *name; /* points behind the body */
	uint64_t body[];
};

static int trace_writer_begin_file(struct trace_writer *writer)
{
	AUTO_FREE char *older = text_format("%s.1", writer->path);
	const char *suffix = strrchr(writer->path, '.');
	AUTO_CLOSE int fd = -1;
	struct stat file;

	if (!older || (writer->file && gzclose(TAKE(writer->file))))
		return last_error();
	if (writer->roll_bytes && !lstat(writer->path, &file) && S_ISREG(file.st_mode) &&
	    rename(writer->path, older))
		return last_error();

	writer->is_full = false;
	fd = output_file_open(writer->path, O_TRUNC);
	if (fd < 0)
		return fd;

	writer->file = gzdopen(fd, suffix && !strcmp(suffix, ".gz") ? "w" : "wT");
	if (!writer->file)
		return -ENOMEM;

	fd_take(&fd);
	return 0;
}

static void trace_writer_write(struct work *work)
{
	AUTO_FREE struct entry *entry = (struct entry *)work;
	struct trace_writer *writer = entry->writer;
	const struct trace_format *format = writer->format;
	AUTO_FREE char *line = trace_encode(format, entry->type, entry->body, entry->name);
	bool flushes = entry->type == RECORD_HEADER || format->flushes_at(entry->type, entry->body);

	if (!writer->err && writer->is_full && entry->type == RECORD_HEADER)
		writer->err = trace_writer_begin_file(writer);
	if (writer->err)
		return;

	if (!line || gzputs(writer->file, line) < 0 || gzputc(writer->file, '\n') < 0 ||
	    (flushes && gzflush(writer->file, Z_SYNC_FLUSH)))
		writer->err = last_error();
	else if (writer->roll_bytes && !writer->is_full &&
		 gzoffset(writer->file) >= (z_off_t)writer->roll_bytes)
		writer->wants_header = writer->is_full = true;
}

int trace_writer_open(const struct trace_format *format, const char *path, uint64_t limit_bytes,
		      struct trace_writer **writer)
{
	AUTO_FREE struct trace_writer *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return -ENOMEM;

	new->format = format;
	new->path = path;
	new->roll_bytes = saturating_sub(limit_bytes / 2, ROLL_SLACK_BYTES);
	err = trace_writer_begin_file(new) ?: worker_start(&new->worker);
	if (err) {
		gzclose(new->file);
		return err;
	}

	*writer = TAKE(new);
	return 0;
}

bool trace_writer_wants_header(struct trace_writer *writer)
{
	return writer && atomic_exchange(&writer->wants_header, false);
}

int trace_writer_take_error(struct trace_writer *writer)
{
	int err = writer && !writer->err_was_taken ? writer->err : 0;

	if (err)
		writer->err_was_taken = true;
	return err;
}

bool trace_writer_has_room(struct trace_writer *writer, size_t records)
{
	return writer && worker_backlog(writer->worker) + records <=
				 (writer->roll_bytes ? MAX_ROLLING_BACKLOG : MAX_BACKLOG);
}

void trace_writer_add(struct trace_writer *writer, enum record_type type, const void *body,
		      const char *name)
{
	size_t name_size = name ? strlen(name) + 1 : 0;
	struct entry *entry = NULL;
	size_t body_size;

	if (!writer || writer->err)
		return;

	body_size = body ? writer->format->layouts[type].body_size : 0;
	if (trace_writer_has_room(writer, 1))
		entry = malloc(sizeof(*entry) + body_size + name_size);
	if (!entry) {
		writer->err = -ENOBUFS;
		return;
	}

	*entry = (struct entry){ .work.run = trace_writer_write, .writer = writer, .type = type };
	if (body)
		memcpy(entry->body, body, body_size);
	if (name)
		entry->name = memcpy((char *)entry->body + body_size, name, name_size);
	worker_post(writer->worker, &entry->work);
}

int trace_writer_close(struct trace_writer *writer)
{
	int err;

	if (!writer)
		return 0;

	trace_writer_add(writer, RECORD_END, NULL, NULL);
	worker_finish(writer->worker);

	err = writer->err;
	if (gzclose(writer->file) && !err)
		err = last_error();
	free(writer);
	return err;
}
