#include "daemon/state/history_file.h"

#include <fcntl.h>
#include <stddef.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"

#define MAGIC "hw-hist"
#define VERSION 2

_Static_assert(sizeof(struct history_entry) == 1616 && sizeof(struct usual_sizes) == 7168,
	       "a new layout needs a new VERSION");

static size_t history_file_size(uint64_t count)
{
	return offsetof(struct history_file, history.entries) +
	       count * sizeof(struct history_entry);
}

static uint32_t history_file_checksum(const struct history_file *file, size_t size)
{
	size_t start = offsetof(struct history_file, boot_id);

	return (uint32_t)crc32_z(0, (const Bytef *)file + start, size - start);
}

struct history_file *history_file_pack(const struct history *history, const char *boot_id)
{
	size_t size = history_file_size(history->count),
	       start = offsetof(struct history_file, history);
	char *bytes = calloc(1, size);

	if (!bytes)
		return NULL;

	snprintf(bytes + offsetof(struct history_file, boot_id), BOOT_ID_BYTES, "%s", boot_id);
	memcpy(bytes + start, history, size - start);
	return (struct history_file *)bytes;
}

int history_file_write(int folder_fd, const char *name, struct history_file *file)
{
	AUTO_FREE char *draft = text_format("%s.new", name);
	AUTO_CLOSE int fd =
		draft ? openat(folder_fd, draft,
			       O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600) :
			-1;
	int err;

	if (fd < 0)
		return last_error();

	memcpy(file->magic, MAGIC, sizeof(file->magic));
	file->version = VERSION;
	file->checksum = history_file_checksum(file, history_file_size(file->history.count));

	/* There is no fsync, because after a crash of the host the file is out of date anyway. */
	err = file_write_all(fd, file, history_file_size(file->history.count));
	if (!err && renameat(folder_fd, draft, folder_fd, name))
		err = last_error();
	if (err)
		unlinkat(folder_fd, draft, 0);
	return err;
}

int history_file_read(int folder_fd, const char *name, const char *boot_id, struct history *history)
{
	AUTO_CLOSE int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE struct history_file *file = fd < 0 ? NULL : calloc(1, sizeof(*file));
	ssize_t size = file ? read(fd, file, sizeof(*file)) : -1;

	if (size < 0)
		return last_error();
	if (memcmp(file->magic, MAGIC, sizeof(file->magic)) != 0)
		return -EBADMSG;
	if (file->version > VERSION)
		return -EPROTONOSUPPORT;
	if ((size_t)size < offsetof(struct history_file, history) ||
	    file->checksum != history_file_checksum(file, (size_t)size))
		return -EBADMSG;

	/* Version 1 is the same, without the usual sizes at its start. */
	if (file->version == 1) {
		memmove(&file->history.began_ns, &file->history,
			sizeof(file->history) - sizeof(file->history.usual));
		memset(&file->history.usual, 0, sizeof(file->history.usual));
		size += (ssize_t)sizeof(file->history.usual);
	}
	if (file->history.count > HISTORY_MAX_ENTRIES ||
	    (size_t)size != history_file_size(file->history.count))
		return -EBADMSG;
	if (strncmp(file->boot_id, boot_id, BOOT_ID_BYTES) != 0)
		return -ESTALE;

	*history = file->history;
	return 0;
}
