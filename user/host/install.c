#include "host/install.h"

#include "base/file.h"
#include "base/text.h"

char *install_find_folder(const char *program)
{
	static const char *const places[] = { "steps", "../lib/highwater" };
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *beside = self ? file_folder(self) : NULL;

	for (size_t i = 0; beside && i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *path = text_format("%s/%s/%s", beside, places[i], program);
		AUTO_FREE char *real = path && !access(path, X_OK) ? realpath(path, NULL) : NULL;

		if (real)
			return file_folder(real);
	}
	return NULL;
}
