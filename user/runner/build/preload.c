#include "runner/build/preload.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "step_environment.h"

/*
 * glibc's loader replaces $PLATFORM with the kind of CPU that the program is for. So a 32-bit
 * program gets an empty library of its own kind, and no complaint. musl finds no such file, and
 * says nothing.
 */
#define LIBRARY "$PLATFORM/libhighwater-steps.so"

static char *preload_find_folder(void)
{
	static const char *const places[] = { "steps", "../lib/highwater" };
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *beside = program ? file_folder(program) : NULL;

	for (size_t i = 0; beside && i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *client = text_format("%s/%s/" STEP_CLIENT_NAME, beside, places[i]);
		AUTO_FREE char *real =
			client && !access(client, X_OK) ? realpath(client, NULL) : NULL;

		if (real)
			return file_folder(real);
	}
	return NULL;
}

/* Adds to a variable that holds a list. The user's own entries stay first. */
static int preload_append(const char *name, char separator, const char *entry)
{
	const char *before = getenv(name) ?: "";
	AUTO_FREE char *value =
		*before ? text_format("%s%c%s", before, separator, entry) : strdup(entry);

	if (strstr(before, entry))
		return 0;

	return value && !setenv(name, value, true) ? 0 : -ENOMEM;
}

static int preload_set_patterns(const struct strings *patterns)
{
	int err = 0;

	unsetenv(STEP_PATTERNS_VARIABLE);
	for_each_string(pattern, patterns) {
		AUTO_FREE char *line = text_format("\n%s\n", pattern);

		err = err ?: line ? preload_append(STEP_PATTERNS_VARIABLE, '\n', line) : -ENOMEM;
	}
	return err;
}

int preload_set_environment(const char *socket_name, const struct strings *patterns)
{
	AUTO_FREE char *folder = preload_find_folder();
	AUTO_FREE char *client = folder ? text_format("%s/" STEP_CLIENT_NAME, folder) : NULL;
	AUTO_FREE char *library = folder ? text_format("%s/" LIBRARY, folder) : NULL;
	int err;

	if (!client || !library)
		return log_fail(
			-ENOENT,
			"cannot run " STEP_CLIENT_NAME
			" from steps/ or ../lib/highwater/ beside this program: install highwater whole, where this user can read it");
	if (strpbrk(folder, " :$"))
		return log_fail(
			-EINVAL,
			"LD_PRELOAD cannot name a file in %s: move highwater to a path with no space, colon or dollar sign",
			folder);

	unsetenv(STEP_INSIDE_VARIABLE);
	err = setenv(STEP_BUILD_VARIABLE, socket_name, true) ||
			      setenv(STEP_CLIENT_VARIABLE, client, true) ?
		      -ENOMEM :
		      0;
	err = err ?: preload_append("LD_PRELOAD", ':', library);
	err = err ?: preload_set_patterns(patterns);

	/* The library sets this default too, but a program's own defaults would replace the
	 * library's. */
	err = err ?: preload_append("ASAN_OPTIONS", ':', "verify_asan_link_order=0");
	return err ? log_errno(err, "cannot set the build's environment") : 0;
}
