#include "base/packet.h"

#include <string.h>
#include <sys/socket.h>

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(PACKET_FDS * sizeof(int))];
};

int packet_send(int fd, const void *body, size_t size, const int *fds, size_t fd_count)
{
	union rights rights = { .space = { 0 } };
	struct iovec part = { .iov_base = (void *)body, .iov_len = size };
	struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd_count) {
		rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds, fd_count * sizeof(int));
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(fd, &packet, MSG_NOSIGNAL)) < 0 ? last_error() : 0;
}

int packet_receive(int fd, void *body, size_t size, int fds[PACKET_FDS])
{
	union rights rights = { .space = { 0 } };
	struct iovec part = { .iov_base = body, .iov_len = size };
	struct msghdr packet = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights) };
	ssize_t received;

	/* If the other end has closed with a message unread, its own last follows ECONNRESET. */
	do
		received = recvmsg(fd, &packet, MSG_CMSG_CLOEXEC | MSG_TRUNC);
	while (received < 0 && (errno == EINTR || errno == ECONNRESET));

	fds[0] = fds[1] = -1;
	if (received <= 0)
		return received ? last_error() : -EPIPE;

	if (packet.msg_controllen)
		memcpy(fds, CMSG_DATA(&rights.header),
		       MIN(rights.header.cmsg_len - CMSG_LEN(0), PACKET_FDS * sizeof(int)));
	if (received == (ssize_t)size)
		return packet.msg_flags & MSG_CTRUNC ? -EMFILE : 0;

	fd_close(&fds[0]);
	fd_close(&fds[1]);
	return -EPROTO;
}
