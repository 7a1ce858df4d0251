#include "runner/input/lines.h"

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
	char delimiter;
	off_t origin;
	uint64_t total;
	int err;	 /* from the last read; -ENODATA at the end */
	uint64_t number; /* the number of the line at offset `start` */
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
	if (count > 0)
		lines->end += (size_t)count;
	else if (!count || (errno != EAGAIN && errno != EINTR))
		lines->err = count ? last_error() : -ENODATA;
	lines->buffer[lines->end] = '\0';
}

/* Both CR and LF end a line. CRLF thus yields an extra blank line, which is skipped. */
static int lines_split_next(struct lines *lines, const char **line)
{
	char *text = lines->buffer + lines->start;
	size_t length = strcspn(text, lines->delimiter ? "\r\n" : "");
	bool unterminated = lines->start + length == lines->end;

	if (length > LINES_MAX_BYTES)
		return log_fail(-E2BIG,
				"%s:%" PRIu64 ": the line is longer than the limit of %d bytes",
				lines->name, lines->number, LINES_MAX_BYTES);
	if (lines->delimiter && !text[length] && !unterminated)
		return log_fail(
			-EILSEQ,
			"%s:%" PRIu64
			": the line holds a NUL byte: for a list from find -print0 use -0, and save UTF-16 as UTF-8",
			lines->name, lines->number);
	if (unterminated && lines->err && lines->err != -ENODATA)
		return log_errno(lines->err, "cannot read %s", lines->name);
	if (unterminated && (!lines->err || !length))
		return lines->err ?: -EAGAIN;

	lines->number += text[length] == lines->delimiter;
	lines->start += length + !unterminated;
	text[length] = '\0';
	*line = lines->delimiter ? text_skip_bom(text) : text;
	return 0;
}

static bool lines_skips(const struct lines *lines, const char *line)
{
	return lines->delimiter && text_is_blank(line);
}

static int lines_check_line(struct lines *lines, const struct lines_check *check, int copy_fd)
{
	uint64_t number = lines->number;
	const char *line = "", *problem;
	int err = lines_split_next(lines, &line);

	if (err || lines_skips(lines, line))
		return err;

	lines->total++;
	problem = check->run ? check->run(check->context, line) : NULL;
	if (problem)
		return log_fail(-EINVAL, "%s:%" PRIu64 ": %s", lines->name, number, problem);
	if (copy_fd >= 0 && dprintf(copy_fd, "%s%c", line, lines->delimiter) < 0)
		return log_errno(last_error(), "cannot write in %s", check->spool_folder);

	return 0;
}

void lines_rewind(struct lines *lines)
{
	lseek(lines->fd, lines->origin, SEEK_SET);
	lines->start = lines->end = 0;
	lines->buffer[0] = '\0';
	lines->err = 0;
	lines->number = 1;
}

static int lines_check_all(struct lines *lines, const struct lines_check *check, bool seekable)
{
	bool copies = !seekable && check->spool_folder;
	AUTO_CLOSE int copy_fd = !copies ? -1 : file_open_nameless(check->spool_folder);
	int err;

	lines->origin = seekable ? lseek(lines->fd, 0, SEEK_CUR) : 0;
	if (copies && copy_fd < 0)
		return log_errno(copy_fd, "cannot write in %s", check->spool_folder);

	do {
		err = lines_check_line(lines, check, copy_fd);
		if (err == -EAGAIN)
			lines_read(&lines->read);
	} while (!err || err == -EAGAIN);

	if (err != -ENODATA)
		return err;

	if (copies)
		dup3(copy_fd, lines->fd, O_CLOEXEC);
	lines_rewind(lines);
	return 0;
}

int lines_open(const char *path, char delimiter, const struct lines_check *check,
	       struct lines **lines)
{
	bool is_stdin = !strcmp(path, "-");
	struct lines *new = calloc(1, sizeof(*new));
	struct stat status;
	bool seekable;

	*lines = new;
	if (!new)
		return log_errno(-ENOMEM, "cannot read %s", path);

	new->read.run = lines_read;
	new->number = 1;
	new->delimiter = delimiter;
	new->name = is_stdin ? "stdin" : path;
	new->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
			     open(path, O_RDONLY | O_CLOEXEC);
	if (new->fd < 0 || fstat(new->fd, &status))
		return log_errno(last_error(), "cannot read %s", new->name);

	seekable = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
	if (seekable || check->run || check->spool_folder)
		return lines_check_all(new, check, seekable);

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
