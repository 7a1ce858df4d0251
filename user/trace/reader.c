#include "trace/reader.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_LINE_BYTES (16 * KIB)

struct trace_reader {
	const char *path;
	gzFile file;
	const struct trace_format *format;
	uint64_t line_number;
	int version;
	bool header_is_pending; /* text holds the header, which the caller has not had yet */
	char *name;
	const char *text;
	char buffer[MAX_LINE_BYTES];
};

/* Skips blank lines. Returns -ENODATA at the end of the file. */
static int trace_reader_read_text(struct trace_reader *reader)
{
	int err;

	do {
		if (!gzgets(reader->file, reader->buffer, sizeof(reader->buffer))) {
			gzerror(reader->file, &err);
			if (err == Z_ERRNO)
				return last_error();

			return err == Z_DATA_ERROR ? -EBADMSG : -ENODATA;
		}
		reader->text =
			reader->line_number++ ? reader->buffer : text_skip_bom(reader->buffer);
	} while (text_is_blank(reader->text) && strchr(reader->text, '\n'));

	return 0;
}

/* Returns -ENODATA also if the file ends in the middle of a line. */
static int trace_reader_decode(struct trace_reader *reader, struct trace_line *line)
{
	int err = reader->header_is_pending ? 0 : trace_reader_read_text(reader);

	reader->header_is_pending = false;
	if (err)
		return err;

	free(TAKE(reader->name));
	err = trace_decode(reader->format, reader->text, line);
	reader->name = line->name;
	if (!err && line->type == RECORD_HEADER)
		reader->version = line->version;
	line->version = reader->version;
	if (err == -EBADMSG && !strchr(reader->text, '\n') && gzgetc(reader->file) < 0)
		return -ENODATA;

	return err;
}

static int trace_reader_try_format(struct trace_reader *reader, const struct trace_format *format)
{
	size_t size = 0;
	AUTO_FREE void *body = NULL;
	struct trace_line line;
	int err;

	for (int type = 0; type < RECORD_END; type++)
		size = MAX(size, format->layouts[type].body_size);
	line.body = body = malloc(MAX(size, 1));
	if (!body)
		return -ENOMEM;

	reader->format = format;
	err = trace_decode(format, reader->text, &line);
	free(line.name);
	return !err && line.type != RECORD_HEADER ? -EBADMSG : err;
}

static int trace_reader_find_format(struct trace_reader *reader,
				    const struct trace_format *const *formats)
{
	int err = trace_reader_read_text(reader);

	for (bool again = !err; again && *formats; again = err == -EBADMSG)
		err = trace_reader_try_format(reader, *formats++);

	if (err == -EPROTONOSUPPORT)
		return log_fail(
			err, "%s is from a newer highwater: this one reads traces up to version %d",
			reader->path, reader->format->version);
	if (err == -EBADMSG || err == -ENODATA)
		return log_fail(
			-EBADMSG,
			"%s is not a highwater trace: it does not begin with a trace's header",
			reader->path);
	if (err)
		return log_errno(err, "cannot read %s", reader->path);

	reader->header_is_pending = true;
	return 0;
}

int trace_reader_open(const char *path, const struct trace_format *const *formats,
		      struct trace_reader **reader)
{
	*reader = calloc(1, sizeof(**reader));
	if (*reader)
		(*reader)->file = gzopen(path, "re");
	if (!*reader || !(*reader)->file)
		return log_errno(last_error(), "cannot read %s", path);

	(*reader)->path = path;
	return trace_reader_find_format(*reader, formats);
}

const struct trace_format *trace_reader_format(const struct trace_reader *reader)
{
	return reader->format;
}

/* Reads past the end record, because gzip's checksum comes after it. */
static int trace_reader_check_end(struct trace_reader *reader, struct trace_line extra)
{
	int err = trace_reader_decode(reader, &extra);

	if (err != -ENODATA)
		return err ?: -EBADMSG;

	gzerror(reader->file, &err);
	return err ? -ENODATA : 0;
}

int trace_reader_next(struct trace_reader *reader, struct trace_line *line)
{
	bool allows_header = reader->header_is_pending || reader->format->is_open_ended;
	int err = trace_reader_decode(reader, line);

	if (!err && line->type == RECORD_END)
		err = trace_reader_check_end(reader, *line);

	if (err == -ENODATA && reader->format->is_open_ended) {
		line->type = RECORD_END;
		line->name = NULL;
		return 0;
	}
	if (err == -ENODATA)
		return log_fail(err, "%s is cut off at line %" PRIu64, reader->path,
				reader->line_number);
	if (err == -EBADMSG || (!err && line->type == RECORD_HEADER && !allows_header))
		return log_fail(-EBADMSG,
				"%s:%" PRIu64 ": damaged: this is not a record of the trace",
				reader->path, reader->line_number);

	return err ? log_errno(err, "cannot read %s", reader->path) : 0;
}

int trace_reader_compare_actions(const struct trace_reader *reader, const void *recorded,
				 const void *replayed)
{
	const struct trace_format *format = reader->format;
	const struct field *fields = format->layouts[RECORD_ACTION].fields;
	AUTO_FREE char *was = NULL;
	AUTO_FREE char *now = NULL;

	if (recorded && replayed ? fields_are_equal(fields, recorded, replayed) :
				   recorded == replayed)
		return 0;

	was = recorded ? trace_encode(format, RECORD_ACTION, recorded, NULL) : NULL;
	now = replayed ? trace_encode(format, RECORD_ACTION, replayed, NULL) : NULL;
	log_error("the decisions differ at line %" PRIu64 ": recorded %s, replayed %s",
		  reader->line_number, was ?: "nothing", now ?: "nothing");
	return 1;
}

void trace_reader_close(struct trace_reader *reader)
{
	if (!reader)
		return;

	if (reader->file)
		gzclose(reader->file);
	free(reader->name);
	free(reader);
}
