#include "batch/input/blocks.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/text.h"

#define READ_BYTES (64 * KIB)
#define MAX_HEADER_BYTES (64 * KIB)

/* A block that is being filled. */
struct block_file {
	char *path;
	int fd;
	uint64_t bytes; /* after the header */
	uint64_t scanned_bytes, separators, last_cut;
};

/* While the worker has a read pending, only the worker may touch this struct. */
struct blocks {
	struct work read;
	struct worker *worker;
	const char *name, *folder;
	int fd;
	struct blocks_format format;
	char *separator;
	bool at_end;
	int err; /* -ENODATA after the last block, or a logged error */

	struct block_file file;
	struct block ready;
	struct strings discarded;
	size_t header_size;
	char header[MAX_HEADER_BYTES], buffer[READ_BYTES];
};

/* Returns the number of bytes read, which is 0 at the end, or a logged error. */
static ssize_t blocks_read_input(struct blocks *blocks, char *data, size_t size)
{
	ssize_t count;

	while ((count = read(blocks->fd, data, size)) < 0 && (errno == EAGAIN || errno == EINTR))
		poll(&(struct pollfd){ .fd = blocks->fd, .events = POLLIN }, 1, -1);

	blocks->at_end = !count;
	return count < 0 ? log_errno(last_error(), "cannot read %s", blocks->name) : count;
}

static int blocks_read_header(struct blocks *blocks)
{
	while (blocks->format.header_lines && !blocks->at_end) {
		char *next = blocks->header + blocks->header_size;
		ssize_t count;

		if (blocks->header_size == sizeof(blocks->header))
			return log_fail(-E2BIG, "%s: the header is longer than the limit of 64 KiB",
					blocks->name);

		count = blocks_read_input(blocks, next, 1);
		if (count < 0)
			return (int)count;

		blocks->header_size += (size_t)count;
		blocks->format.header_lines -= count && *next == '\n';
	}
	return 0;
}

static int blocks_check_file(const struct blocks *blocks, int err)
{
	return err ? log_errno(err, "--pipe: cannot keep a block in %s", blocks->folder) : 0;
}

static int blocks_append(struct blocks *blocks, const char *data, size_t size)
{
	blocks->file.bytes += size;
	return blocks_check_file(blocks, file_write_all(blocks->file.fd, data, size));
}

static int blocks_begin_file(struct blocks *blocks)
{
	struct block_file *file = &blocks->file;

	*file = (struct block_file){ .path = text_format("%s/block-XXXXXX", blocks->folder) };
	file->fd = file->path ? mkostemp(file->path, O_CLOEXEC) : -1;
	return blocks_check_file(blocks, file->fd < 0 ? last_error() :
							file_write_all(file->fd, blocks->header,
								       blocks->header_size));
}

/* Reads up to the block's size. When counting records, reads only what has arrived. */
static int blocks_fill(struct blocks *blocks)
{
	int err = 0;

	while (!err && !blocks->at_end &&
	       (blocks->format.records || blocks->file.bytes < blocks->format.block_bytes)) {
		uint64_t wanted = blocks->format.records ?
					  READ_BYTES :
					  blocks->format.block_bytes - blocks->file.bytes;
		ssize_t count = blocks_read_input(blocks, blocks->buffer, MIN(wanted, READ_BYTES));

		err = count < 0 ? (int)count : blocks_append(blocks, blocks->buffer, (size_t)count);
		if (blocks->format.records)
			break;
	}
	return err;
}

/* Reads a piece of a block's file into the buffer. Returns its size, or a logged error. */
static ssize_t blocks_read_back(struct blocks *blocks, int fd, uint64_t from, uint64_t until)
{
	ssize_t count = pread(fd, blocks->buffer, MIN(until - from, READ_BYTES), (off_t)from);

	return count > 0 ? count : blocks_check_file(blocks, count ? last_error() : -EIO);
}

static bool blocks_has_all_records(const struct blocks *blocks)
{
	return blocks->format.records &&
	       blocks->file.separators == blocks->format.records * blocks->format.lines;
}

/* Counts the separators in the buffer, which holds the block from scanned_bytes on. */
static void blocks_scan_buffer(struct blocks *blocks, size_t count)
{
	struct block_file *file = &blocks->file;
	size_t size = strlen(blocks->separator), next = 0;
	const char *found;

	while (!blocks_has_all_records(blocks) &&
	       (found = memmem(blocks->buffer + next, count - next, blocks->separator, size))) {
		uint64_t at = file->scanned_bytes + (uint64_t)(found - blocks->buffer);
		uint64_t cut = at + strlen(blocks->format.end);
		bool is_skipped =
			!at && blocks->format.records && blocks->format.skips_first_separator;

		next = (size_t)(found - blocks->buffer) + size;
		if (cut && !is_skipped && ++file->separators % blocks->format.lines == 0)
			file->last_cut = cut;
	}

	/* A separator may start in the last bytes, and end in the next piece. */
	file->scanned_bytes += MAX(next, count + 1 - size);
}

/* Returns where the block ends, 0 if that needs more input, or a logged error. */
static int64_t blocks_find_cut(struct blocks *blocks)
{
	struct block_file *file = &blocks->file;
	size_t size = strlen(blocks->separator);

	if (!size || (blocks->at_end && !blocks->format.records))
		return (int64_t)file->bytes;

	while (!blocks_has_all_records(blocks) && file->scanned_bytes + size <= file->bytes) {
		ssize_t count = blocks_read_back(blocks, file->fd,
						 blocks->header_size + file->scanned_bytes,
						 blocks->header_size + file->bytes);

		if (count < (ssize_t)size)
			return count < 0 ? count : blocks_check_file(blocks, -EIO);

		blocks_scan_buffer(blocks, (size_t)count);
	}
	if (blocks->format.records && !blocks_has_all_records(blocks))
		return blocks->at_end ? (int64_t)file->bytes : 0;

	return (int64_t)file->last_cut;
}

/* Hashes the block, and appends what follows it in the old file to the new one. */
static int blocks_pass_over(struct blocks *blocks, const struct block_file *old,
			    struct block *block)
{
	uint64_t at = blocks->format.needs_keys ? 0 : block->bytes;
	uint64_t size = blocks->header_size + old->bytes;
	int err = 0;

	while (!err && at < size) {
		ssize_t count = blocks_read_back(blocks, old->fd, at,
						 at < block->bytes ? block->bytes : size);

		if (count < 0)
			return (int)count;

		if (at < block->bytes)
			block->key = text_hash_bytes(block->key, blocks->buffer, (size_t)count);
		else
			err = blocks_append(blocks, blocks->buffer, (size_t)count);
		at += (uint64_t)count;
	}
	return err;
}

/* Ends the block at cut, and starts the next with the rest. */
static int blocks_cut(struct blocks *blocks, uint64_t cut)
{
	struct block_file old = blocks->file;
	struct block block = { old.path, blocks->header_size + cut, TEXT_HASH_START };
	int err = blocks_begin_file(blocks) ?: blocks_pass_over(blocks, &old, &block);

	if (!err && ftruncate(old.fd, (off_t)block.bytes))
		err = blocks_check_file(blocks, last_error());
	close(old.fd);

	if (err)
		free(block.path);
	else
		blocks->ready = block;
	return err;
}

static int blocks_try_cut(struct blocks *blocks)
{
	int64_t cut;

	if (!blocks->file.bytes)
		return blocks->at_end ? -ENODATA : 0;

	cut = blocks_find_cut(blocks);
	if (cut)
		return cut < 0 ? (int)cut : blocks_cut(blocks, (uint64_t)cut);

	/*
	 * When a record is longer than the block, GNU parallel grows all later blocks by this much.
	 */
	if (!blocks->format.records)
		blocks->format.block_bytes = howmany(blocks->format.block_bytes * 13, 10) + 1;
	return 0;
}

static void blocks_remove_discarded(struct blocks *blocks)
{
	for_each_string(path, &blocks->discarded)
		unlink(path);
	strings_free(&blocks->discarded);
}

static void blocks_read(struct work *work)
{
	struct blocks *blocks = (struct blocks *)work;
	int err = blocks->file.path ? 0 : blocks_read_header(blocks) ?: blocks_begin_file(blocks);

	blocks_remove_discarded(blocks);

	/* What the last block has left over may hold enough records already. */
	if (!err && blocks->format.records)
		err = blocks_try_cut(blocks);
	while (!err && !blocks->ready.path)
		err = blocks_fill(blocks) ?: blocks_try_cut(blocks);
	blocks->err = err;
}

int blocks_open(int fd, const char *name, struct blocks_format format, struct blocks **blocks)
{
	struct blocks *new = calloc(1, sizeof(*new));

	*blocks = new;
	if (!new) {
		close(fd);
		return log_errno(-ENOMEM, "cannot read %s", name);
	}

	new->read.run = blocks_read;
	new->fd = fd;
	new->name = name;
	new->format = format;
	new->file.fd = -1;
	new->separator = text_format("%s%s", format.end, format.start);
	if (!new->separator)
		return log_errno(-ENOMEM, "cannot read %s", name);
	if (strlen(new->separator) > READ_BYTES)
		return log_fail(-E2BIG,
				"--recend and --recstart are longer than the limit of 64 KiB");

	return 0;
}

void blocks_set_folder(struct blocks *blocks, const char *folder)
{
	blocks->folder = folder;
}

int blocks_start(struct blocks *blocks, const struct worker **worker)
{
	int err = worker_start(&blocks->worker);

	*worker = blocks->worker;
	return err;
}

int blocks_next(struct blocks *blocks, struct block *block)
{
	if (blocks->worker && worker_backlog(blocks->worker))
		return -EAGAIN;

	if (blocks->ready.path) {
		*block = blocks->ready;
		blocks->ready.path = NULL;
		return 0;
	}

	if (blocks->err)
		return blocks->err;

	if (blocks->worker)
		worker_post(blocks->worker, &blocks->read);
	return -EAGAIN;
}

void blocks_wait(struct blocks *blocks)
{
	blocks_read(&blocks->read);
}

void blocks_discard(struct blocks *blocks, const char *path)
{
	strings_add(&blocks->discarded, path);
}

void blocks_close(struct blocks *blocks)
{
	/* A pending read may never return. In that case, leave the cleanup to exit(). */
	if (!blocks || (blocks->worker && worker_backlog(blocks->worker)))
		return;

	worker_finish(blocks->worker);
	blocks_remove_discarded(blocks);
	if (blocks->file.path)
		unlink(blocks->file.path);
	fd_close(&blocks->file.fd);
	fd_close(&blocks->fd);
	free(blocks->file.path);
	free(blocks->ready.path);
	free(blocks->separator);
	free(blocks);
}
