#include "batch/input/lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* While the worker has a read pending, only the worker may touch this struct. */
struct lines {
	struct work read;
	struct worker *worker;
	const char *name;
	int fd;
	int copy_fd, copy_err; /* while the input is being checked */
	struct lines_format format;
	bool has_warned;
	off_t origin;
	uint64_t total;
	int err;	 /* from the last read; -ENODATA at the end */
	uint64_t number; /* the number of the line at offset `start` */
	uint64_t taken_number;
	size_t start, end;
	char buffer[2 * LINES_MAX_BYTES];
};

static void lines_read(struct work *work)
{
	struct lines *lines = (struct lines *)work;
	ssize_t count;

	memmove(lines->buffer, lines->buffer + lines->start, lines->end - lines->start);
	lines->end -= lines->start;
	lines->start = 0;

	poll(&(struct pollfd){ .fd = lines->fd, .events = POLLIN }, 1, -1);
	count = read(lines->fd, lines->buffer + lines->end, sizeof(lines->buffer) - 1 - lines->end);
	if (count > 0 && lines->copy_fd >= 0 && !lines->copy_err)
		lines->copy_err =
			file_write_all(lines->copy_fd, lines->buffer + lines->end, (size_t)count);
	if (count > 0)
		lines->end += (size_t)count;
	else if (!count || (errno != EAGAIN && errno != EINTR))
		lines->err = count ? last_error() : -ENODATA;
	lines->buffer[lines->end] = '\0';
}

static size_t lines_delimiter_size(const struct lines *lines)
{
	return MAX(strlen(lines->format.delimiter), 1);
}

static size_t lines_count_byte(const char *text, const char *end, char wanted)
{
	size_t count = 0;

	while (text < end)
		count += *text++ == wanted;
	return count;
}

/* Returns the first end of a line at or after from, or the end of the unread text. */
static char *lines_find_end(struct lines *lines, char *from)
{
	char *end = lines->buffer + lines->end;

	/* Both CR and LF end a line. CRLF thus yields an extra blank line, which is skipped. */
	if (lines->format.is_tidy)
		return from + strcspn(from, "\r\n");

	return memmem(from, (size_t)(end - from), lines->format.delimiter, lines_delimiter_size(lines)) ?:
		       end;
}

/* Returns the length of the next line, or of all the unread text if the line has not ended. */
static size_t lines_measure(struct lines *lines)
{
	size_t size = lines_delimiter_size(lines);
	char *text = lines->buffer + lines->start;
	size_t quotes = 0;

	for (char *from = text;;) {
		char *end = lines->buffer + lines->end;
		char *found = lines_find_end(lines, from);

		quotes += lines->format.is_csv ? lines_count_byte(from, found, '"') : 0;
		if (found < end && quotes % 2) {
			from = found + size;
			continue;
		}
		if (found == end || lines->format.is_tidy || !lines->format.continues ||
		    found == text || !strchr(" \t", found[-1]))
			return (size_t)(found - text);

		memmove(found, found + size, (size_t)(end - found) + 1 - size);
		lines->end -= size;
		from = found;
	}
}

/* GNU parallel keeps these bytes, and then a job fails to find its file for no visible reason. */
static void lines_warn_of_windows(struct lines *lines, const char *line)
{
	bool has_return = !lines->format.is_csv && *line && line[strlen(line) - 1] == '\r';

	if (lines->has_warned || strcmp(lines->format.delimiter, "\n") != 0 ||
	    (!has_return && text_skip_bom(line) == line))
		return;

	lines->has_warned = true;
	log_line(LOG_LEVEL_INFO, "warning: %s %s, which stays in the item, as in GNU parallel. %s",
		 lines->name, has_return ? "has a line that ends with CR" : "has a byte-order mark",
		 has_return ? "Add -d '\\r\\n', or use 'highwater run'" :
			      "'highwater run' drops it");
}

void lines_warn_of_blanks(struct lines_format *format, const char *name, const char *text)
{
	if (!format->warns_of_blanks || text_is_blank(text) ||
	    (*text != ' ' && text[strlen(text) - 1] != ' '))
		return;

	format->warns_of_blanks = false;
	log_line(
		LOG_LEVEL_INFO,
		"warning: %s: the spaces around '%.100s' stay in it. --trim lr drops them, and --trim n keeps them without this warning",
		name, text);
}

static int lines_split_next(struct lines *lines, const char **line)
{
	char *text = lines->buffer + lines->start;
	size_t length = lines_measure(lines);
	bool unterminated = lines->start + length == lines->end;

	if (length > LINES_MAX_BYTES)
		return log_fail(-E2BIG,
				"%s:%" PRIu64 ": the line is longer than the limit of %d bytes%s",
				lines->name, lines->number, LINES_MAX_BYTES,
				lines->format.is_csv ? ", or has a quote that is not closed" : "");
	if (*lines->format.delimiter && memchr(text, '\0', length + !unterminated))
		return log_fail(
			-EILSEQ,
			"%s:%" PRIu64
			": the line holds a NUL byte: for a list from find -print0 use -0, save UTF-16 as UTF-8, and save a workbook as CSV",
			lines->name, lines->number);
	if (unterminated && lines->err && lines->err != -ENODATA)
		return log_errno(lines->err, "cannot read %s", lines->name);
	if (unterminated && (!lines->err || !length))
		return lines->err ?: -EAGAIN;

	if (lines->format.last_line && strlen(lines->format.last_line) == length &&
	    !memcmp(text, lines->format.last_line, length))
		return -ENODATA;

	lines->taken_number = lines->number;
	lines->number += lines->format.is_csv ? lines_count_byte(text, text + length, '\n') : 0;
	lines->number += text[length] == *lines->format.delimiter;
	lines->start += length + (unterminated ? 0 : lines_delimiter_size(lines));
	text[length] = '\0';
	*line = lines->format.is_tidy ? text_skip_bom(text) : text;
	if (!lines->format.is_tidy)
		lines_warn_of_windows(lines, text);
	else if (!lines->format.has_columns)
		lines_warn_of_blanks(&lines->format, lines->name, *line);
	return 0;
}

static bool lines_skips(const struct lines *lines, const char *line)
{
	return (lines->format.skips_blank && text_is_blank(line)) ||
	       (lines->format.skips && lines->format.skips(lines->format.context, line));
}

static int lines_check_line(struct lines *lines, const struct lines_check *check)
{
	uint64_t number = lines->number;
	const char *line = "", *problem;
	int err = lines_split_next(lines, &line);

	if (err || lines_skips(lines, line))
		return err;

	lines->total++;
	problem = check->run ? check->run(check->context, line) : NULL;
	return problem ? log_fail(-EINVAL, "%s:%" PRIu64 ": %s", lines->name, number, problem) : 0;
}

void lines_rewind(struct lines *lines)
{
	lseek(lines->fd, lines->origin, SEEK_SET);
	lines->start = lines->end = 0;
	lines->buffer[0] = '\0';
	lines->err = 0;
	lines->number = 1;
}

static int lines_check_all(struct lines *lines, const struct lines_check *check)
{
	AUTO_CLOSE int copy_fd = check->spool_folder ? file_open_nameless(check->spool_folder) : -1;
	int err;

	lines->origin = check->spool_folder ? 0 : lseek(lines->fd, 0, SEEK_CUR);
	lines->copy_fd = copy_fd;
	lines->copy_err = check->spool_folder ? MIN(copy_fd, 0) : 0;
	do {
		err = lines_check_line(lines, check);
		if (err == -EAGAIN)
			lines_read(&lines->read);
	} while ((!err || err == -EAGAIN) && !lines->copy_err);

	lines->copy_fd = -1;
	if (lines->copy_err)
		return log_errno(lines->copy_err, "cannot copy %s to %s", lines->name,
				 check->spool_folder);
	if (err != -ENODATA)
		return err;

	if (copy_fd >= 0)
		dup3(copy_fd, lines->fd, O_CLOEXEC);
	lines_rewind(lines);
	return 0;
}

int lines_open(int fd, const char *name, struct lines_format format,
	       const struct lines_check *check, struct lines **lines)
{
	struct lines *new = calloc(1, sizeof(*new));
	struct stat status;

	*lines = new;
	if (!new) {
		close(fd);
		return log_errno(-ENOMEM, "cannot read %s", name);
	}

	new->read.run = lines_read;
	new->number = 1;
	new->format = format;
	new->name = name;
	new->fd = fd;
	new->copy_fd = -1;
	if (check->run || check->reads_ahead || fstat(fd, &status) || S_ISREG(status.st_mode) ||
	    S_ISDIR(status.st_mode))
		return lines_check_all(new, check);

	new->total = UINT64_MAX;
	return 0;
}

uint64_t lines_total(const struct lines *lines)
{
	return lines->total;
}

void lines_wait(struct lines *lines)
{
	lines_read(&lines->read);
}

int lines_start(struct lines *lines, const struct worker **worker)
{
	int err = worker_start(&lines->worker);

	*worker = lines->worker;
	return err;
}

int lines_next(struct lines *lines, const char **line)
{
	int err;

	if (lines->worker && worker_backlog(lines->worker))
		return -EAGAIN;

	do
		err = lines_split_next(lines, line);
	while (!err && lines_skips(lines, *line));

	if (err == -EAGAIN && lines->worker)
		worker_post(lines->worker, &lines->read);
	return err;
}

int lines_await_next(struct lines *lines, const char **line)
{
	int err;

	while ((err = lines_next(lines, line)) == -EAGAIN)
		lines_wait(lines);
	return err;
}

uint64_t lines_number(const struct lines *lines)
{
	return lines->taken_number;
}

void lines_close(struct lines *lines)
{
	/*
	 * A pending read from a pipe may never return. In that case, leave the cleanup to exit().
	 */
	if (!lines || (lines->worker && worker_backlog(lines->worker)))
		return;

	worker_finish(lines->worker);
	fd_close(&lines->fd);
	free(lines);
}
