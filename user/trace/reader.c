/* Reads a trace, plain or gzip, whatever its name. */
#include <inttypes.h>
#include <zlib.h>

#include "base/log.h"
#include "base/text.h"
#include "trace/trace.h"

#define MAX_LINE_BYTES (16 * KIB)

struct trace_reader {
	const char *path;
	gzFile file;
	uint64_t line_number;
	bool is_the_daemons;
	char *name;
	char line[MAX_LINE_BYTES];
};

/* -ENODATA where the file ends before its end record, even in the middle of a line. */
static int trace_reader_decode(struct trace_reader *reader, struct record *record)
{
	const char *line;
	int err;

	do {
		if (!gzgets(reader->file, reader->line, sizeof(reader->line))) {
			gzerror(reader->file, &err);
			if (err == Z_ERRNO)
				return last_error();
			return err == Z_DATA_ERROR ? -EBADMSG : -ENODATA;
		}
		line = reader->line_number++ ? reader->line : text_skip_bom(reader->line);
	} while (text_is_blank(line) && strchr(line, '\n'));

	free(TAKE(reader->name));
	err = record_decode(line, record);
	reader->name = record->name;
	return err == -EBADMSG && !strchr(line, '\n') && gzgetc(reader->file) < 0 ? -ENODATA : err;
}

static int trace_reader_read_header(struct trace_reader *reader, struct record *header)
{
	int err = trace_reader_decode(reader, header);

	if (err == -EPROTONOSUPPORT)
		return log_fail(
			err, "%s is from a newer highwater: this one reads traces up to version %d",
			reader->path, TRACE_VERSION);
	if (err == -EBADMSG || err == -ENODATA ||
	    (!err && header->type != RECORD_HEADER && header->type != RECORD_GUARD_HEADER))
		return log_fail(
			-EBADMSG,
			"%s is not a highwater trace: it does not begin with a trace's header",
			reader->path);
	if (err)
		return log_errno(err, "cannot read %s", reader->path);

	reader->is_the_daemons = record_is_the_daemons(header);
	return 0;
}

int trace_reader_open_any(const char *path, struct trace_reader **reader, struct record *header)
{
	*reader = calloc(1, sizeof(**reader));
	if (*reader)
		(*reader)->file = gzopen(path, "re");
	if (!*reader || !(*reader)->file)
		return log_errno(last_error(), "cannot read %s", path);

	(*reader)->path = path;
	return trace_reader_read_header(*reader, header);
}

int trace_reader_open(const char *path, struct trace_reader **reader, struct policy_config *config)
{
	struct record header = { 0 };
	int err = trace_reader_open_any(path, reader, &header);

	if (!err && record_is_the_daemons(&header))
		return log_fail(
			-EINVAL,
			"%s is a trace of highwaterd, which has no jobs in it. Only replay reads those",
			path);

	*config = header.config;
	return err;
}

/* gzip's checksum comes after the last record. */
static int trace_reader_check_end(struct trace_reader *reader)
{
	struct record extra;
	int err = trace_reader_decode(reader, &extra);

	if (err != -ENODATA)
		return err ?: -EBADMSG;

	gzerror(reader->file, &err);
	return err ? -ENODATA : 0;
}

int trace_reader_next(struct trace_reader *reader, struct record *record)
{
	int err = trace_reader_decode(reader, record);

	if (!err && record->type == RECORD_END)
		err = trace_reader_check_end(reader);

	/* The daemon's trace is read while it is being written, and after a crash. */
	if (err == -ENODATA && reader->is_the_daemons) {
		*record = (struct record){ .type = RECORD_END };
		return 0;
	}
	if (!err && record->type != RECORD_END &&
	    record_is_the_daemons(record) != reader->is_the_daemons)
		err = -EBADMSG;

	if (err == -ENODATA)
		return log_fail(err, "%s is cut off at line %" PRIu64, reader->path,
				reader->line_number);
	if (err == -EBADMSG || (!err && record->type == RECORD_HEADER))
		return log_fail(-EBADMSG,
				"%s:%" PRIu64 ": damaged: this is not a record of the trace",
				reader->path, reader->line_number);

	return err ? log_errno(err, "cannot read %s", reader->path) : 0;
}

uint64_t trace_reader_line(const struct trace_reader *reader)
{
	return reader->line_number;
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
