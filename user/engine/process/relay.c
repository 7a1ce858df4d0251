#include "engine/process/relay.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "engine/process/spool.h"

#define BLOCK_BYTES (64 * KIB) /* the default size of a pipe */

void relay_init(struct relay *relay)
{
	relay->spool = NULL;
	for (int i = 0; i < RELAY_STREAMS; i++)
		relay->streams[i] =
			(struct relay_stream){ .file_fd = -1, .pipe_fd = -1, .attempt_fd = -1 };
}

int relay_add(struct relay *relay, int standard_fd, int file_fd)
{
	struct relay_stream *stream = &relay->streams[standard_fd];
	bool is_input = standard_fd == STDIN_FILENO;
	int ends[2];

	stream->file_fd = file_fd;
	if (pipe2(ends, O_CLOEXEC))
		return last_error();

	stream->pipe_fd = ends[is_input];
	stream->attempt_fd = ends[!is_input];
	fcntl(stream->pipe_fd, F_SETFL, O_NONBLOCK);
	return 0;
}

/* The ends for output stay open, or the reaper would be woken as the attempt closes each. */
void relay_hand_over(struct relay *relay)
{
	fd_close(&relay->streams[STDIN_FILENO].attempt_fd);
}

/* Recovery finds a spool by the file for stdout, so that is there even if a draft has stdout. */
int relay_create_spool(struct relay *relay)
{
	static const char *const suffixes[] = {
		[STDOUT_FILENO] = SPOOL_OUT, [STDERR_FILENO] = SPOOL_ERR
	};
	const char *stem = TAKE(relay->spool);

	for (int i = STDOUT_FILENO; stem && i < RELAY_STREAMS; i++) {
		AUTO_CLOSE int fd = spool_create(stem, suffixes[i]);

		if (fd < 0)
			return fd;
		if (relay->streams[i].file_fd < 0)
			relay->streams[i].file_fd = fd_take(&fd);
	}
	return 0;
}

static void relay_store(struct relay *relay, struct relay_stream *stream, const char *data,
			size_t size)
{
	stream->err = stream->err			?:
			      relay_create_spool(relay) ?:
							  file_write_all(stream->file_fd, data, size);
	stream->offset += (off_t)size;
}

void relay_print(struct relay *relay, int standard_fd, const char *text)
{
	if (*text)
		relay_store(relay, &relay->streams[standard_fd], text, strlen(text));
}

/* Returns the number of bytes copied. */
static size_t relay_copy_output(struct relay *relay, struct relay_stream *stream)
{
	char block[BLOCK_BYTES];
	ssize_t count = read(stream->pipe_fd, block, sizeof(block));

	if (count > 0)
		relay_store(relay, stream, block, (size_t)count);
	else if (!count || errno != EAGAIN)
		fd_close(&stream->pipe_fd);
	return (size_t)MAX(count, 0);
}

/* An attempt need not read all its input, so a closed pipe is no error. */
static void relay_copy_input(struct relay_stream *stream)
{
	char block[BLOCK_BYTES];
	ssize_t count = pread(stream->file_fd, block, sizeof(block), stream->offset);
	ssize_t written = count > 0 ? write(stream->pipe_fd, block, (size_t)count) : 0;

	if (count < 0)
		stream->err = last_error();
	if (written > 0)
		stream->offset += written;
	else if (!written || errno != EAGAIN)
		fd_close(&stream->pipe_fd);
}

void relay_prepare_poll(const struct relay *relay, struct pollfd *fds)
{
	for (int i = 0; i < RELAY_STREAMS; i++)
		fds[i] = (struct pollfd){ .fd = relay->streams[i].pipe_fd,
					  .events = i == STDIN_FILENO ? POLLOUT : POLLIN };
}

void relay_copy(struct relay *relay, const struct pollfd *fds)
{
	if (fds[STDIN_FILENO].revents)
		relay_copy_input(&relay->streams[STDIN_FILENO]);
	for (int i = STDOUT_FILENO; i < RELAY_STREAMS; i++) {
		if (fds[i].revents)
			relay_copy_output(relay, &relay->streams[i]);
	}
}

static int relay_unread_bytes(const struct relay_stream *stream)
{
	int bytes = 0;

	if (stream->pipe_fd >= 0)
		ioctl(stream->pipe_fd, FIONREAD, &bytes);
	return bytes;
}

uint64_t relay_output_bytes(const struct relay *relay)
{
	uint64_t bytes = 0;

	for (int i = STDOUT_FILENO; i < RELAY_STREAMS; i++)
		bytes += (uint64_t)(relay->streams[i].offset +
				    relay_unread_bytes(&relay->streams[i]));
	return bytes;
}

/* A process outside the attempt may hold a pipe open, so this does not wait for its end. */
void relay_drain(struct relay *relay)
{
	for (int i = STDOUT_FILENO; i < RELAY_STREAMS; i++) {
		struct relay_stream *stream = &relay->streams[i];
		int left_bytes = relay_unread_bytes(stream);

		while (left_bytes > 0)
			left_bytes -= (int)relay_copy_output(relay, stream) ?: left_bytes;
	}
}

void relay_close(struct relay *relay)
{
	for (int i = 0; i < RELAY_STREAMS; i++) {
		fd_close(&relay->streams[i].file_fd);
		fd_close(&relay->streams[i].pipe_fd);
		fd_close(&relay->streams[i].attempt_fd);
	}
	relay_init(relay);
}
