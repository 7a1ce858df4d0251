#include "host/mapping.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/file.h"

bool mapping_parse(char *line, struct mapping *mapping)
{
	unsigned int major, minor;
	char modes[5] = "";
	int length = 0;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mapping->start, &mapping->end, modes, &mapping->offset, &major, &minor,
		   &mapping->inode, &length) != 7)
		return false;

	*strchrnul(line + length, '\n') = '\0';
	mapping->device = makedev(major, minor);
	mapping->is_writable = modes[1] == 'w';
	mapping->is_executable = modes[2] == 'x';
	mapping->is_shared = modes[3] == 's';
	mapping->path = line + length;
	return true;
}

FILE *mapping_open(int proc_fd, pid_t thread, const char *file)
{
	char name[32];

	snprintf(name, sizeof(name), "%d/%s", thread, file);
	return file_open_stream(proc_fd, name);
}
