#include "engine/process/channel.h"

#include <string.h>
#include <sys/socket.h>

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(2 * sizeof(int))];
};

int channel_open(int fds[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) ? last_error() : 0;
}

int channel_send(int fd, const struct message *message)
{
	union rights rights = { .space = { 0 } };
	struct iovec body = { .iov_base = (void *)message, .iov_len = sizeof(*message) };
	struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };

	if (message->has_fd) {
		const int fds[] = { message->fd, message->second_fd };
		size_t size = (1 + message->has_second_fd) * sizeof(int);

		rights.header.cmsg_len = CMSG_LEN(size);
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds, size);
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(fd, &packet, MSG_NOSIGNAL)) < 0 ? last_error() : 0;
}

int channel_send_without_fds(int fd, const struct message *message)
{
	return TEMP_FAILURE_RETRY(send(fd, message, sizeof(*message), MSG_NOSIGNAL)) < 0 ?
		       last_error() :
		       0;
}

int channel_receive(int fd, struct message *message)
{
	union rights rights = { .space = { 0 } };
	struct iovec body = { .iov_base = message, .iov_len = sizeof(*message) };
	struct msghdr packet = { .msg_iov = &body,
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &packet, MSG_CMSG_CLOEXEC));
	int fds[] = { -1, -1 };

	if (size != sizeof(*message))
		return size < 0 ? last_error() : -EPIPE;

	if (packet.msg_controllen)
		memcpy(fds, CMSG_DATA(&rights.header),
		       MIN(rights.header.cmsg_len - CMSG_LEN(0), sizeof(fds)));
	message->fd = fds[0];
	message->second_fd = fds[1];

	return packet.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}
