/* The part of shell_scan() that reads one word: its quotes, substitutions and placeholders. */
#include <fnmatch.h>

#include "batch/input/shell_scanner.h"

static bool scan_follows_variable(const struct scanner *scanner)
{
	size_t start = scanner->at;

	while (start && scanner->text[start - 1] > 0 &&
	       (isalnum(scanner->text[start - 1]) || scanner->text[start - 1] == '_'))
		start--;
	return start && start < scanner->at && scanner->text[start - 1] == '$';
}

/* In `eval {}` or `sh -c '{} x'`, the author means the item to be the command. */
static bool scan_is_at_whole_command(const struct scanner *scanner)
{
	for (size_t i = 0; i < scanner->at; i++) {
		if (!symbol_is_in(scanner->text[i], " \t\n"))
			return false;
	}
	return !scan_peek(scanner, 1) || symbol_is_in(scan_peek(scanner, 1), " \t\n;&|");
}

struct shell_site *scan_site(const struct scanner *scanner, symbol placeholder)
{
	return &scanner->scan->sites[-1 - placeholder];
}

static void scan_note_site(const struct scanner *scanner, enum shell_quoting quoting)
{
	struct shell_site *site = scan_site(scanner, scan_peek(scanner, 0));

	if (scanner->level && scan_is_at_whole_command(scanner))
		return;

	site->needs_quotes |=
		(quoting == SHELL_BARE && symbol_is_in(scan_peek(scanner, 1), "<>")) ||
		(quoting != SHELL_SINGLE_QUOTES && scan_follows_variable(scanner));
	if (quoting == SHELL_ARITHMETIC)
		site->plain_only = IN_ARITHMETIC;
	else if (scanner->level && (quoting > SHELL_SINGLE_QUOTES || scanner->backquotes ||
				    scanner->level >= SHELL_MAX_LEVELS))
		site->plain_only = IN_SECOND_SHELL;

	if (scanner->level < SHELL_MAX_LEVELS) {
		site->quoting[scanner->level] = quoting;
		site->levels = scanner->level + 1;
	}
}

/* Moves past one symbol that stands for itself. */
void scan_literal(struct scanner *scanner, enum shell_quoting quoting, struct shell_words *words)
{
	if (scan_peek(scanner, 0) < 0)
		scan_note_site(scanner, quoting);
	words_add(words, scanner->text[scanner->at++]);
}

static void scan_skip(struct scanner *scanner, symbol character)
{
	scanner->at += character && scan_peek(scanner, 0) == character;
}

static void scan_backslash(struct scanner *scanner, enum shell_quoting quoting,
			   struct shell_words *words)
{
	symbol next = scan_peek(scanner, 1);
	bool escapes = quoting == SHELL_BARE ||
		       symbol_is_in(next, quoting == SHELL_HERE_DOCUMENT ? "$`\\\n" : "$`\\\n\"");

	if (next < 0 && scanner->level)
		scan_site(scanner, next)->plain_only = IN_SECOND_SHELL;
	else if (next < 0)
		scanner->edits[scanner->at] = escapes ? EDIT_DROP : EDIT_ESCAPE;

	if (!escapes)
		words_add(words, '\\');
	scanner->at++;
	if (next == '\n')
		scanner->at++;
	else if (next)
		scan_literal(scanner, quoting, words);
}

static void scan_single_quotes(struct scanner *scanner, enum shell_quoting quoting,
			       struct shell_words *words)
{
	scanner->at++;
	while (scan_peek(scanner, 0) && scan_peek(scanner, 0) != '\'') {
		if (quoting == SHELL_DOLLAR_QUOTES && scan_peek(scanner, 0) == '\\' &&
		    scan_peek(scanner, 1) > 0)
			scanner->at++;
		scan_literal(scanner, quoting, words);
	}
	scan_skip(scanner, '\'');
}

/* If the text at `ahead` is ((...)), returns its length. `((a); b)` is two subshells. */
size_t scan_measure_arithmetic(const struct scanner *scanner, size_t ahead)
{
	size_t end = ahead + 2;
	int depth = 1;

	if (scan_peek(scanner, ahead) != '(' || scan_peek(scanner, ahead + 1) != '(')
		return 0;

	for (; depth && scan_peek(scanner, end); end++)
		depth += (scan_peek(scanner, end) == '(') - (scan_peek(scanner, end) == ')');
	return !depth && scan_peek(scanner, end) == ')' ? end + 1 - ahead : 0;
}

void scan_nested_commands(struct scanner *scanner, size_t opener_length, symbol closer)
{
	scanner->at += opener_length;
	scanner->backquotes += closer == '`';
	scan_commands(scanner, closer);
	scanner->backquotes -= closer == '`';
	scan_skip(scanner, closer);
}

void scan_arithmetic(struct scanner *scanner, size_t length)
{
	for (size_t end = scanner->at + length; scanner->at < end;) {
		if (scan_peek(scanner, 0) == '$' && scan_peek(scanner, 1) == '(' &&
		    !scan_measure_arithmetic(scanner, 1))
			scan_nested_commands(scanner, 2, ')');
		else
			scan_literal(scanner, SHELL_ARITHMETIC, NULL);
	}
}

static void scan_mark_variable(const struct scanner *scanner, struct shell_words *words)
{
	char name[sizeof(scanner->variables->name)];

	shell_word_text(scanner->text + scanner->at + 1 + (scan_peek(scanner, 1) == '{'), name,
			sizeof(name));
	name[scan_name_length(name)] = '\0';

	for (size_t i = scanner->variable_count; *name && i--;) {
		if (!strcmp(name, scanner->variables[i].name)) {
			words_add(words, SYMBOL_VARIABLE + (symbol)i);
			return;
		}
	}
}

/* Moves past one symbol or substitution, where $ and backslashes have their meaning. */
void scan_expanding(struct scanner *scanner, enum shell_quoting quoting, struct shell_words *words)
{
	symbol character = scan_peek(scanner, 0);
	bool has_parenthesis = character == '$' && scan_peek(scanner, 1) == '(';

	if (character == '\\') {
		scan_backslash(scanner, quoting, words);
		return;
	}
	if (character == '$')
		scan_mark_variable(scanner, words);
	if (character != '`' && !has_parenthesis) {
		scan_literal(scanner, quoting, words);
		return;
	}

	if (character == '`')
		scan_nested_commands(scanner, 1, '`');
	else if (scan_measure_arithmetic(scanner, 1))
		scan_arithmetic(scanner, 1 + scan_measure_arithmetic(scanner, 1));
	else
		scan_nested_commands(scanner, 2, ')');
	words_add(words, '_'); /* stands for what the substitution yields */
}

static void scan_double_quotes(struct scanner *scanner, struct shell_words *words)
{
	scanner->at++;
	while (scan_peek(scanner, 0) && scan_peek(scanner, 0) != '"')
		scan_expanding(scanner, SHELL_DOUBLE_QUOTES, words);
	scan_skip(scanner, '"');
}

void scan_note_bashism(const struct scanner *scanner, const char *bashism)
{
	if (!scanner->level && !scanner->knows_bashisms)
		scanner->scan->bashism = scanner->scan->bashism ?: bashism;
}

static void scan_check_for_range(const struct scanner *scanner)
{
	char text[32];

	if (!fnmatch("{+([[:alnum:]])..+([[:alnum:]])}*",
		     shell_word_text(scanner->text + scanner->at, text, sizeof(text)),
		     FNM_EXTMATCH))
		scan_note_bashism(scanner, "{A..B}");
}

void scan_word(struct scanner *scanner, symbol closer, struct shell_words *words)
{
	symbol character;

	while ((character = scan_peek(scanner, 0)) && character != closer &&
	       !symbol_is_in(character, " \t\n;&|<>()")) {
		bool has_dollar_quotes = character == '$' && scan_peek(scanner, 1) == '\'';

		if (has_dollar_quotes)
			scan_note_bashism(scanner, "$'...'");
		if (character == '{')
			scan_check_for_range(scanner);

		if (has_dollar_quotes && scanner->knows_bashisms) {
			scanner->at++;
			scan_single_quotes(scanner, SHELL_DOLLAR_QUOTES, words);
		} else if (character == '\'') {
			scan_single_quotes(scanner, SHELL_SINGLE_QUOTES, words);
		} else if (character == '"') {
			scan_double_quotes(scanner, words);
		} else {
			scan_expanding(scanner, SHELL_BARE, words);
		}
	}
	words_add(words, 0);
}

/* A word is never longer than its text, and takes one more symbol for its end. */
struct shell_words scan_new_words(struct scanner *scanner)
{
	struct shell_words words = { calloc(2 * scanner->length + 2, sizeof(symbol)), 0 };

	if (!words.symbols) {
		scanner->err = -ENOMEM;
		scanner->at = scanner->length;
	}
	return words;
}

void words_free(struct shell_words *words)
{
	free(words->symbols);
}
