#include "host/cgroup/path.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static bool cgroup_path_lists_memory(char *list)
{
	while (list) {
		if (!strcmp(strsep(&list, ","), "memory"))
			return true;
	}
	return false;
}

/* Lines are "id:controllers:path". A v1 memory line wins, since then v2 has no such controller. */
static const char *cgroup_path_own(char *text, bool *v1)
{
	const char *unified = NULL;

	while (text) {
		char *rest = strsep(&text, "\n");
		const char *id = strsep(&rest, ":");
		char *controllers = strsep(&rest, ":");

		*v1 = rest && cgroup_path_lists_memory(controllers);
		if (*v1)
			return rest;
		if (rest && !strcmp(id, "0"))
			unified = rest;
	}
	return unified;
}

/* mountinfo writes a space, a tab, a newline or a backslash in octal. */
static char *cgroup_path_unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return text;
}

/* A line is "id parent device root mountpoint options... - type source options". */
static int cgroup_path_try_mount(char *line, const char *own, struct cgroup_path *path)
{
	char *tail = strstr(line, path->v1 ? " - cgroup " : " - cgroup2 ");
	const char *mountpoint, *root;
	char *fields[5];
	size_t length;

	line[strcspn(line, "\n")] = '\0';
	if (!tail || (path->v1 && !cgroup_path_lists_memory(strrchr(tail, ' ') + 1)))
		return -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		fields[i] = strsep(&line, " ");
		if (!fields[i])
			return -ENOENT;
	}

	/* In a container, the mount's root is often a cgroup deep in the hierarchy. */
	root = cgroup_path_unescape(fields[3]);
	length = strcmp(root, "/") ? strlen(root) : 0;
	if (strncmp(own, root, length) != 0 || (own[length] && own[length] != '/'))
		return -ENOENT;

	mountpoint = cgroup_path_unescape(fields[4]);
	path->mount_length = strlen(mountpoint);
	path->folder = text_format("%s%s", mountpoint, strcmp(own, "/") ? own + length : "");
	return path->folder ? 0 : -ENOMEM;
}

int cgroup_path_find(int proc_fd, struct cgroup_path *path)
{
	AUTO_FCLOSE FILE *mounts = NULL;
	AUTO_FREE char *line = NULL;
	char text[16 * KIB];
	const char *own;
	size_t size = 0;
	int err = file_read(proc_fd, "self/cgroup", text, sizeof(text));

	if (err)
		return err;

	own = cgroup_path_own(text, &path->v1);
	if (!own || !strncmp(own, "/..", 3))
		return -ENOENT;

	mounts = file_open_stream(proc_fd, "self/mountinfo");
	if (!mounts)
		return last_error();

	err = -ENOENT;
	while (err == -ENOENT && getline(&line, &size, mounts) > 0)
		err = cgroup_path_try_mount(line, own, path);
	return err;
}
