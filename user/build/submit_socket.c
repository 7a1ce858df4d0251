#include "build/submit_socket.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/un.h>

static socklen_t submit_socket_address(const char *name, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%s", name);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   strlen(address->sun_path + 1));
}

int submit_socket_listen(char name[SUBMIT_SOCKET_NAME_BYTES])
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	uint64_t random;
	socklen_t size;

	if (fd < 0 || getrandom(&random, sizeof(random), 0) < 0)
		return last_error();

	snprintf(name, SUBMIT_SOCKET_NAME_BYTES, SUBMIT_SOCKET_PREFIX "%d.%016" PRIx64, getpid(),
		 random);
	size = submit_socket_address(name, &address);
	return bind(fd, &address, size) || listen(fd, SOMAXCONN) ? last_error() : fd_take(&fd);
}

int submit_socket_connect(const char *name)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t size = submit_socket_address(name, &address);

	return fd < 0 || TEMP_FAILURE_RETRY(connect(fd, &address, size)) ? last_error() :
									   fd_take(&fd);
}

int submit_socket_peer(int fd, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size) ? last_error() : 0;
}

uid_t submit_socket_own_uid(void)
{
	return (uid_t)syscall(SYS_geteuid);
}

int submit_socket_send(int fd, struct submit_message message)
{
	message.version = SUBMIT_PROTOCOL_VERSION;
	return packet_send(fd, &message, sizeof(message), message.fds,
			   message.kind == SUBMIT_TURN ? 1U + (message.fds[1] >= 0) : 0);
}

int submit_socket_receive(int fd, struct submit_message *message)
{
	int fds[PACKET_FDS];
	int err = packet_receive(fd, message, sizeof(*message), fds);

	memcpy(message->fds, fds, sizeof(fds));
	message->text[sizeof(message->text) - 1] = '\0';
	return err ?: message->version == SUBMIT_PROTOCOL_VERSION ? 0 : -EPROTO;
}
