#include "runner/process/launch.h"

#include <sys/mman.h>
#include <sys/uio.h>

struct header {
	struct launch_options options;
	size_t argv_size, paths_size;
};

int launch_pack(const struct launch *launch)
{
	AUTO_CLOSE int fd = memfd_create("launch", MFD_CLOEXEC);
	struct header header = { .options = launch->options,
				 .argv_size = launch->argv.size,
				 .paths_size = launch->paths.size };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { launch->argv.argz, header.argv_size },
				       { launch->paths.argz, header.paths_size } };

	if (fd < 0 || writev(fd, parts, ARRAY_SIZE(parts)) < 0)
		return last_error();

	return fd_take(&fd);
}

int launch_unpack(int fd, struct launch *launch)
{
	struct header header;
	struct iovec parts[2];

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return -EBADMSG;

	*launch = (struct launch){ .options = header.options,
				   .argv = { malloc(header.argv_size), header.argv_size },
				   .paths = { malloc(header.paths_size + 1), header.paths_size } };
	if (!launch->argv.argz || !launch->paths.argz)
		return -ENOMEM;

	parts[0] = (struct iovec){ launch->argv.argz, header.argv_size };
	parts[1] = (struct iovec){ launch->paths.argz, header.paths_size };
	if (preadv(fd, parts, ARRAY_SIZE(parts), sizeof(header)) !=
	    (ssize_t)(header.argv_size + header.paths_size))
		return -EBADMSG;

	return 0;
}

void launch_free(struct launch *launch)
{
	free(launch->argv.argz);
	free(launch->paths.argz);
	*launch = (struct launch){ 0 };
}
