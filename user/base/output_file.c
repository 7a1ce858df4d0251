#include "base/output_file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/log.h"

/* A FIFO's reader is often started beside highwater, and so may come a little later. */
#define READER_TRIES 300
#define READER_WAIT_US 10000

static bool output_file_is_fifo(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISFIFO(status.st_mode);
}

int output_file_open(const char *path, int flags)
{
	for (int try = 0; try < READER_TRIES; try++) {
		int fd = open(path, flags | O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
		int err = fd < 0 ? last_error() : 0;

		if (!err) {
			fcntl(fd, F_SETFL, flags);
			return fd;
		}
		/* EWOULDBLOCK means that another process is giving up its lease on the file. */
		if (err != -EWOULDBLOCK && (err != -ENXIO || !output_file_is_fifo(path)))
			return err;

		usleep(READER_WAIT_US);
	}
	return output_file_is_fifo(path) ? -EPIPE : -EWOULDBLOCK;
}

int output_file_log_error(int err, const char *flag, const char *path)
{
	return log_fail(err, "%s: cannot write %s: %s", flag, path,
			err == -EPIPE ? "nobody reads that pipe" : strerror(-err));
}
