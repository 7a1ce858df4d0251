#include "host/descriptor.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

static int descriptor_borrow(const struct descriptor *descriptor)
{
	AUTO_CLOSE int pidfd = pidfd_open(descriptor->pid, 0);
	int fd = pidfd < 0 ? -1 : pidfd_getfd(pidfd, descriptor->number, 0);

	return fd < 0 ? last_error() : fd;
}

int descriptor_stat(const struct descriptor *descriptor, struct statx *file)
{
	AUTO_CLOSE int fd = -1;
	char name[48];

	snprintf(name, sizeof(name), "%d/fd/%d", descriptor->thread, descriptor->number);
	if (!statx(descriptor->proc_fd, name, AT_STATX_DONT_SYNC, STATX_TYPE, file))
		return 0;

	fd = descriptor_borrow(descriptor);
	if (fd < 0)
		return fd;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, file) ? last_error() :
										     0;
}

int descriptor_socket_option(const struct descriptor *descriptor, int option)
{
	AUTO_CLOSE int fd = descriptor_borrow(descriptor);
	socklen_t size = sizeof(int);
	int value;

	if (fd < 0)
		return fd;

	return getsockopt(fd, SOL_SOCKET, option, &value, &size) ? last_error() : value;
}
