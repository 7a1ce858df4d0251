#include "engine/host_memory.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "host/psi.h"

int host_memory_open(int proc_fd, struct memory **memory, struct memory_reading *host)
{
	int err;

	memory_close(TAKE(*memory));
	err = memory_open(proc_fd, memory) ?: memory_read(*memory, host);
	if (err == -ENODATA)
		return log_fail(err, "/proc/meminfo gives no MemTotal or no MemAvailable");

	return err ? log_errno(err, "cannot tell how much memory is available") : 0;
}

int host_memory_read_once(struct memory_reading *host)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct memory *memory = NULL;
	int err = host_memory_open(proc_fd, &memory, host);

	memory_close(memory);
	host->cgroup = NULL;
	return err;
}

char *host_memory_find_pressure(const struct memory *memory, bool warn)
{
	char *path = psi_find_source(memory, PSI_HOST_PATH);

	if (!path && warn)
		log_line(LOG_LEVEL_INFO,
			 "this host reports no memory pressure (PSI), so --pressure has no effect");
	return path;
}
