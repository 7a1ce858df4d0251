#include "runner/process/channel.h"

#include <string.h>
#include <sys/socket.h>

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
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
		rights.header.cmsg_len = CMSG_LEN(sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), &message->fd, sizeof(int));
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(fd, &packet, MSG_NOSIGNAL)) < 0 ? last_error() : 0;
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

	if (size != sizeof(*message))
		return size < 0 ? last_error() : -EPIPE;

	message->fd = -1;
	if (packet.msg_controllen)
		memcpy(&message->fd, CMSG_DATA(&rights.header), sizeof(int));

	return packet.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}
