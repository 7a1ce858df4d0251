/*
 * The library that `highwater build` names in LD_AUDIT. The loader runs its constructor before it
 * loads anything else. If the program is a step, the constructor replaces it with the client, which
 * runs it when its turn has come. An auditor has a namespace of its own, so neither the program nor
 * ldd lists it.
 *
 * It has no libc: an auditor would get a second copy, which takes time and thread-local storage.
 */
#include "build/hook/place.h"
#include "build/hook/program.h"
#include "build/hook/sandbox.h"
#include "rules/compilers.h"
#include "step_environment.h"

/* Entries of the auxiliary vector. */
#define AUXILIARY_SEGMENTS 3
#define AUXILIARY_SEGMENT_COUNT 5
#define AUXILIARY_LOADER_BASE 7
#define AUXILIARY_PROGRAM_PATH 31

#define SCRIPT_HEAD_BYTES 4096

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

/* Gives the start of a script's text, or else the path of the program's real file. */
static bool hook_read_script(char text[SCRIPT_HEAD_BYTES])
{
	long fd = program_call(CALL_OPENAT, PROGRAM_WORKING_FOLDER, (long)program.path, 0);
	long size = program_call(CALL_READ, fd, (long)text, SCRIPT_HEAD_BYTES - 1);
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel has filled it in */
	bool is_script = size > 0 && *text == '#';

	program_call(CALL_CLOSE, fd, 0, 0);
	if (!is_script)
		size = program_call5(CALL_READLINKAT, PROGRAM_WORKING_FOLDER,
				     (long)"/proc/self/exe", (long)text, SCRIPT_HEAD_BYTES - 1, 0);
	text[size > 0 ? size : 0] = '\0';
	return is_script;
}

/*
 * sccache under a compiler's name only waits for its server, which it may have to start. That
 * server must not end with a step. It runs the real compiler in the caller's environment, so that
 * one becomes the step.
 */
static bool hook_is_compile(void)
{
	char text[SCRIPT_HEAD_BYTES];
	bool is_script;

	if (!compilers_match(program.name))
		return false;

	is_script = hook_read_script(text);
	return compilers_is_compile(program.name, program.argv, is_script) &&
	       !pattern_find(text, "sccache");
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

	return hook_is_compile() ||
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
		if (!place_is_sandbox(program_find_variable(STEP_PLACE_VARIABLE "="), false))
			hook_become_client();
	} else if (sandbox_is_made_by((const void *)hook_find_auxiliary(AUXILIARY_SEGMENTS),
				      hook_find_auxiliary(AUXILIARY_SEGMENT_COUNT))) {
		program_drop_hook();
	} else if (hook_is_unbearable()) {
		program_drop_hook();
		program_restart(environment);
	}
}
