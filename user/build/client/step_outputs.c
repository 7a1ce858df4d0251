#include "build/client/step_outputs.h"

#include <fcntl.h>

#include "base/text.h"
#include "rules/arguments.h"

#define SOURCE_PATTERN "[!-]*.@(c|cc|cpp|cxx|c++|C|m|mm|cu|i|ii|[fF]?([0-9][0-9])|[sS])"

static const struct timespec long_ago[2] = { { .tv_nsec = UTIME_OMIT }, { 0 } };

static char *step_outputs_with_extension(const char *path, char extension)
{
	const char *dot = strrchr(basename(path), '.') ?: strchr(path, '\0');

	return text_format("%.*s.%c", (int)(dot - path), path, extension);
}

/* Without -o, `cc -c src/a.c` writes a.o. */
static char *step_outputs_default(char *const *argv, const char *source)
{
	const char *stage = arguments_find(argv, "-[cS]");

	return source && stage ?
		       step_outputs_with_extension(basename(source), stage[1] == 'c' ? 'o' : 's') :
		       NULL;
}

/* The last one counts. A compiler has other flags that start with -o, and those name no path. */
static const char *step_outputs_named(char *const *argv, bool is_compiler)
{
	const char *output = NULL;

	for (argv++; *argv; argv++) {
		if (argv[1] && arguments_match("-@(o|-output)", *argv))
			output = *++argv;
		else if (text_starts_with(*argv, "--output="))
			output = *argv + strlen("--output=");
		else if (text_starts_with(*argv, "-Wl,-o,"))
			output = *argv + strlen("-Wl,-o,");
		else if (!output &&
			 arguments_match(is_compiler ? "-o!(*=*|bject*|pen*|pt*)" : "-o?*", *argv))
			output = *argv + strlen("-o");
	}
	return output;
}

char *step_outputs_main(char *const *argv, bool is_compiler)
{
	const char *named = step_outputs_named(argv, is_compiler);

	if (named)
		return strdup(named);

	return is_compiler ? step_outputs_default(argv, arguments_find(argv, SOURCE_PATTERN)) :
			     NULL;
}

static void step_outputs_add_with_dependencies(char *const *argv, const char *path,
					       struct given_files *outputs)
{
	AUTO_FREE char *dependencies =
		arguments_find(argv, "-M?(M)D") ? step_outputs_with_extension(path, 'd') : NULL;

	given_files_add(outputs, path, PATH_OUTPUT);
	if (dependencies)
		given_files_add(outputs, dependencies, PATH_OUTPUT);
}

static void step_outputs_note_compiler(char *const *argv, struct given_files *outputs)
{
	const char *named = step_outputs_named(argv, true);
	const char *dependencies = arguments_value(argv, "-MF");
	const char *passed_on = arguments_find(argv, "-Wp,-M?(M)D,*");

	if (dependencies || passed_on)
		given_files_add(outputs, dependencies ?: strrchr(passed_on, ',') + 1, PATH_OUTPUT);
	if (named || !arguments_find(argv, "-@([cSEM]|MM|fsyntax-only|-crate-name)")) {
		step_outputs_add_with_dependencies(argv, named ?: "a.out", outputs);
		return;
	}

	for (char *const *word = argv + 1; *word; word++) {
		AUTO_FREE char *path = arguments_match(SOURCE_PATTERN, *word) ?
					       step_outputs_default(argv, *word) :
					       NULL;

		if (path)
			step_outputs_add_with_dependencies(argv, path, outputs);
	}
}

static int step_outputs_add_if_output(void *outputs, const char *path, enum path_role role)
{
	return role == PATH_OUTPUT || role == PATH_TRUNCATED ?
		       given_files_add(outputs, path, role) :
		       0;
}

void step_outputs_note(char *const *argv, bool is_compiler, struct given_files *outputs)
{
	given_files_free(outputs);
	if (is_compiler)
		step_outputs_note_compiler(argv, outputs);
	else
		command_paths_visit(argv, NULL, step_outputs_add_if_output, outputs);
}

void step_outputs_undo(const struct given_files *outputs, enum step_undo how)
{
	for (const struct given_file *it = outputs->at; it < outputs->at + outputs->count; it++) {
		bool is_new = !it->before.st_mode && it->role == PATH_OUTPUT;
		struct stat file;

		if (lstat(it->path, &file) || !given_file_has_changed(it))
			continue;

		if (S_ISREG(file.st_mode) &&
		    (how == STEP_UNDO_REMOVE_ALL || (how == STEP_UNDO_REMOVE_NEW && is_new)))
			unlink(it->path);
		else
			utimensat(AT_FDCWD, it->path, long_ago, 0);
	}
}

void step_outputs_backdate(int fd)
{
	futimens(fd, long_ago);
}

void step_outputs_undo_stdout(void)
{
	struct stat file;

	if (!fstat(STDOUT_FILENO, &file) && S_ISREG(file.st_mode) && !file.st_size &&
	    !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND))
		step_outputs_backdate(STDOUT_FILENO);
}
