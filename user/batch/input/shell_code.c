#include "batch/input/shell_code.h"

#include <string.h>

#include "batch/input/shell_scan.h"

/* The options of ssh that take a value. */
#define SSH_VALUE_OPTIONS "BbcDEeFIiJLlmOoPpQRSWw"

#define TEXT(word) shell_word_text(word, (char[256]){ 0 }, 256)

const char *shell_word_text(const symbol *word, char *text, size_t size)
{
	size_t length = 0;

	for (; word[length] && length + 1 < size; length++)
		text[length] =
			(char)(word[length] < 0 || word[length] >= SYMBOL_VARIABLE ? '?' :
										     word[length]);
	text[length] = '\0';
	return text;
}

/* names is a list with a space before and after each name. */
static bool shell_is_one_of(const char *path, const char *names)
{
	char wanted[32];

	snprintf(wanted, sizeof(wanted), " %s ", basename(path));
	return !strchr(basename(path), ' ') && strstr(names, wanted);
}

bool shell_is_posix(const char *path)
{
	return shell_is_one_of(path, " sh bash dash ash zsh ksh ksh93 mksh lksh posh yash ");
}

static symbol *shell_next_word(const struct shell_words *words, symbol *word)
{
	while (*word)
		word++;
	return word + 1 < words->symbols + words->size ? word + 1 : NULL;
}

static symbol *shell_join_rest(const struct shell_words *words, symbol *word)
{
	for (symbol *next = word; next && next + 1 < words->symbols + words->size; next++)
		*next = *next ?: ' ';
	return word;
}

static symbol *shell_find_after_shell(const struct shell_words *words, symbol *word,
				      bool *runs_stdin)
{
	bool has_c = false, has_s = false;

	while ((word = shell_next_word(words, word)) && (*word == '-' || *word == '+')) {
		const char *letters = word[1] == '-' ? "" : TEXT(word);

		has_c |= !!strchr(letters, 'c');
		has_s |= !!strchr(letters, 's');
		if (strpbrk(letters, "oO"))
			word = shell_next_word(words, word) ?: word;
	}
	*runs_stdin = !has_c && (has_s || !word);
	return has_c ? word : NULL;
}

static symbol *shell_find_after_option_c(const struct shell_words *words, symbol *word)
{
	while ((word = shell_next_word(words, word))) {
		const char *text = TEXT(word);

		if (!strcmp(text, "--command") ||
		    (text[0] == '-' && text[1] != '-' && text[strlen(text) - 1] == 'c'))
			return shell_next_word(words, word);
	}
	return NULL;
}

static symbol *shell_skip_ssh_options(const struct shell_words *words, symbol *word)
{
	while (word && (word = shell_next_word(words, word)) && *word == '-') {
		const char *option = strpbrk(TEXT(word), SSH_VALUE_OPTIONS);

		if (option && !option[1])
			word = shell_next_word(words, word);
	}
	return word;
}

/* ssh joins the words after the host, and a remote shell runs them. */
static symbol *shell_find_after_ssh(const struct shell_words *words, symbol *word, bool *runs_stdin)
{
	symbol *command = shell_skip_ssh_options(words, shell_skip_ssh_options(words, word));

	*runs_stdin = !command;
	if (command && shell_is_posix(TEXT(command)))
		shell_find_after_shell(words, command, runs_stdin);
	return shell_join_rest(words, command);
}

/* A shell may follow any wrapper, such as sudo, xargs or docker run. */
symbol *shell_find_code(struct shell_words *words, bool *runs_stdin)
{
	symbol *first = words->size ? words->symbols : NULL;
	const char *program = first ? TEXT(first) : "";
	bool is_wrapped = shell_is_one_of(program, " sudo env exec timeout nice nohup sshpass ");

	*runs_stdin = false;
	if (!strcmp(program, "eval"))
		return shell_join_rest(words, shell_next_word(words, first));
	if (!strcmp(program, "trap")) {
		symbol *action = shell_next_word(words, first);

		return action && !strcmp(TEXT(action), "--") ? shell_next_word(words, action) :
							       action;
	}

	for (symbol *word = first; word; word = shell_next_word(words, word)) {
		const char *text = TEXT(word);
		symbol *code = NULL;

		if (shell_is_one_of(text, " ssh ") && (word == first || is_wrapped))
			return shell_find_after_ssh(words, word, runs_stdin);
		if (shell_is_one_of(text, " su runuser script flock ") &&
		    (word == first || is_wrapped))
			code = shell_find_after_option_c(words, word);
		else if (shell_is_posix(text))
			code = shell_find_after_shell(words, word, runs_stdin);

		/* In `grep bash <<END`, the word is no shell. */
		*runs_stdin &= word == first || is_wrapped;
		if (code || *runs_stdin)
			return code;
	}
	return NULL;
}

bool shell_evaluates_arguments(const struct shell_words *words)
{
	const char *program = words->size ? TEXT(words->symbols) : "";

	for (symbol *word = words->symbols; word && !strcmp(program, "[[");
	     word = shell_next_word(words, word)) {
		if (shell_is_one_of(TEXT(word), " -eq -ne -lt -le -gt -ge -v "))
			return true;
	}
	return shell_is_one_of(program, " alias let ");
}

/* In `echo {} | sh`, the author means the item to be the command. */
bool shell_prints_arguments(const struct shell_words *words)
{
	symbol *argument = words->size ? shell_next_word(words, words->symbols) : NULL;

	return argument && shell_is_one_of(TEXT(words->symbols), " echo printf ") &&
	       (*argument >= 0 || argument[1] || shell_next_word(words, argument));
}
