#include "batch/input/command.h"

#include <ctype.h>

#include "base/log.h"
#include "base/text.h"
#include "batch/input/program.h"
#include "batch/input/shell.h"

struct template command_plain_template(const struct command *command, const char *text)
{
	return (struct template){ text, .columns = command->columns, .syntax = &command->syntax };
}

struct template command_template(const struct command *command, const char *text)
{
	struct template template = command_plain_template(command, text);

	template.shell = command->kind == COMMAND_SHELL || command->starts_shell;
	template.repeats_context = command->repeats_context;
	template.quotes_values = command->quotes_values;
	return template;
}

int command_check_template(const struct command *command, const char *text)
{
	int length;
	const char *found = text ? placeholder_find_unsupported(
					   command_plain_template(command, text), &length) :
				   NULL;

	return found ? log_fail(-EINVAL, "GNU parallel's %.*s is not supported: %s", length, found,
				strstr(found, "=}") ?
					"{= =} runs Perl" :
					"--plus has only the placeholders for paths") :
		       0;
}

static const char *command_item_placeholder(const struct command *command)
{
	return command->syntax.spellings[SPELLING_ITEM] ?: "{}";
}

static bool command_needs_item(const struct command *command)
{
	return !(command->uses & ~(unsigned int)TEMPLATE_OUT) && !command->appends_nothing;
}

static int command_add_word(struct command *command, const char *word)
{
	int err = strings_add(&command->words, word) ?
			  log_errno(-ENOMEM, "cannot read the command") :
			  0;

	if (!err)
		command->uses |=
			template_uses(command_template(command, word), &command->item_uses);
	return err;
}

static int command_add_words(struct command *command, char *const *words, size_t count)
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = command_add_word(command, words[i]);
	if (!err && command_needs_item(command))
		err = command_add_word(command, command_item_placeholder(command));
	return err;
}

static int command_scan(struct command *command, const struct strings *pieces, int err)
{
	err = err ?: shell_scan(pieces, program_knows_bashisms(command->shell), &command->scan);
	if (err)
		return log_errno(err, "cannot read the command");

	return command->scan.problem && command->scan.site_count ?
		       log_fail(-EINVAL, "cannot put items in this command: %s",
				command->scan.problem) :
		       0;
}

static int command_init_shell(struct command *command, const char *text)
{
	CLEANUP(strings_free) struct strings pieces = { 0 };
	size_t length = strlen(text);
	AUTO_FREE char *whole = NULL;
	bool appends;
	int err;

	/*
	 * Trim the end, because an item appended after a newline would run as a separate command.
	 */
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (!length)
		return log_fail(-EINVAL, "the command is empty");

	command->kind = COMMAND_SHELL;
	command->uses = template_uses(command_template(command, text), NULL);
	appends = command_needs_item(command);
	whole = text_format("%.*s%s%s", (int)length, text, appends ? " " : "",
			    appends ? command_item_placeholder(command) : "");
	err = command_add_word(command, whole);
	if (err)
		return err;
	if (command->repeats_context && template_has_context(command_template(command, whole)))
		return log_fail(
			-EINVAL,
			"-X and -N cannot repeat the text around a placeholder in shell text. Use -m or -n, or 'highwater parallel'");

	err = command_scan(command, &pieces,
			   template_split(command_template(command, whole), &pieces));
	if (!err)
		program_warn_of_script(&command->scan, command->shell);
	return err;
}

/* Writes the words as shell text, so that the scan finds any code for `sh -c` among them. */
static int command_split_words(const struct command *command, struct strings *pieces)
{
	FILE *out = open_memstream(&pieces->argz, &pieces->size);
	int err = out ? 0 : -ENOMEM;

	for_each_string(word, &command->words) {
		CLEANUP(strings_free) struct strings own = { 0 };

		err = err ?: template_split(command_template(command, word), &own);
		if (err)
			break;

		fputs(" '", out);
		for (size_t i = 0; i + 1 < own.size; i++) {
			if (own.argz[i] == '\'')
				fputs("'\\'", out);
			fputc(own.argz[i], out);
		}
		fputc('\'', out);
	}
	if (out && fclose(out))
		err = -ENOMEM;
	pieces->size++;
	return err;
}

static int command_check_program(struct command *command, const char *program)
{
	bool is_unknown = template_uses(command_template(command, program), NULL) ||
			  (command->changes_folder && *program != '/' && strchr(program, '/'));
	int err = is_unknown ? 0 : program_find(program, NULL);

	command->calls_function =
		program_is_function(program) && text_starts_with(basename(command->shell), "bash");
	if (command->calls_function)
		return 0;
	if (err && program_is_function(program))
		return log_fail(
			err,
			"cannot run '%s': it is a function of bash. Use 'highwater parallel', or add --shell bash",
			program);

	return err ? log_fail(err, "cannot run '%s': %s", program,
			      err == -ENOENT ? "command not found" :
					       "it is not an executable file") :
		     0;
}

static int command_init_words(struct command *command, char *const *words, size_t count)
{
	CLEANUP(strings_free) struct strings pieces = { 0 };
	int err;

	command->kind = COMMAND_WORDS;
	for (size_t i = 0; i + 1 < count; i++)
		command->starts_shell |= shell_is_posix(words[i]) && *words[i + 1] == '-';
	err = command_check_program(command, words[0]) ?: command_add_words(command, words, count);
	if (err)
		return err;

	if (!command->quotes_words)
		program_warn_of_words(words, count);
	return command_scan(command, &pieces, command_split_words(command, &pieces));
}

/* GNU parallel quotes no value if the program is a placeholder, or there is no command. */
static int command_init_joined(struct command *command, char *const *words, size_t count)
{
	const char *first;
	int err;

	command->kind = COMMAND_JOINED;
	if (!count && command->appends_nothing)
		return log_fail(-EINVAL, "--pipe needs a command");

	err = command_add_words(command, words, count);
	if (err)
		return err;

	first = command->words.argz;
	command->quotes_values = !command->quotes_words &&
				 (!template_uses(command_template(command, first), NULL) ||
				  template_prefix_length(command_template(command, first)) >
					  strcspn(first, " \t\n="));
	return 0;
}

int command_init(struct command *command, char *const *words, size_t count, const char *shell_text)
{
	int err = command_check_template(command, shell_text);

	for (size_t i = 0; !err && i < count; i++)
		err = command_check_template(command, words[i]);
	if (err)
		return err;
	if (command->syntax.is_gnu)
		return command_init_joined(command, words, count);

	command->kind = COMMAND_FROM_ITEMS;
	if (shell_text && count)
		return log_fail(-EINVAL,
				"-c and '%s' are both commands: give one, and put ::: before items",
				words[0]);

	/*
	 * As in GNU parallel, one quoted word with spaces is shell text, unless it names a program.
	 */
	if (count == 1 && !command->quotes_words && strpbrk(words[0], " \t\n") &&
	    program_find(words[0], NULL))
		shell_text = words[0];

	if (shell_text)
		return command_init_shell(command, shell_text);

	return count ? command_init_words(command, words, count) : 0;
}

void command_free(struct command *command)
{
	strings_free(&command->words);
	strings_free(&command->syntax.names);
	shell_scan_free(&command->scan);
	free(command->definitions);
}

bool command_may_refuse(const struct command *command)
{
	for (size_t i = 0; i < command->scan.site_count; i++) {
		if (command->scan.sites[i].plain_only)
			return true;
	}
	return false;
}

static int command_add_shell_options(struct strings *argv, const char *shell)
{
	return strings_add(argv, shell) ?: strings_add(argv, "-c") ?: strings_add(argv, "--");
}

int command_add_shell(struct strings *argv, const char *shell, const char *script)
{
	return command_add_shell_options(argv, shell) ?: strings_add(argv, script);
}

static int command_expand_script(const struct command *command,
				 const struct template_values *values, bool for_show,
				 struct strings *argv, const char **refusal)
{
	struct template_sites sites = { .next = command->scan.sites };
	struct shell_script script;
	int err = shell_begin(&script, for_show) ?:
			  template_expand_shell(command_template(command, command->words.argz),
						values, &command->scan.pieces, &sites, &script);

	*refusal = sites.refusal;
	return shell_end(&script, command->shell, argv) ?: err;
}

static int command_expand_words(const struct command *command, const struct template_values *values,
				struct strings *argv, const char **refusal)
{
	struct template_sites sites = { .next = command->scan.sites };
	int err = 0;

	for_each_string(word, &command->words)
		err = err   ?:
			      template_expand_argument(command_template(command, word), values,
						       sites.next ? &sites : NULL, argv);

	/* argv is empty if the program was a column that this item does not have. */
	*refusal = sites.refusal;
	return err || argv->size ? err : strings_add(argv, "");
}

/* The text that the shell runs, for the kinds of command that have no values apart from it. */
static char *command_join(const struct command *command, const struct template_values *values)
{
	CLEANUP(strings_free) struct strings words = { 0 };
	const char *refusal;

	if (command->kind == COMMAND_FROM_ITEMS)
		return strings_join(values->columns);
	if (command_expand_words(command, values, &words, &refusal))
		return NULL;

	return command->kind == COMMAND_WORDS || command->quotes_words ? command_show_argv(&words) :
									 strings_join(&words);
}

/*
 * The shell takes env_parallel's definitions from the variable, so they use up none of the command
 * line and do not show in ps. Unsetting it keeps them from a parallel that the job starts. zsh
 * parses a whole script first, so only eval sees the new aliases.
 */
static char *command_add_definitions(const struct command *command, char *script)
{
	static const char load[] = "eval \"unset PARALLEL_ENV\n$PARALLEL_ENV\n:\" || exit\n";
	AUTO_FREE char *owned = script;
	AUTO_FREE char *quoted = NULL;

	if (!strstr(basename(command->shell), "zsh"))
		return text_format("%s%s", load, script);

	quoted = shell_quote(script);
	return quoted ? text_format("%seval %s", load, quoted) : NULL;
}

int command_expand(const struct command *command, const struct template_values *values,
		   struct strings *argv, const char **refusal)
{
	AUTO_FREE char *script = NULL;
	int err = 0;

	*refusal = NULL;
	if (command->kind == COMMAND_SHELL)
		return command_add_shell_options(argv, command->shell) ?:
			       command_expand_script(command, values, false, argv, refusal);

	if (command->calls_function)
		err = command_add_shell(argv, command->shell, "\"$@\"") ?:
			      strings_add(argv, command->shell);
	if (command->kind == COMMAND_WORDS)
		return err ?: command_expand_words(command, values, argv, refusal);

	script = command_join(command, values);
	if (script && command->kind == COMMAND_FROM_ITEMS)
		program_warn_of_line(script, command->shell);
	if (script && command->definitions)
		script = command_add_definitions(command, script);
	return command_add_shell(argv, command->shell, script);
}

char *command_show_argv(const struct strings *argv)
{
	CLEANUP(strings_free) struct strings quoted = { 0 };

	for_each_string(word, argv) {
		AUTO_FREE char *one = shell_quote(word);

		if (strings_add(&quoted, one))
			return NULL;
	}
	return strings_join(&quoted);
}

char *command_show(const struct command *command, const struct template_values *values)
{
	CLEANUP(strings_free) struct strings script = { 0 };
	const char *refusal;

	if (command->kind != COMMAND_SHELL)
		return command_join(command, values);

	return command_expand_script(command, values, true, &script, &refusal) ? NULL :
										 TAKE(script.argz);
}
