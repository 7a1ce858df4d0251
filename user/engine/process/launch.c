#include "engine/process/launch.h"

#include <sys/mman.h>
#include <sys/uio.h>

#define LISTS (2 + LAUNCH_TEXTS)

struct header {
	struct launch_options options;
	size_t sizes[LISTS];
};

static struct strings *launch_list(const struct launch *launch, size_t index)
{
	const struct strings *list = index == 0 ? &launch->argv :
				     index == 1 ? &launch->environment :
						  &launch->texts[index - 2];

	return (struct strings *)list;
}

int launch_pack(const struct launch *launch)
{
	AUTO_CLOSE int fd = memfd_create("launch", MFD_CLOEXEC);
	struct header header = { .options = launch->options };
	struct iovec parts[1 + LISTS] = { { &header, sizeof(header) } };

	for (size_t i = 0; i < LISTS; i++) {
		header.sizes[i] = launch_list(launch, i)->size;
		parts[1 + i] = (struct iovec){ launch_list(launch, i)->argz, header.sizes[i] };
	}
	if (fd < 0 || writev(fd, parts, ARRAY_SIZE(parts)) < 0)
		return last_error();

	return fd_take(&fd);
}

int launch_unpack(int fd, struct launch *launch)
{
	struct iovec parts[LISTS];
	struct header header;
	size_t size = 0;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return -EBADMSG;

	*launch = (struct launch){ .options = header.options };
	for (size_t i = 0; i < LISTS; i++) {
		char *argz = header.sizes[i] ? malloc(header.sizes[i]) : NULL;

		if (header.sizes[i] && !argz)
			return -ENOMEM;

		*launch_list(launch, i) = (struct strings){ argz, header.sizes[i] };
		parts[i] = (struct iovec){ argz, header.sizes[i] };
		size += header.sizes[i];
	}
	return preadv(fd, parts, LISTS, sizeof(header)) == (ssize_t)size ? 0 : -EBADMSG;
}

void launch_free(struct launch *launch)
{
	for (size_t i = 0; i < LISTS; i++)
		strings_free(launch_list(launch, i));
	*launch = (struct launch){ 0 };
}
