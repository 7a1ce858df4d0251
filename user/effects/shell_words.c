#include "effects/shell_words.h"

#include <ctype.h>
#include <envz.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define BLANKS " \t\r\n"
#define OPERATORS ";&|()`<>"

#define MAX_RESPONSE_BYTES (16 * MIB)
#define MAX_RESPONSE_DEPTH 8

struct splitter {
	const char *at;
	bool is_shell; /* otherwise only blanks, quotes and backslashes are special */
	bool has_comments;
	char *const *parameters;
	const char *arithmetic_end; /* before this, * and ? are no patterns */
	struct strings variables;   /* those that the text has assigned, as an envz */
	struct strings *words;
};

static const char *splitter_find_value(const struct splitter *splitter, const char *name)
{
	char *const *parameter = splitter->parameters;

	if (!isdigit((unsigned char)*name))
		return envz_get(splitter->variables.argz, splitter->variables.size, name) ?:
			       getenv(name);

	for (long index = strtol(name, NULL, 10); parameter && *parameter && index; index--)
		parameter++;
	return parameter ? *parameter : NULL;
}

/* Writes what is left of value after an operator such as %.txt, #old or :-default. */
static void splitter_apply_operator(const char *value, const char *sign, FILE *word)
{
	bool is_longest = sign[0] == sign[1], is_suffix = *sign == '%';
	size_t length = strlen(value);

	if (!*sign || (length && strchr(":-=?", *sign) && strchr("-=?", sign[*sign == ':']))) {
		fputs(value, word);
		return;
	}
	if ((!is_suffix && *sign != '#') || strpbrk(sign, "$\"'`")) {
		fputs(SHELL_WORDS_UNKNOWN, word);
		return;
	}

	for (size_t i = 0; i <= length; i++) {
		size_t removed = is_longest ? length - i : i;
		AUTO_FREE char *part =
			strndup(is_suffix ? value + length - removed : value, removed);

		if (part && !fnmatch(sign + 1 + is_longest, part, 0)) {
			fwrite(is_suffix ? value : value + removed, 1, length - removed, word);
			return;
		}
	}
	fputs(value, word);
}

/* Call after a dollar sign. */
static void splitter_expand(struct splitter *splitter, FILE *word)
{
	bool has_braces = *splitter->at == '{';
	const char *start = splitter->at + has_braces;
	size_t length =
		!has_braces && isdigit((unsigned char)*start) ? 1 : strspn(start, NAME_CHARACTERS);
	const char *end = has_braces ? strchrnul(start, '}') : start + length;
	AUTO_FREE char *name = strndup(start, length);
	AUTO_FREE char *sign = strndup(start + length, (size_t)(end - start) - length);
	const char *value = name && length ? splitter_find_value(splitter, name) : NULL;

	if (text_starts_with(splitter->at, "(("))
		splitter->arithmetic_end = strstr(splitter->at, "))");
	splitter->at = end + (has_braces && *end);

	/* A variable that seems unset may have come from `for` or `read`. */
	if (value && sign)
		splitter_apply_operator(value, sign, word);
	else
		fputs(SHELL_WORDS_UNKNOWN, word);
}

/* Returns whether the word has a pattern outside quotes. */
static bool splitter_read_word(struct splitter *splitter, FILE *word)
{
	const char *ends = splitter->is_shell ? BLANKS OPERATORS : BLANKS;
	bool has_pattern = false;
	char quote = 0;

	while (*splitter->at && (quote || !strchr(ends, *splitter->at))) {
		char next = *splitter->at++;

		if (quote ? next == quote : next == '\'' || next == '"') {
			quote = (char)(quote ? 0 : next);
		} else if (next == '\\' && quote != '\'' && *splitter->at) {
			fputc(*splitter->at++, word);
		} else if (next == '$' && quote != '\'' && splitter->is_shell) {
			splitter_expand(splitter, word);
		} else {
			has_pattern |= !quote && strchr("*?[{~", next);
			fputc(next, word);
		}
	}

	if (splitter->is_shell && *splitter->at == '`')
		fputs(SHELL_WORDS_UNKNOWN, word);

	/* Before a parenthesis, the pattern is one of `case`. */
	return has_pattern &&
	       (!splitter->arithmetic_end || splitter->at > splitter->arithmetic_end) &&
	       splitter->is_shell && *splitter->at != ')';
}

static int splitter_add_matches(const struct splitter *splitter, const char *pattern)
{
	CLEANUP(globfree) glob_t matches = { 0 };
	int err = 0;

	if (glob(pattern, GLOB_BRACE | GLOB_TILDE | GLOB_NOCHECK | GLOB_NOSORT, NULL, &matches))
		return -ENOMEM;

	for (size_t i = 0; !err && i < matches.gl_pathc; i++)
		err = strings_add(splitter->words, matches.gl_pathv[i]);
	return err;
}

static int splitter_add_word(struct splitter *splitter, bool starts_command)
{
	AUTO_FREE char *word = NULL;
	size_t size, name_length;
	FILE *stream = open_memstream(&word, &size);
	bool has_pattern = stream && splitter_read_word(splitter, stream);

	if (!stream || fclose(stream))
		return -ENOMEM;

	name_length = strspn(word, NAME_CHARACTERS);
	if (!splitter->is_shell || !name_length || word[name_length] != '=')
		return has_pattern ? splitter_add_matches(splitter, word) :
				     strings_add(splitter->words, word);

	/* An assignment that stands alone gives its value to no program. */
	if (!(starts_command && strchr(";&\n(`", splitter->at[strspn(splitter->at, " \t")])) &&
	    strings_add(splitter->words, word))
		return -ENOMEM;

	word[name_length] = '\0';
	return -envz_add(&splitter->variables.argz, &splitter->variables.size, word,
			 word + name_length + 1);
}

/* <> opens a file for both, so its word stays an input. */
static int splitter_add_operator(struct splitter *splitter)
{
	const char *sign = splitter->at++;

	if (text_starts_with(sign, "<>") || text_starts_with(sign, ">&")) {
		splitter->at++;
		return 0;
	}
	if (*sign != '>')
		return 0;

	splitter->at += *splitter->at == '>' || *splitter->at == '|';
	return strings_add(splitter->words,
			   sign[1] == '>' ? SHELL_WORDS_APPEND : SHELL_WORDS_TRUNCATE);
}

static int splitter_run(struct splitter splitter)
{
	bool starts_command = true;
	int err = 0;

	while (!err && *splitter.at) {
		if (strchr(BLANKS, *splitter.at)) {
			starts_command |= *splitter.at++ == '\n';
		} else if (splitter.has_comments && *splitter.at == '#') {
			splitter.at = strchrnul(splitter.at, '\n');
		} else if (splitter.is_shell && strchr(OPERATORS, *splitter.at)) {
			starts_command = !strchr("<>", *splitter.at);
			err = splitter_add_operator(&splitter);
		} else {
			err = splitter_add_word(&splitter, starts_command);
			starts_command = false;
		}
	}
	strings_free(&splitter.variables);
	return err;
}

int shell_words_split(const char *text, char *const *parameters, struct strings *words)
{
	return splitter_run((struct splitter){
		.at = text, .is_shell = true, .parameters = parameters, .words = words });
}

int shell_words_split_flags(const char *text, struct strings *words)
{
	return splitter_run((struct splitter){ .at = text, .has_comments = true, .words = words });
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int shell_words_add_argument(const char *argument, int depth, struct strings *words)
{
	CLEANUP(strings_free) struct strings inner = { 0 };
	AUTO_FREE char *text = NULL;
	struct stat file;
	int err;

	/* Reading a pipe would take its text from the program. */
	if (*argument != '@' || depth == MAX_RESPONSE_DEPTH || stat(argument + 1, &file) ||
	    !S_ISREG(file.st_mode) || (uint64_t)file.st_size > MAX_RESPONSE_BYTES)
		return strings_add(words, argument);

	text = malloc((size_t)file.st_size + 1);
	if (!text || file_read(AT_FDCWD, argument + 1, text, (size_t)file.st_size + 1))
		return strings_add(words, argument);

	err = splitter_run((struct splitter){ .at = text, .words = &inner });
	for_each_string(word, &inner)
		err = err ?: shell_words_add_argument(word, depth + 1, words);
	return err;
}

int shell_words_read_response_files(char *const *argv, struct strings *words)
{
	int err = 0;

	for (; !err && *argv; argv++)
		err = shell_words_add_argument(*argv, 0, words);
	return err;
}
