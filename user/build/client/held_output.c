#include "build/client/held_output.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"

#define CHUNK_BYTES (16 * KIB)

void held_output_init(struct held_output *output)
{
	*output = (struct held_output){
		.streams = { { .read_fd = -1, .write_fd = -1, .spool_fd = -1 },
			     { .read_fd = -1, .write_fd = -1, .spool_fd = -1 } }
	};
}

/* The real terminal translates newlines when the output is delivered, so this one must not. */
static int held_stream_open_terminal(int target_fd, int fds[2])
{
	struct winsize size = { 0 };
	struct termios modes;

	if (tcgetattr(target_fd, &modes))
		return -1;

	modes.c_oflag &= ~(tcflag_t)OPOST;
	ioctl(target_fd, TIOCGWINSZ, &size);
	return openpty(&fds[0], &fds[1], NULL, &modes, &size);
}

static int held_stream_open(struct held_stream *stream, int target_fd)
{
	int fds[2];

	if (held_stream_open_terminal(target_fd, fds) && pipe(fds))
		return last_error();

	stream->read_fd = fds[0];
	stream->write_fd = fds[1];
	fcntl(fds[0], F_SETFD, FD_CLOEXEC);
	fcntl(fds[1], F_SETFD, FD_CLOEXEC);
	return fcntl(fds[0], F_SETFL, O_NONBLOCK) ? last_error() : 0;
}

int held_output_open(struct held_output *output)
{
	struct stat out, err;

	if (fstat(STDOUT_FILENO, &out) || fstat(STDERR_FILENO, &err))
		return last_error();

	output->is_merged = out.st_dev == err.st_dev && out.st_ino == err.st_ino;
	return held_stream_open(&output->streams[0], STDOUT_FILENO) ?:
		       output->is_merged			    ? 0 :
					   held_stream_open(&output->streams[1], STDERR_FILENO);
}

void held_output_redirect(const struct held_output *output)
{
	if (output->streams[0].write_fd < 0)
		return;

	dup2(output->streams[0].write_fd, STDOUT_FILENO);
	dup2(output->streams[!output->is_merged].write_fd, STDERR_FILENO);
}

void held_output_close_write_ends(struct held_output *output)
{
	for (size_t i = 0; i < HELD_STREAMS; i++)
		fd_close(&output->streams[i].write_fd);
}

void held_output_prepare_poll(const struct held_output *output, struct pollfd *fds)
{
	for (size_t i = 0; i < HELD_STREAMS; i++)
		fds[i] = (struct pollfd){ .fd = output->streams[i].read_fd, .events = POLLIN };
}

static const char *held_output_folder(void)
{
	return getenv("TMPDIR") ?: P_tmpdir;
}

/* A step may need no temporary folder itself, so it must not fail for want of one. */
static int held_stream_open_spool(void)
{
	int fd = file_open_nameless(held_output_folder());

	fd = fd < 0 ? memfd_create("output", MFD_CLOEXEC) : fd;
	return fd < 0 ? last_error() : fd;
}

/* Returns whether there was anything to take. */
static bool held_stream_collect(struct held_stream *stream, int *err)
{
	char chunk[CHUNK_BYTES];
	ssize_t size = stream->read_fd < 0 ? 0 : read(stream->read_fd, chunk, sizeof(chunk));

	/* A terminal gives EIO in place of the end of the file. */
	if (size <= 0) {
		if (!size || errno != EAGAIN)
			fd_close(&stream->read_fd);
		return false;
	}

	stream->bytes += (uint64_t)size;
	if (stream->spool_fd < 0)
		stream->spool_fd = held_stream_open_spool();
	*err = *err				?:
		       MIN(stream->spool_fd, 0) ?:
		       file_write_all(stream->spool_fd, chunk, (size_t)size);
	return true;
}

void held_output_collect(struct held_output *output)
{
	for (size_t i = 0; i < HELD_STREAMS; i++)
		held_stream_collect(&output->streams[i], &output->err);
}

uint64_t held_output_bytes(const struct held_output *output)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < HELD_STREAMS; i++) {
		int unread_bytes = 0;

		ioctl(output->streams[i].read_fd, FIONREAD, &unread_bytes);
		bytes += output->streams[i].bytes + (uint64_t)unread_bytes;
	}
	return bytes;
}

/* The caller's descriptor may be non-blocking, as a terminal is after some programs. */
static int held_stream_deliver(const struct held_stream *stream, int target_fd)
{
	char chunk[CHUNK_BYTES];
	off_t offset = 0;
	ssize_t size;

	while ((size = pread(stream->spool_fd, chunk, sizeof(chunk), offset)) > 0) {
		ssize_t written = write(target_fd, chunk, (size_t)size);

		if (written >= 0)
			offset += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = target_fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return last_error();
	}
	return size ? last_error() : 0;
}

int held_output_drain(struct held_output *output)
{
	for (size_t i = 0; i < HELD_STREAMS; i++) {
		while (held_stream_collect(&output->streams[i], &output->err))
			;
	}
	return output->streams[!output->is_merged].spool_fd;
}

int held_output_deliver(struct held_output *output)
{
	int err = 0;

	held_output_drain(output);
	if (output->err)
		return log_errno(output->err, "cannot keep a step's output in %s",
				 held_output_folder());

	for (int i = 0; !err && i < HELD_STREAMS; i++) {
		if (output->streams[i].spool_fd >= 0)
			err = held_stream_deliver(&output->streams[i], STDOUT_FILENO + i);
	}
	return err ? log_errno(err, "cannot write a step's output") : 0;
}

void held_output_close(struct held_output *output)
{
	held_output_close_write_ends(output);
	for (size_t i = 0; i < HELD_STREAMS; i++) {
		fd_close(&output->streams[i].read_fd);
		fd_close(&output->streams[i].spool_fd);
	}
}
