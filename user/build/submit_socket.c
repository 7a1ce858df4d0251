#include "build/submit_socket.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/random.h>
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

int submit_socket_send(int fd, struct submit_message message)
{
	message.version = SUBMIT_PROTOCOL_VERSION;
	return TEMP_FAILURE_RETRY(send(fd, &message, sizeof(message), MSG_NOSIGNAL)) < 0 ?
		       last_error() :
		       0;
}

int submit_socket_receive(int fd, struct submit_message *message)
{
	ssize_t size = TEMP_FAILURE_RETRY(recv(fd, message, sizeof(*message), MSG_TRUNC));

	/* If the other end has closed with a message unread, its own last one comes after this
	 * error. */
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, message, sizeof(*message), MSG_TRUNC);
	if (size <= 0)
		return size ? last_error() : -EPIPE;
	if (size != sizeof(*message) || message->version != SUBMIT_PROTOCOL_VERSION)
		return -EPROTO;

	message->text[sizeof(message->text) - 1] = '\0';
	message->effects.deed[sizeof(message->effects.deed) - 1] = '\0';
	return 0;
}
