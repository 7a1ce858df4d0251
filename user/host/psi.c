#include "host/psi.h"

#include <fcntl.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"

int psi_read(int dir_fd, const char *name, uint64_t *pressure)
{
	static const char key[] = "some avg10=";
	char text[512];
	const char *found;
	double percent;
	char *end;
	int err = file_read(dir_fd, name, text, sizeof(text));

	*pressure = 0;
	found = strstr(text, key);
	if (err || !found)
		return err ?: -EBADMSG;

	/* Only what follows the number shows that all of it is there. */
	percent = strtod(found + strlen(key), &end);
	if (end == found + strlen(key) || !*end || !strchr(" \t\r\n", *end) ||
	    !(percent >= 0 && percent <= 100))
		return -EBADMSG;

	*pressure = (uint64_t)round(percent * 100);
	return 0;
}

/* With psi=0 the files may exist, but cannot be read. Takes the path. */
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
