#include "engine/process/channel.h"

#include <sys/socket.h>

#include "base/packet.h"

int channel_open(int fds[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) ? last_error() : 0;
}

int channel_send(int fd, const struct message *message)
{
	return packet_send(fd, message, sizeof(*message),
			   (int[]){ message->fd, message->second_fd },
			   message->has_fd ? 1U + message->has_second_fd : 0);
}

int channel_send_without_fds(int fd, const struct message *message)
{
	return packet_send(fd, message, sizeof(*message), NULL, 0);
}

int channel_receive(int fd, struct message *message)
{
	int fds[PACKET_FDS];
	int err = packet_receive(fd, message, sizeof(*message), fds);

	message->fd = fds[0];
	message->second_fd = fds[1];
	message->error[sizeof(message->error) - 1] = '\0';
	message->effects.deed[sizeof(message->effects.deed) - 1] = '\0';
	return err;
}
