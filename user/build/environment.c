#include "build/environment.h"

#include <wctype.h>

#include "base/log.h"
#include "base/text.h"
#include "build/hook/place.h"
#include "host/install.h"
#include "step_environment.h"

/*
 * glibc's loader replaces $PLATFORM with the kind of CPU that the program is for. So a 32-bit
 * program gets a library of its own kind, and no complaint. musl ignores LD_AUDIT.
 */
#define LIBRARY "$PLATFORM/" STEP_LIBRARY_NAME

/* Adds to a variable that holds a list. The user's own entries stay first. */
static int environment_append(const char *name, char separator, const char *entry)
{
	const char *before = getenv(name) ?: "";
	AUTO_FREE char *value =
		*before ? text_format("%s%c%s", before, separator, entry) : strdup(entry);

	if (strstr(before, entry))
		return 0;

	return value && !setenv(name, value, true) ? 0 : -ENOMEM;
}

/*
 * Returns the pattern between newlines, with each [:digit:] and its like spelled out for the hook.
 */
static char *environment_spell_out(const char *pattern)
{
	char *text = NULL;
	size_t size;
	FILE *line = open_memstream(&text, &size);

	if (!line)
		return NULL;

	fputc('\n', line);
	while (*pattern) {
		char name[16];
		int length = 0;

		if (sscanf(pattern, "[:%15[a-z]:]%n", name, &length) != 1 || !length) {
			fputc(*pattern++, line);
			continue;
		}
		for (wint_t letter = ' '; letter <= '~'; letter++) {
			if (iswctype(letter, wctype(name)))
				fprintf(line, "\\%c", (int)letter);
		}
		pattern += length;
	}
	fputc('\n', line);
	return text_close(line, &text);
}

int environment_add_patterns(const struct strings *patterns)
{
	int err = 0;

	for_each_string(pattern, patterns) {
		AUTO_FREE char *line = environment_spell_out(pattern);

		err = err	   ?:
			      line ? environment_append(STEP_PATTERNS_VARIABLE, '\n', line) :
				     -ENOMEM;
	}
	return err;
}

int environment_set_hook(const char *socket_name, const struct strings *patterns)
{
	AUTO_FREE char *folder = install_find_folder(STEP_CLIENT_NAME);
	AUTO_FREE char *client = folder ? text_format("%s/" STEP_CLIENT_NAME, folder) : NULL;
	AUTO_FREE char *library = folder ? text_format("%s/" LIBRARY, folder) : NULL;
	char place[PLACE_NAME_BYTES];
	int err;

	if (!client || !library)
		return log_fail(
			-ENOENT,
			"cannot run " STEP_CLIENT_NAME
			" from steps/ or ../lib/highwater/ beside this program: install highwater whole, where this user can read it");
	if (strpbrk(folder, ":$"))
		return log_fail(
			-EINVAL,
			"LD_AUDIT cannot name a file in %s: move highwater to a path with no colon or dollar sign",
			folder);

	unsetenv(STEP_INSIDE_VARIABLE);
	unsetenv(STEP_PATTERNS_VARIABLE);
	place_find_name(place);
	err = setenv(STEP_BUILD_VARIABLE, socket_name, true) ||
			      setenv(STEP_PLACE_VARIABLE, place, true) ||
			      setenv(STEP_CLIENT_VARIABLE, client, true) ?
		      -ENOMEM :
		      0;
	err = err ?: environment_append("LD_AUDIT", ':', library);
	err = err ?: environment_add_patterns(patterns);
	return err ? log_errno(err, "cannot set the build's environment") : 0;
}
