#include "runner/keeper/channel.h"

#include <string.h>
#include <sys/socket.h>

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

int channel_open(int fds[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) ? last_error() : 0;
}

int channel_send(int fd, const struct message *message)
{
	size_t fds_size = message->fd_count * sizeof(int);
	union rights rights = { .space = { 0 } };
	struct iovec body = { .iov_base = (void *)message, .iov_len = sizeof(*message) };
	struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };

	if (fds_size) {
		rights.header.cmsg_len = CMSG_LEN(fds_size);
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), message->fds, fds_size);
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(fds_size);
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

	memset(message->fds, -1, sizeof(message->fds));
	if (packet.msg_controllen)
		memcpy(message->fds, CMSG_DATA(&rights.header),
		       rights.header.cmsg_len - CMSG_LEN(0));

	return packet.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}
