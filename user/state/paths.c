#include "state/paths.h"

#include "base/file.h"
#include "base/text.h"

char *paths_relative(const char *from, const char *to)
{
	char *path = NULL;
	size_t size, length;
	FILE *out = open_memstream(&path, &size);

	if (!out)
		return NULL;

	for (;; from += length, to += length) {
		from += strspn(from, "/");
		to += strspn(to, "/");
		length = strcspn(from, "/");
		if (!length || length != strcspn(to, "/") || strncmp(from, to, length) != 0)
			break;
	}
	for (; *from; from += strspn(from, "/")) {
		fputs("../", out);
		from += strcspn(from, "/");
	}
	fputs(*to ? to : ".", out);
	return text_close(out, &path);
}

char *paths_resolve(const char *base, const char *path)
{
	AUTO_FREE char *folder = file_folder(path);
	AUTO_FREE char *real_folder = folder ? realpath(folder, NULL) : NULL;
	AUTO_FREE char *real =
		real_folder ? text_format("%s/%s", real_folder, basename(path)) : NULL;

	return real ? paths_relative(base, real) : NULL;
}

bool paths_climbs_out(const char *path)
{
	size_t depth = 0, length;

	for (; *path; path += length + !!path[length]) {
		length = strcspn(path, "/");
		if (length == 2 && text_starts_with(path, "..")) {
			if (!depth--)
				return true;
		} else if (length > 1 || (length && *path != '.')) {
			depth++;
		}
	}
	return false;
}
