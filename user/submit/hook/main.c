/*
 * The library that `highwater build` names in LD_AUDIT. The loader runs its constructor before it
 * loads anything else. If the program is a step, the constructor replaces it with the client, which
 * runs it when its turn has come. Otherwise the library declines to audit, and is unloaded again,
 * so that neither the program nor ldd sees it.
 *
 * It has no libc: an auditor would get a second copy, which takes time and thread-local storage.
 */
#include "step_environment.h"
#include "submit/compilers.h"

/* Entries of the auxiliary vector. <elf.h> would need libc's headers for 32 bits too. */
#define AUXILIARY_LOADER_BASE 7
#define AUXILIARY_PROGRAM_PATH 31

/* Returns only on failure. */
static void hook_execve(const char *path, const void *argv, char *const *environment)
{
#if defined(__x86_64__)
	long number = 59;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(path), "S"(argv), "d"(environment)
			 : "rcx", "r11", "memory");
#elif defined(__i386__)
	long number = 11;

	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(path), "c"(argv), "d"(environment)
			 : "memory");
#else
	register const void *x0 __asm__("x0") = path, *x1 __asm__("x1") = argv;
	register const void *x2 __asm__("x2") = environment;
	register long x8 __asm__("x8") = 221;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#endif
}

/* prefix is the variable's name and the equals sign. */
static const char *hook_find_variable(char *const *environment, const char *prefix)
{
	const char *value = NULL;

	for (; *environment && !value; environment++)
		value = pattern_skip(*environment, prefix);
	return value;
}

/* The kernel's auxiliary vector follows the environment. */
static unsigned long hook_find_auxiliary(char *const *environment, unsigned long type)
{
	const unsigned long *entry;

	while (*environment)
		environment++;
	for (entry = (const void *)(environment + 1); entry[0] && entry[0] != type;)
		entry += 2;
	return entry[1];
}

/* A pattern with a slash is matched against the path, and any other against the file's name. */
static bool hook_matches_patterns(const char *patterns, const char *path, const char *name)
{
	while (patterns && *patterns) {
		const char *end = patterns;
		bool has_slash = false;

		for (; *end && *end != '\n'; end++)
			has_slash |= *end == '/';
		if (pattern_match(patterns, end, has_slash ? path : name))
			return true;
		patterns = end + (*end == '\n');
	}
	return false;
}

static bool hook_is_step(const char *path, const char *name, char *const *argv,
			 char *const *environment)
{
	const char *inside = hook_find_variable(environment, STEP_INSIDE_VARIABLE "=");

	if (inside)
		return !pattern_equals(inside, STEP_INSIDE_LEAF) &&
		       compilers_is_lto_worker(name, argv);
	if (pattern_equals(name, STEP_CLIENT_NAME) || pattern_equals(name, "highwater"))
		return false;

	return compilers_match(name) ||
	       hook_matches_patterns(hook_find_variable(environment, STEP_PATTERNS_VARIABLE "="),
				     path, name);
}

/* ldd and `ld.so --list` load a program without running it. The base is 0 if ld.so was run itself.
 */
static bool hook_program_will_run(char *const *environment)
{
	return hook_find_auxiliary(environment, AUXILIARY_LOADER_BASE) &&
	       !hook_find_variable(environment, "LD_TRACE_LOADED_OBJECTS=");
}

/* If the client cannot be run, the program simply goes on as part of the build. */
static void hook_become_client(const char *path, int argc, char *const *argv,
			       char *const *environment)
{
	const char *client = hook_find_variable(environment, STEP_CLIENT_VARIABLE "=");
	const char **words = __builtin_alloca(((size_t)argc + 3) * sizeof(*words));

	words[0] = STEP_CLIENT_NAME;
	words[1] = path;
	for (int i = 0; i <= argc; i++)
		words[i + 2] = argv[i];
	if (client)
		hook_execve(client, words, environment);
}

/*
 * Builds run libc.so.6 to print its version. With any auditor, the loader fails an assertion for a
 * program that has thread-local storage and loads no library that has. So it runs again without.
 */
static void hook_run_libc_unaudited(const char *path, const char *name, char *const *argv,
				    char *const *environment)
{
	char *auditors = (char *)hook_find_variable(environment, "LD_AUDIT=");

	if (auditors && (pattern_skip(name, "libc.so") || pattern_skip(name, "libc-2."))) {
		*auditors = '\0';
		hook_execve(path, argv, environment);
	}
}

__attribute__((constructor)) static void hook_start(int argc, char **argv, char **environment)
{
	const char *path = (const char *)hook_find_auxiliary(environment, AUXILIARY_PROGRAM_PATH);
	const char *name = path;

	if (!path || !argc || !hook_program_will_run(environment))
		return;

	for (const char *at = path; *at; at++)
		name = *at == '/' ? at + 1 : name;
	hook_run_libc_unaudited(path, name, argv, environment);
	if (hook_is_step(path, name, argv, environment))
		hook_become_client(path, argc, argv, environment);
}

/* The loader asks each auditor which interface it speaks. With 0, it is unloaded quietly. */
unsigned int la_version(unsigned int newest);
unsigned int la_version(__attribute__((unused)) unsigned int newest)
{
	return 0;
}
