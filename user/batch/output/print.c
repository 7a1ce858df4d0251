#include "batch/output/print.h"

#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/printer.h"
#include "base/text.h"
#include "engine/process/spool.h"

#define BLOCK_BYTES (64 * KIB)

struct sink {
	int fd;		     /* -1 to count bytes without writing */
	uint64_t skip_bytes; /* already printed before a crash */
	uint64_t bytes;
};

struct checkpoint {
	char stem[64];
	uint64_t device, inode, size_bytes;
	char path[PATH_MAX];
};

static int print_write(struct sink *sink, const char *data, size_t size)
{
	size_t skipped = MIN(size, saturating_sub(sink->skip_bytes, sink->bytes));

	sink->bytes += size;
	return sink->fd < 0 || skipped == size ?
		       0 :
		       printer_write(sink->fd, data + skipped, size - skipped);
}

static int print_tagged(struct sink *sink, struct stream *stream, const char *tag, const char *data,
			size_t size)
{
	int err = 0;

	while (size && !err) {
		const char *newline = memchr(data, '\n', size);
		size_t length = newline ? (size_t)(newline + 1 - data) : size;
		AUTO_FREE char *line = malloc(strlen(tag) + 1 + length);
		char *end;

		if (!line)
			return -ENOMEM;

		end = mempcpy(stream->mid_line ? line : stpcpy(stpcpy(line, tag), "\t"), data,
			      length);
		err = print_write(sink, line, (size_t)(end - line));
		stream->mid_line = !newline;
		data += length;
		size -= length;
	}
	return err;
}

/* With whole_lines, a line is held back until it has ended or has filled a block. */
static int print_stream(int fd, struct stream *stream, const char *tag, struct sink *sink,
			bool whole_lines)
{
	char block[BLOCK_BYTES];
	int err = 0;

	while (fd >= 0 && !err) {
		ssize_t count = pread(fd, block, sizeof(block), stream->offset);
		const char *newline =
			count > 0 && whole_lines ? memrchr(block, '\n', (size_t)count) : NULL;

		if (count <= 0 || (whole_lines && !newline && count < (ssize_t)sizeof(block)))
			return count < 0 ? last_error() : 0;

		count = newline ? newline + 1 - block : count;
		err = tag ? print_tagged(sink, stream, tag, block, (size_t)count) :
			    print_write(sink, block, (size_t)count);
		stream->offset += count;
	}
	return err;
}

static void print_stderr(struct printout *printout, bool whole_lines)
{
	AUTO_CLOSE int fd = spool_reopen(printout->stem, SPOOL_ERR, printout->err.held_fd);

	print_stream(fd, &printout->err, printout->tag, &(struct sink){ .fd = STDERR_FILENO },
		     whole_lines);
}

int print_new_lines(struct printout *printout)
{
	AUTO_CLOSE int fd = spool_reopen(printout->stem, SPOOL_OUT, printout->out.held_fd);
	int err = print_stream(fd, &printout->out, printout->tag,
			       &(struct sink){ .fd = STDOUT_FILENO }, true);

	print_stderr(printout, true);
	return err;
}

static int print_open_checkpoint(const char *stem, int flags)
{
	AUTO_FREE char *folder = file_folder(stem);

	return folder ? spool_open(folder, "/printing", flags) : -ENOMEM;
}

static void print_save_checkpoint(const char *stem, uint64_t present_bytes)
{
	struct checkpoint checkpoint = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat out;
	ssize_t length;

	if (fstat(STDOUT_FILENO, &out) || !S_ISREG(out.st_mode))
		return;

	snprintf(checkpoint.stem, sizeof(checkpoint.stem), "%s", basename(stem));
	checkpoint.device = out.st_dev;
	checkpoint.inode = out.st_ino;
	checkpoint.size_bytes = (uint64_t)out.st_size - present_bytes;
	length = readlink("/proc/self/fd/1", checkpoint.path, sizeof(checkpoint.path) - 1);

	fd = print_open_checkpoint(stem, O_WRONLY | O_CREAT);
	file_write_all(fd, &checkpoint,
		       offsetof(struct checkpoint, path) + (size_t)MAX(length, 0) + 1);
}

/*
 * After a crash, returns how many bytes of this output were already printed. If stdout is the same
 * file as before, that is the file's growth since the checkpoint. If the earlier file holds the
 * whole output, it is UINT64_MAX. Otherwise it is 0.
 */
static uint64_t print_find_present_bytes(const struct printout *printout, int out_fd)
{
	AUTO_CLOSE int fd = print_open_checkpoint(printout->stem, O_RDONLY);
	struct sink counter = { .fd = -1 };
	struct checkpoint checkpoint = { 0 };
	struct stat file;

	if (fd < 0 || read(fd, &checkpoint, sizeof(checkpoint) - 1) <= 0 ||
	    strncmp(checkpoint.stem, basename(printout->stem), sizeof(checkpoint.stem)) != 0)
		return 0;
	if (!fstat(STDOUT_FILENO, &file) && file.st_dev == checkpoint.device &&
	    file.st_ino == checkpoint.inode)
		return saturating_sub((uint64_t)file.st_size, checkpoint.size_bytes);

	print_stream(out_fd, &(struct stream){ 0 }, printout->tag, &counter, false);
	if (!stat(checkpoint.path, &file) && file.st_ino == checkpoint.inode &&
	    (uint64_t)file.st_size >= checkpoint.size_bytes + counter.bytes)
		return UINT64_MAX;

	return 0;
}

int print_rest(struct printout *printout, bool with_stdout, bool recovering)
{
	AUTO_CLOSE int fd =
		with_stdout ? spool_reopen(printout->stem, SPOOL_OUT, printout->out.held_fd) : -1;
	struct sink sink = { .fd = STDOUT_FILENO };
	int err = 0;

	/* Failing here keeps the spool, so that --resume can print it. */
	if (with_stdout && fd < 0 && fd != -ENOENT)
		return fd;

	if (fd >= 0 && lseek(fd, 0, SEEK_END) > printout->out.offset) {
		sink.skip_bytes = recovering ? print_find_present_bytes(printout, fd) : 0;
		if (sink.skip_bytes != UINT64_MAX)
			print_save_checkpoint(printout->stem, sink.skip_bytes);
		err = print_stream(fd, &printout->out, printout->tag, &sink, false);
	}

	/*
	 * Remove the spooled stdout before printing stderr. Both may go to the same file, and
	 * recovery would count the stderr as printed stdout.
	 */
	if (!err)
		spool_remove(printout->stem, SPOOL_OUT);
	print_stderr(printout, false);
	return err;
}
