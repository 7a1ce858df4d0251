#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/text.h"

int file_read(int dir_fd, const char *name, char *text, size_t size)
{
	AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	size_t length = 0;
	ssize_t count = 1;

	text[0] = '\0';
	if (fd < 0)
		return last_error();

	while (count && length < size - 1) {
		count = TEMP_FAILURE_RETRY(read(fd, text + length, size - 1 - length));
		if (count < 0)
			return last_error();
		length += (size_t)count;
		text[length] = '\0';
	}
	return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size) {
		ssize_t count = TEMP_FAILURE_RETRY(write(fd, next, size));

		/* Another process that shares our stdout may have made it non-blocking. */
		if (count < 0 && errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
			continue;
		}
		if (count < 0)
			return last_error();
		next += count;
		size -= (size_t)count;
	}
	return 0;
}

static int file_open_and_unlink(const char *folder)
{
	AUTO_FREE char *path = text_format("%s/.highwater-XXXXXX", folder);
	int fd = path ? mkostemp(path, O_CLOEXEC | O_APPEND) : -1;

	if (fd < 0)
		return last_error();

	unlink(path);
	return fd;
}

int file_open_nameless(const char *folder)
{
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC | O_APPEND, 0600);

	/*
	 * NFS lacks O_TMPFILE. There the file briefly has a name, and a crash can leave it behind.
	 */
	return fd >= 0 ? fd : file_open_and_unlink(folder);
}

char *file_folder(const char *path)
{
	AUTO_FREE char *copy = strdup(path);

	return copy ? strdup(dirname(copy)) : NULL;
}

static int file_make_one_folder(const char *path)
{
	struct stat status;

	if (!mkdir(path, 0777))
		return 0;
	if (errno != EEXIST || stat(path, &status))
		return last_error();

	return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

int file_make_folder(const char *path)
{
	AUTO_FREE char *copy = NULL;
	int err = file_make_one_folder(path);

	if (err != -ENOENT || !*path)
		return err;

	copy = strdup(path);
	if (!copy)
		return -ENOMEM;

	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		err = file_make_one_folder(copy);
		if (err)
			return err;
		*slash = '/';
	}
	return file_make_one_folder(path);
}

int file_check_writable(const char *path)
{
	AUTO_FREE char *folder = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!stat(path, &status)) {
		if (S_ISDIR(status.st_mode))
			return -EISDIR;
		return access(path, W_OK) ? last_error() : 0;
	}
	if (errno != ENOENT || !*path)
		return last_error();

	/* access() tells root that even /proc is writable, so create a file to find out. */
	folder = file_folder(path);
	fd = folder ? file_open_nameless(folder) : -ENOMEM;
	return MIN(fd, 0);
}

static int file_remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			     UNUSED struct FTW *position)
{
	return remove(path);
}

int file_remove_tree(const char *path)
{
	if (nftw(path, file_remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) && errno != ENOENT)
		return last_error();

	return 0;
}

int file_open_folder_fd(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? last_error() : fd;
}

DIR *file_open_folder(int dir_fd, const char *name)
{
	AUTO_CLOSE int fd = file_open_folder_fd(dir_fd, name);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		fd_take(&fd);
	return dir;
}

FILE *file_open_stream(int dir_fd, const char *name)
{
	AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (stream)
		fd_take(&fd);
	return stream;
}

void file_keep_only(int *fds, int end)
{
	for (int fd = STDERR_FILENO + 1; fd < end; fd++)
		fds[fd] = fcntl(fds[fd], F_DUPFD, end);
	for (int fd = STDERR_FILENO + 1; fd < end; fd++)
		dup3(fds[fd], fd, O_CLOEXEC);
	closefrom(end);
}

void file_raise_limit(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

uint64_t statx_birth_ns(const struct statx *status)
{
	if (!(status->stx_mask & STATX_BTIME))
		return 0;

	return (uint64_t)MAX(status->stx_btime.tv_sec, 0) * SECOND_NS + status->stx_btime.tv_nsec;
}

uint64_t file_birth_ns(int dir_fd, const char *path)
{
	struct statx status;

	return statx(dir_fd, path, 0, STATX_BTIME, &status) ? 0 : statx_birth_ns(&status);
}
