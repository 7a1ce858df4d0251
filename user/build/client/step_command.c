#include "build/client/step_command.h"

#include <poll.h>

#include "base/text.h"
#include "build/client/step_outputs.h"
#include "effects/shell_words.h"
#include "rules/arguments.h"
#include "rules/compilers.h"

static bool step_command_is_query(char *const *argv)
{
	/* cargo asks rustc about the target with an empty crate of this name. */
	if (!strcmp(arguments_value(argv, "--crate-name") ?: "", "___"))
		return true;

	for (argv++; *argv; argv++) {
		if (!arguments_match(
			    "@(-v|-V|-vV|--version|--help|-dump@(machine|*version|specs)|?(-)-print-*)",
			    *argv))
			return false;
	}
	return true;
}

/* cargo gives rustc a folder, and a suffix that tells apart several builds of one crate. */
static char *step_command_crate_path(char *const *argv)
{
	const char *folder = arguments_value(argv, "--out-dir");
	const char *crate = arguments_value(argv, "--crate-name");
	const char *suffix = arguments_find(argv, "extra-filename=*");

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

static void step_command_choose_name(const struct client_options *options, const char *output,
				     struct step_command *command)
{
	char *const *argv = command->argv;
	AUTO_FREE char *crate = step_command_crate_path(argv);
	CLEANUP(strings_free) struct strings words = { 0 };
	const char *partition = arguments_value(argv, "-dumpbase");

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
	else if (!argz_create(options->argv, &words.argz, &words.size))
		command->name = strings_join(&words);
}

bool step_command_stdin_is_spent(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	return poll(&input, 1, 0) == 1 && input.revents == POLLHUP;
}

/* A pipe that is empty and has no writer gives every attempt the same. */
static bool step_command_stdin_prevents_repeat(const struct step_command *command,
					       const char *output)
{
	struct stat file, written;

	if (fstat(STDIN_FILENO, &file))
		return false;
	if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode))
		return !step_command_stdin_is_spent();
	if (S_ISREG(file.st_mode))
		return output && !stat(output, &written) && stat_is_same_file(&file, &written);

	return command->is_compiler && isatty(STDIN_FILENO);
}

/* Whether an argument is a pipe or a descriptor, or the output is also an input. */
static bool step_command_arguments_prevent_repeat(char *const *argv, const char *output)
{
	struct stat written = { 0 }, file;

	if (output)
		stat(output, &written);

	for (argv++; *argv; argv++) {
		const char *path = *argv + (**argv == '@');

		if (arguments_match("?(-*)/@(dev/std@(in|out|err)|dev/tty|dev/fd/*|proc/self/fd/*)",
				    path))
			return true;
		if (**argv == '-' || stat(path, &file))
			continue;
		if (S_ISFIFO(file.st_mode))
			return true;
		if (S_ISREG(file.st_mode) && stat_is_same_file(&file, &written) &&
		    !arguments_match("-@(o|-output|MT|MQ|dumpbase)", argv[-1]))
			return true;
	}
	return false;
}

static bool step_command_names_stdin(char *const *argv)
{
	for (argv++; *argv; argv++) {
		if (!strcmp(*argv, "-") && !arguments_match("-@(o|MF)", argv[-1]))
			return true;
	}
	return false;
}

/* g++ asks its module mapper for each import. Only a plain file answers without another process. */
static bool step_command_has_live_mapper(char *const *argv)
{
	const char *flag = arguments_find(argv, "-fmodule-mapper=*");
	const char *mapper = flag ? strchr(flag, '=') + 1 : getenv("CXX_MODULE_MAPPER");

	return mapper && arguments_match("@([<=\\|]*|*:+([0-9])?([?]*))", mapper);
}

int step_command_parse(const struct client_options *options, struct step_command *command)
{
	const char *name = basename(options->found_as ?: options->program);
	AUTO_FREE char *output = NULL;
	char *const *argv;

	*command = (struct step_command){ 0 };
	if (!shell_words_read_response_files(options->argv, &command->words))
		command->argv = strings_vector(&command->words);
	argv = command->argv;
	if (!argv || !*argv)
		return -ENOMEM;

	command->is_compiler = compilers_is_compile(name, argv, !options->found_as) ||
			       compilers_is_lto_worker(name, argv);
	command->needs_no_turn =
		command->is_compiler && options->found_as &&
		(step_command_is_query(argv) || step_command_has_live_mapper(argv));
	output = step_outputs_main(argv, command->is_compiler);
	step_command_choose_name(options, output, command);

	/* Any program but a compiler may read stdin without saying so. */
	command->reads_stdin = !command->is_compiler || step_command_names_stdin(argv);
	command->unrepeatable =
		options->once || step_command_has_live_mapper(argv) ||
		(!options->safe_to_repeat &&
		 ((command->reads_stdin && step_command_stdin_prevents_repeat(command, output)) ||
		  step_command_arguments_prevent_repeat(argv, output)));
	return 0;
}

void step_command_free(struct step_command *command)
{
	free(command->name);
	free(command->argv);
	strings_free(&command->words);
}
