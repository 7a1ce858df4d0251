#include "submit/step_command.h"

#include <poll.h>

#include "base/strings.h"
#include "base/text.h"
#include "submit/compilers.h"

static bool step_command_matches(const char *pattern, const char *word)
{
	return !fnmatch(pattern, word, FNM_EXTMATCH);
}

/* The word after the last `flag`, or NULL. */
static const char *step_command_value(char *const *argv, const char *flag)
{
	const char *value = NULL;

	for (argv++; argv[0] && argv[1]; argv++) {
		if (!strcmp(*argv, flag))
			value = argv[1];
	}
	return value;
}

/* The first argument that matches, or NULL. */
static const char *step_command_find(char *const *argv, const char *pattern)
{
	for (argv++; *argv; argv++) {
		if (step_command_matches(pattern, *argv))
			return *argv;
	}
	return NULL;
}

static bool step_command_is_query(char *const *argv)
{
	/* cargo asks rustc about the target with an empty crate of this name. */
	if (!strcmp(step_command_value(argv, "--crate-name") ?: "", "___"))
		return true;

	for (argv++; *argv; argv++) {
		if (!step_command_matches(
			    "@(-v|-V|-vV|--version|--help|-dump@(machine|*version|specs)|?(-)-print-*)",
			    *argv))
			return false;
	}
	return true;
}

/* Without -o, `cc -c src/a.c` writes a.o. */
static char *step_command_default_output(char *const *argv)
{
	const char *source = step_command_find(
		argv, "[!-]*.@(c|cc|cpp|cxx|c++|C|m|mm|cu|[fF]?([0-9][0-9])|[sS])");
	const char *stage = step_command_find(argv, "-[cS]");

	if (!source || !stage)
		return NULL;

	source = basename(source);
	return text_format("%.*s.%c", (int)(strrchr(source, '.') - source), source,
			   stage[1] == 'c' ? 'o' : 's');
}

static char *step_command_output(char *const *argv, bool is_compiler)
{
	const char *output = step_command_value(argv, "-o");
	const char *joined = is_compiler ? step_command_find(argv, "-o*[./]*") : NULL;

	if (output || joined)
		return strdup(output ?: joined + strlen("-o"));

	return is_compiler ? step_command_default_output(argv) : NULL;
}

/* cargo gives rustc a folder, and a suffix that tells apart several builds of one crate. */
static char *step_command_crate_path(char *const *argv)
{
	const char *folder = step_command_value(argv, "--out-dir");
	const char *crate = step_command_value(argv, "--crate-name");
	const char *suffix = step_command_find(argv, "extra-filename=*");

	if (!folder || !crate)
		return NULL;

	return text_format("%s/%s%s", folder, crate, suffix ? strchr(suffix, '=') + 1 : "");
}

static char *step_command_absolute(const char *path)
{
	AUTO_FREE char *folder = *path == '/' ? NULL : getcwd(NULL, 0);

	while (text_starts_with(path, "./"))
		path += strlen("./");
	return folder ? text_format("%s/%s", folder, path) : strdup(path);
}

static void step_command_choose_name(const struct client_options *options,
				     struct step_command *command)
{
	char *const *argv = options->argv;
	const char *output = command->files[0].path;
	AUTO_FREE char *crate = step_command_crate_path(argv);
	CLEANUP(strings_free) struct strings words = { 0 };
	const char *partition = step_command_value(argv, "-dumpbase");

	/* An LTO worker writes a temporary file, whose name differs in each build. */
	if (compilers_is_lto_worker(basename(options->program), argv)) {
		partition = partition ? strstr(partition, "ltrans") : NULL;
		command->name =
			partition ? strndup(partition, strcspn(partition, ".")) : strdup("ltrans");
		return;
	}

	if (output && (!strcmp(output, "-") || text_starts_with(output, "/dev/")))
		output = NULL;
	command->name_is_path = (crate || output) && (command->is_compiler || options->found_as);
	if (command->name_is_path)
		command->name = step_command_absolute(crate ?: output);
	else if (!argz_create(argv, &words.argz, &words.size))
		command->name = strings_join(&words);
}

/* A pipe that is empty and has no writer gives every attempt the same. So does a file, rewound. */
static bool step_command_stdin_is_consumed(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct stat file;

	if (fstat(STDIN_FILENO, &file) || !(S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)))
		return false;

	return poll(&input, 1, 0) != 1 || input.revents != POLLHUP;
}

/* Whether an argument is a pipe or a descriptor, or the output is also an input. */
static bool step_command_arguments_prevent_repeat(char *const *argv, const char *output)
{
	struct stat written = { 0 }, file;

	if (output)
		stat(output, &written);

	for (argv++; *argv; argv++) {
		const char *path = *argv + (**argv == '@');

		if (step_command_matches("?(-*)/@(dev/std@(in|out|err)|dev/fd/*|proc/self/fd/*)",
					 path))
			return true;
		if (**argv == '-' || stat(path, &file))
			continue;
		if (S_ISFIFO(file.st_mode))
			return true;
		if (S_ISREG(file.st_mode) && file.st_ino == written.st_ino &&
		    file.st_dev == written.st_dev &&
		    !step_command_matches("-@(o|MT|MQ|dumpbase)", argv[-1]))
			return true;
	}
	return false;
}

static bool step_command_names_stdin(char *const *argv)
{
	for (argv++; *argv; argv++) {
		if (!strcmp(*argv, "-") && !step_command_matches("-@(o|MF)", argv[-1]))
			return true;
	}
	return false;
}

void step_command_parse(const struct client_options *options, struct step_command *command)
{
	char *const *argv = options->argv;
	const char *name = basename(options->found_as ?: options->program);
	const char *dependencies = step_command_value(argv, "-MF");
	bool reads_stdin;

	*command = (struct step_command){ .is_compiler = compilers_match(name) ||
							 compilers_is_lto_worker(name, argv) };
	command->is_query =
		command->is_compiler && options->found_as && step_command_is_query(argv);
	command->files[0].path = step_command_output(argv, command->is_compiler);
	command->files[1].path = dependencies && command->is_compiler ? strdup(dependencies) : NULL;
	step_command_choose_name(options, command);

	/* Any program but a compiler may read stdin without saying so. */
	reads_stdin = !command->is_compiler || step_command_names_stdin(argv);
	command->stdin_offset = reads_stdin ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
	command->unrepeatable = options->once ||
				(reads_stdin && step_command_stdin_is_consumed()) ||
				(command->is_compiler && reads_stdin && isatty(STDIN_FILENO)) ||
				step_command_arguments_prevent_repeat(argv, command->files[0].path);
}

void step_command_note_files(struct step_command *command)
{
	for (struct step_file *file = command->files; file < command->files + STEP_COMMAND_FILES;
	     file++) {
		if (!file->path || lstat(file->path, &file->before))
			file->before = (struct stat){ 0 };
	}
}

static bool step_file_was_written(const struct step_file *file)
{
	const struct stat *before = &file->before;
	struct stat now;

	return file->path && !lstat(file->path, &now) && S_ISREG(now.st_mode) &&
	       (now.st_ino != before->st_ino || now.st_size != before->st_size ||
		now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
		now.st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}

/* Only a compiler that can be repeated is known to replace its output, so others lose only new
 * files. */
void step_command_undo(const struct step_command *command)
{
	bool replaces = command->is_compiler && !command->unrepeatable;

	for (const struct step_file *file = command->files;
	     file < command->files + STEP_COMMAND_FILES; file++) {
		if ((replaces || !file->before.st_nlink) && step_file_was_written(file))
			unlink(file->path);
	}

	if (command->stdin_offset >= 0 && !command->unrepeatable)
		lseek(STDIN_FILENO, command->stdin_offset, SEEK_SET);
}

void step_command_free(struct step_command *command)
{
	free(command->name);
	for (size_t i = 0; i < STEP_COMMAND_FILES; i++)
		free(command->files[i].path);
}
