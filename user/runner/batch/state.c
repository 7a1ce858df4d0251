#include "runner/batch/state.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* The keeper of a runner that was just killed needs up to a second to end the jobs. */
#define LOCK_TRIES 100
#define LOCK_PAUSE_US 20000

int state_create(const char *folder)
{
	AUTO_CLOSE int fd = file_make_folder(folder) ?: file_open_nameless(folder);

	return fd < 0 ? log_errno(fd, "--state: cannot write in the folder %s", folder) : 0;
}

int state_lock(const char *folder, uint64_t identity)
{
	/* One byte of one file for each identity, so no lock files pile up. NFS supports this. */
	struct flock lock = { .l_type = F_WRLCK, .l_start = (off_t)(identity >> 2), .l_len = 1 };
	AUTO_FREE char *path = text_format("%s/lock", folder);
	AUTO_CLOSE int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666) : -1;

	if (fd < 0)
		return log_errno(last_error(), "--state: cannot write %s", path);

	for (int try = 0; try < LOCK_TRIES; try++) {
		if (!fcntl(fd, F_OFD_SETLK, &lock))
			return fd_take(&fd);
		if (errno != EAGAIN && errno != EACCES)
			return log_errno(last_error(), "--state: cannot lock %s", path);
		usleep(LOCK_PAUSE_US);
	}
	return log_fail(
		-EBUSY,
		"this command is already running with the state in %s: wait for it, or choose another --state",
		folder);
}
