/*
 * The library that `highwater build` preloads into every program of a build. If the program is a
 * step, the library replaces it with the client, which runs it when its turn has come.
 *
 * It is linked to run before all other constructors, because a compiler's own can take 10 ms. libc
 * has not set `environ` by then, so getenv() cannot be used.
 */
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "step_environment.h"
#include "submit/compilers.h"

static const char *preload_find_variable(char *const *environment, const char *name)
{
	size_t length = strlen(name);

	for (; *environment; environment++) {
		if (!strncmp(*environment, name, length) && (*environment)[length] == '=')
			return *environment + length + 1;
	}
	return NULL;
}

/* A pattern with a slash is matched against the path, and any other against the file's name. */
static bool preload_matches_patterns(const char *patterns, const char *path)
{
	while (patterns && *patterns) {
		size_t length = strcspn(patterns, "\n");
		char pattern[PATH_MAX] = "";

		memcpy(pattern, patterns, length < sizeof(pattern) ? length : 0);
		if (!fnmatch(pattern, strchr(pattern, '/') ? path : basename(path), 0))
			return true;
		patterns += length + (patterns[length] == '\n');
	}
	return false;
}

static bool preload_is_step(const char *path, char *const *argv, char *const *environment)
{
	const char *inside = preload_find_variable(environment, STEP_INSIDE_VARIABLE);
	const char *name = basename(path);

	if (inside)
		return strcmp(inside, STEP_INSIDE_LEAF) != 0 && compilers_is_lto_worker(name, argv);
	if (!strcmp(name, STEP_CLIENT_NAME) || !strcmp(name, "highwater"))
		return false;

	return compilers_match(name) ||
	       preload_matches_patterns(preload_find_variable(environment, STEP_PATTERNS_VARIABLE),
					path);
}

/* If the client cannot be run, the program simply goes on as part of the build. */
__attribute__((constructor)) static void preload_start(int argc, char **argv, char **environment)
{
	const char *client = preload_find_variable(environment, STEP_CLIENT_VARIABLE);
	const char *path = (const char *)getauxval(AT_EXECFN); /* NOLINT: that entry is a pointer */
	const char **words;

	if (!client || !path || !argc || !preload_is_step(path, argv, environment))
		return;

	words = calloc((size_t)argc + 3, sizeof(*words));
	if (!words)
		return;

	words[0] = STEP_CLIENT_NAME;
	words[1] = path;
	memcpy(words + 2, argv, (size_t)argc * sizeof(*argv));
	execve(client, (char **)words, environment);
	free(words);
}

/*
 * A program that is linked with libasan refuses to start behind another preloaded library. libasan
 * calls this for its defaults, so it works even where a test sets its own ASAN_OPTIONS.
 */
const char *__asan_default_options(void); /* NOLINT: libasan's name */
const char *__asan_default_options(void)  /* NOLINT: as above */
{
	return "verify_asan_link_order=0";
}
