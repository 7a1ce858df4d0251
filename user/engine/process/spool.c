#include "engine/process/spool.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/text.h"

#define CREATE_TRIES 10

int spool_open(const char *stem, const char *suffix, int flags)
{
	AUTO_FREE char *path = text_format("%s%s", stem, suffix);
	int fd = path ? open(path, flags | O_CLOEXEC, 0600) : -1;

	return fd < 0 ? last_error() : fd;
}

int spool_reopen(const char *stem, const char *suffix, int held_fd)
{
	int fd = spool_open(stem, suffix, O_RDONLY);

	if (fd != -ENOENT || held_fd < 0)
		return fd;

	fd = fcntl(held_fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? last_error() : fd;
}

int spool_create(const char *stem, const char *suffix)
{
	const int flags = O_RDWR | O_CREAT | O_TRUNC;
	int fd = spool_open(stem, suffix, flags);

	/* Another job may be deleting the folder again at this moment. */
	for (int tries = 0; fd == -ENOENT && tries < CREATE_TRIES; tries++) {
		AUTO_FREE char *folder = file_folder(stem);

		fd = !folder		      ? -ENOMEM :
		     file_make_folder(folder) ?:
						spool_open(stem, suffix, flags);
	}
	return fd;
}

void spool_remove(const char *stem, const char *suffix)
{
	AUTO_FREE char *path = text_format("%s%s", stem, suffix);

	if (path)
		unlink(path);
}

int spool_note_draft(const char *stem, const char *draft)
{
	AUTO_FREE char *path = text_format("%s" SPOOL_DRAFT, stem);

	return !path || symlink(draft, path) ? last_error() : 0;
}

char *spool_read_draft(const char *stem)
{
	AUTO_FREE char *path = text_format("%s" SPOOL_DRAFT, stem);
	char draft[PATH_MAX];
	ssize_t length = path ? readlink(path, draft, sizeof(draft)) : -1;

	return length < 0 ? NULL : strndup(draft, (size_t)length);
}

void spool_discard(const char *stem)
{
	AUTO_FREE char *draft = spool_read_draft(stem);
	AUTO_FREE char *temporary = text_format("%s" SPOOL_TEMPORARY, stem);

	/* Check the name, so that a changed link cannot make us remove anything but a draft. */
	if (draft && text_starts_with(basename(draft), SPOOL_DRAFT_PREFIX))
		file_remove_tree(draft);
	if (draft) {
		spool_remove(stem, SPOOL_INODE);
		spool_remove(stem, SPOOL_DRAFT);
	}
	if (temporary)
		file_remove_tree(temporary);
	spool_remove(stem, SPOOL_ERR);
	spool_remove(stem, SPOOL_OUT);
}
