/*
 * The library that `highwater build` names in LD_AUDIT. The loader runs its constructor before it
 * loads anything else. If the program is a step, the constructor replaces it with the client, which
 * runs it when its turn has come. An auditor has a namespace of its own, so neither the program nor
 * ldd lists it.
 *
 * It has no libc: an auditor would get a second copy, which takes time and thread-local storage.
 */
#include "build/hook/program.h"
#include "rules/compilers.h"
#include "step_environment.h"

/* Entries of the auxiliary vector. */
#define AUXILIARY_LOADER_BASE 7
#define AUXILIARY_PROGRAM_PATH 31

struct program program;

/* The kernel's auxiliary vector follows the environment. */
static unsigned long hook_find_auxiliary(unsigned long type)
{
	char **end = program.environment;
	const unsigned long *entry;

	while (*end)
		end++;
	for (entry = (const void *)(end + 1); entry[0] && entry[0] != type;)
		entry += 2;
	return entry[1];
}

/* A pattern with a slash is matched against the path, and any other against the file's name. */
static bool hook_matches_patterns(const char *patterns)
{
	while (patterns && *patterns) {
		const char *end = patterns;
		bool has_slash = false;

		for (; *end && *end != '\n'; end++)
			has_slash |= *end == '/';
		if (pattern_match(patterns, end, has_slash ? program.path : program.name))
			return true;
		patterns = end + (*end == '\n');
	}
	return false;
}

static bool hook_is_step(void)
{
	const char *inside = program_find_variable(STEP_INSIDE_VARIABLE "=");

	if (inside)
		return !pattern_equals(inside, STEP_INSIDE_LEAF) &&
		       compilers_is_lto_worker(program.name, program.argv);
	if (pattern_equals(program.name, STEP_CLIENT_NAME) ||
	    pattern_equals(program.name, "highwater"))
		return false;

	return compilers_match(program.name) ||
	       hook_matches_patterns(program_find_variable(STEP_PATTERNS_VARIABLE "="));
}

/* If the client cannot be run, the program simply goes on as part of the build. */
static void hook_become_client(void)
{
	const char *client = program_find_variable(STEP_CLIENT_VARIABLE "=");
	const char **words = __builtin_alloca(((size_t)program.argc + 3) * sizeof(*words));

	words[0] = STEP_CLIENT_NAME;
	words[1] = program.path;
	for (int i = 0; i <= program.argc; i++)
		words[i + 2] = program.argv[i];
	if (client)
		program_call(CALL_EXECVE, (long)client, (long)words, (long)program.environment);
}

/*
 * Two programs bear no auditor at all. When libc.so.6 is run to print its version, the loader fails
 * an assertion. Under valgrind, libc frees the loader's memory at exit, which counts as an error.
 */
static bool hook_is_unbearable(void)
{
	return pattern_skip(program.name, "libc.so") || pattern_skip(program.name, "libc-2.") ||
	       pattern_skip(program.name, "valgrind");
}

__attribute__((constructor)) static void hook_start(int argc, char **argv, char **environment)
{
	program.argc = argc;
	program.argv = argv;
	program.environment = environment;

	/* ldd and `ld.so --list` do not run the program. The base is 0 if ld.so was run itself. */
	if (!argc || !hook_find_auxiliary(AUXILIARY_LOADER_BASE) ||
	    program_find_variable("LD_TRACE_LOADED_OBJECTS="))
		return;

	program.path = program.name = (const char *)hook_find_auxiliary(AUXILIARY_PROGRAM_PATH);
	for (const char *at = program.path; *at; at++)
		program.name = *at == '/' ? at + 1 : program.name;

	if (hook_is_step()) {
		hook_become_client();
	} else if (hook_is_unbearable()) {
		program_drop_hook();
		program_restart(environment);
	}
}
