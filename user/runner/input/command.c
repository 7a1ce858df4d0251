#include "runner/input/command.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "runner/input/shell.h"

#define SHELL_WORDS "/bin/sh\0-c\0--"

static int command_check_file(const char *path)
{
	struct stat status;

	if (!path || stat(path, &status))
		return errno == EACCES ? -EACCES : -ENOENT;

	return S_ISREG(status.st_mode) && !access(path, X_OK) ? 0 : -EACCES;
}

/* Checks that execvp() would find the program. Returns 0, -ENOENT or -EACCES. */
static int command_find_program(const char *program)
{
	AUTO_FREE char *folders = strdup(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = folders;

	if (strchr(program, '/'))
		return command_check_file(program);

	while (rest) {
		const char *folder = strsep(&rest, ":");
		AUTO_FREE char *path = text_format("%s/%s", *folder ? folder : ".", program);

		if (!command_check_file(path))
			return 0;
	}
	return -ENOENT;
}

static struct template command_template(const struct command *command, const char *text)
{
	return (struct template){ text, command->kind == COMMAND_SHELL, command->columns };
}

static bool command_takes_item(const struct command *command)
{
	return command->uses & ~(unsigned int)TEMPLATE_OUT;
}

static int command_init_shell(struct command *command, const char *text)
{
	size_t length = strlen(text);
	AUTO_FREE char *whole = NULL;

	/*
	 * Trim the end, because an item appended after a newline would run as a separate command.
	 */
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (!length)
		return log_fail(-EINVAL, "the command is empty");

	command->kind = COMMAND_SHELL;
	command->uses = template_uses(command_template(command, text), &command->item_uses);
	command->item_uses += !command_takes_item(command);
	whole = text_format("%.*s%s", (int)length, text, command_takes_item(command) ? "" : " {}");
	return strings_add(&command->words, whole);
}

static int command_init_words(struct command *command, char *const *words, size_t count)
{
	int err = template_uses(command_template(command, words[0]), NULL) ?
			  0 :
			  command_find_program(words[0]);

	if (err)
		return log_fail(err, "cannot run '%s': %s", words[0],
				err == -ENOENT ? "command not found" :
						 "it is not an executable file");

	command->kind = COMMAND_WORDS;
	for (size_t i = 0; !err && i < count; i++) {
		command->uses |=
			template_uses(command_template(command, words[i]), &command->item_uses);
		err = strings_add(&command->words, words[i]);
	}
	command->item_uses += !command_takes_item(command);
	return err || command_takes_item(command) ? err : strings_add(&command->words, "{}");
}

int command_init(struct command *command, char *const *words, size_t count, const char *shell_text)
{
	command->kind = COMMAND_FROM_ITEMS;
	if (shell_text && count)
		return log_fail(-EINVAL,
				"-c and '%s' are both commands: give one, and put ::: before items",
				words[0]);

	/*
	 * As in GNU parallel, one quoted word with spaces is shell text, unless it names a program.
	 */
	if (count == 1 && strpbrk(words[0], " \t\n") && command_find_program(words[0]))
		shell_text = words[0];

	if (shell_text)
		return command_init_shell(command, shell_text);

	return count ? command_init_words(command, words, count) : 0;
}

void command_free(struct command *command)
{
	strings_free(&command->words);
}

int command_add_shell(struct strings *argv, const char *script)
{
	return -argz_append(&argv->argz, &argv->size, SHELL_WORDS, sizeof(SHELL_WORDS)) ?:
		       strings_add(argv, script);
}

static char *command_script(const struct command *command, const struct template_values *values,
			    bool for_show)
{
	if (command->kind == COMMAND_FROM_ITEMS)
		return strings_join(values->columns);

	return template_expand_shell(command_template(command, command->words.argz), values,
				     for_show);
}

int command_expand(const struct command *command, const struct template_values *values,
		   struct strings *argv)
{
	int err = 0;

	if (command->kind != COMMAND_WORDS) {
		AUTO_FREE char *script = command_script(command, values, false);

		return command_add_shell(argv, script);
	}

	for_each_string(word, &command->words)
		err = err ?: template_expand_words(command_template(command, word), values, argv);

	/* argv is empty if the program was a column that this item does not have. */
	return err || argv->size ? err : strings_add(argv, "");
}

char *command_show_argv(const struct strings *argv)
{
	struct shell_script script;

	if (argv->size > sizeof(SHELL_WORDS) &&
	    !memcmp(argv->argz, SHELL_WORDS, sizeof(SHELL_WORDS)))
		return strdup(argv->argz + sizeof(SHELL_WORDS));

	if (!shell_begin(&script, true)) {
		for_each_string(word, argv) {
			shell_add_code(&script, " ", word != argv->argz);
			shell_add_value(&script, word);
		}
	}
	return shell_end(&script);
}

char *command_show(const struct command *command, const struct template_values *values)
{
	CLEANUP(strings_free) struct strings argv = { 0 };

	if (command->kind != COMMAND_WORDS)
		return command_script(command, values, true);

	return command_expand(command, values, &argv) ? NULL : command_show_argv(&argv);
}
