#include "runner/keeper/launch.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

struct header {
	struct launch_options options;
	size_t argv_size, draft_size;
};

int launch_pack(const struct launch *launch)
{
	AUTO_CLOSE int fd = memfd_create("launch", MFD_CLOEXEC);
	struct header header = { .options = launch->options,
				 .argv_size = launch->argv.size,
				 .draft_size = launch->draft ? strlen(launch->draft) + 1 : 0 };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { launch->argv.argz, header.argv_size },
				       { launch->draft, header.draft_size } };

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
				   .draft = header.draft_size ? malloc(header.draft_size) : NULL };
	if (!launch->argv.argz || (header.draft_size && !launch->draft))
		return -ENOMEM;

	parts[0] = (struct iovec){ launch->argv.argz, header.argv_size };
	parts[1] = (struct iovec){ launch->draft, header.draft_size };
	if (preadv(fd, parts, ARRAY_SIZE(parts), sizeof(header)) !=
	    (ssize_t)(header.argv_size + header.draft_size))
		return -EBADMSG;

	return 0;
}

void launch_free(struct launch *launch)
{
	free(launch->argv.argz);
	free(launch->draft);
	*launch = (struct launch){ 0 };
}
