#include "host/psi.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

static int psi_read_key(int dir_fd, const char *name, const char *key, uint64_t *pressure)
{
	char text[512];
	const char *found;
	double percent;
	char *end;
	int err = file_read(dir_fd, name, text, sizeof(text));

	*pressure = 0;
	found = strstr(text, key);
	if (err || !found)
		return err ?: -EBADMSG;

	/* Require whitespace after the number, or the file may be half written. */
	percent = strtod(found + strlen(key), &end);
	if (end == found + strlen(key) || !*end || !strchr(" \t\r\n", *end) ||
	    !(percent >= 0 && percent <= 100))
		return -EBADMSG;

	/* Rounded without libm, which a build's client does not load. */
	*pressure = ((uint64_t)(percent * 1000) + 5) / 10;
	return 0;
}

int psi_read(int dir_fd, const char *name, uint64_t *pressure)
{
	return psi_read_key(dir_fd, name, "some avg10=", pressure);
}

int psi_read_full(int dir_fd, const char *name, uint64_t *pressure)
{
	return psi_read_key(dir_fd, name, "full avg10=", pressure);
}

int psi_open_trigger(const char *path)
{
	/* Without CAP_SYS_RESOURCE, the window must be a multiple of 2 s. */
	static const char trigger[] = "full 200000 2000000";
	AUTO_CLOSE int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	int err = fd < 0 ? last_error() : file_write_all(fd, trigger, sizeof(trigger));

	return err ?: fd_take(&fd);
}

/* Returns `path` if it can be read, and otherwise frees it. With psi=0, reads fail. */
static char *psi_try(char *path)
{
	uint64_t pressure;

	if (path && !psi_read(AT_FDCWD, path, &pressure))
		return path;

	free(path);
	return NULL;
}

static char *psi_try_cgroup(const char *folder)
{
	return folder ? psi_try(text_format("%s/memory.pressure", folder)) : NULL;
}

char *psi_find_source(const struct memory *memory, const char *host_path)
{
	const char *chosen = getenv(PSI_VARIABLE);

	if (chosen && !access(chosen, F_OK))
		return strdup(chosen);

	return psi_try_cgroup(memory_closest_cgroup(memory, true)) ?:
		       psi_try(strdup(host_path))		   ?:
		       psi_try_cgroup(memory_closest_cgroup(memory, false));
}
