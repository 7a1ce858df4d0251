#include "runner/input/shell_scan.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "runner/input/shell_code.h"

#define MAX_NESTING 64
#define MAX_PENDING_DOCUMENTS 16
#define MAX_VARIABLES 32

#define IN_ARITHMETIC "it is in arithmetic, where the shell takes it for an expression"
#define IN_EVALUATED "the shell evaluates it there"
#define IN_SECOND_SHELL "a second shell reads it at a place where it cannot be quoted"

/* What becomes of each symbol in scan->pieces. */
enum edit {
	EDIT_KEEP,
	EDIT_DROP,
	EDIT_ESCAPE,
};

/* A here-document whose body starts on the next line. */
struct document {
	size_t word_from, word_until;
	char end_word[256];
	bool is_quoted, strips_tabs, is_code;
};

/* Placeholders by their numbers, from `first` up to but not including `end`. */
struct site_range {
	int first, end;
};

/* A variable that the text has given an item. */
struct variable {
	char name[64];
	struct site_range sites;
	bool is_only_item;
};

struct scanner {
	struct shell_scan *scan;
	const symbol *text;
	size_t at, length;
	unsigned char *edits;
	unsigned int level; /* 0 for the job's own shell */
	unsigned int nesting, backquotes;
	bool knows_bashisms;
	struct document documents[MAX_PENDING_DOCUMENTS];
	size_t document_count;
	struct variable variables[MAX_VARIABLES];
	size_t variable_count;
	int err;
};

/* NOLINTBEGIN(misc-no-recursion): the shell's grammar nests, and MAX_NESTING bounds the depth */
static void scan_commands(struct scanner *scanner, symbol closer);
static int scan_text(struct shell_scan *scan, struct scanner scanner);

static symbol scan_peek(const struct scanner *scanner, size_t ahead)
{
	return scanner->at + ahead < scanner->length ? scanner->text[scanner->at + ahead] : 0;
}

static bool symbol_is_in(symbol character, const char *set)
{
	return character > 0 && strchr(set, character);
}

static void words_add(struct shell_words *words, symbol character)
{
	if (words)
		words->symbols[words->size++] = character;
}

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

static struct shell_site *scan_site(const struct scanner *scanner, symbol placeholder)
{
	return &scanner->scan->sites[-1 - placeholder];
}

static void scan_add_sites(struct site_range *range, const struct shell_words *words)
{
	for (size_t i = 0; i < words->size; i++) {
		int number = -1 - words->symbols[i];

		if (number >= 0)
			*range = (struct site_range){ range->end ? range->first : number,
						      number + 1 };
	}
}

static void scan_require_plain(const struct scanner *scanner, struct site_range range,
			       const char *why)
{
	for (int number = range.first; number < range.end; number++)
		scanner->scan->sites[number].plain_only = why;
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
static void scan_literal(struct scanner *scanner, enum shell_quoting quoting,
			 struct shell_words *words)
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
static size_t scan_measure_arithmetic(const struct scanner *scanner, size_t ahead)
{
	size_t end = ahead + 2;
	int depth = 1;

	if (scan_peek(scanner, ahead) != '(' || scan_peek(scanner, ahead + 1) != '(')
		return 0;

	for (; depth && scan_peek(scanner, end); end++)
		depth += (scan_peek(scanner, end) == '(') - (scan_peek(scanner, end) == ')');
	return !depth && scan_peek(scanner, end) == ')' ? end + 1 - ahead : 0;
}

static void scan_nested_commands(struct scanner *scanner, size_t opener_length, symbol closer)
{
	scanner->at += opener_length;
	scanner->backquotes += closer == '`';
	scan_commands(scanner, closer);
	scanner->backquotes -= closer == '`';
	scan_skip(scanner, closer);
}

static void scan_arithmetic(struct scanner *scanner, size_t length)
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
	size_t length = 0;

	shell_word_text(scanner->text + scanner->at + 1 + (scan_peek(scanner, 1) == '{'), name,
			sizeof(name));
	while (isalnum((unsigned char)name[length]) || name[length] == '_')
		length++;
	name[length] = '\0';

	for (size_t i = scanner->variable_count; length && i--;) {
		if (!strcmp(name, scanner->variables[i].name)) {
			words_add(words, SYMBOL_VARIABLE + (symbol)i);
			return;
		}
	}
}

/* Moves past one symbol or substitution, where $ and backslashes have their meaning. */
static void scan_expanding(struct scanner *scanner, enum shell_quoting quoting,
			   struct shell_words *words)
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

static void scan_note_bashism(const struct scanner *scanner, const char *bashism)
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

static void scan_word(struct scanner *scanner, symbol closer, struct shell_words *words)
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
static struct shell_words scan_new_words(struct scanner *scanner)
{
	struct shell_words words = { calloc(2 * scanner->length + 2, sizeof(symbol)), 0 };

	if (!words.symbols) {
		scanner->err = -ENOMEM;
		scanner->at = scanner->length;
	}
	return words;
}

static void words_free(struct shell_words *words)
{
	free(words->symbols);
}

/* An item that reaches the code through a variable cannot be quoted for that use alone. */
static void scan_check_variables(const struct scanner *scanner, symbol *code)
{
	for (size_t i = 0; code && code[i]; i++) {
		const struct variable *variable;

		if (code[i] < SYMBOL_VARIABLE)
			continue;

		variable = &scanner->variables[code[i] - SYMBOL_VARIABLE];
		if (i || !variable->is_only_item)
			scan_require_plain(scanner, variable->sites, IN_SECOND_SHELL);
		code[i] = '_';
	}
}

static void scan_code(struct scanner *scanner, symbol *code)
{
	struct scanner inner = { .text = code,
				 .level = scanner->level + 1,
				 .nesting = scanner->nesting,
				 .knows_bashisms = true };
	bool has_placeholder = false;

	scan_check_variables(scanner, code);
	for (; code && code[inner.length]; inner.length++)
		has_placeholder |= code[inner.length] < 0;
	if (has_placeholder)
		scanner->err = scanner->err ?: scan_text(scanner->scan, inner);
}

static void scan_document_operator(struct scanner *scanner, symbol closer)
{
	CLEANUP(words_free) struct shell_words word = scan_new_words(scanner);
	struct document document = { .strips_tabs = scan_peek(scanner, 2) == '-' };

	scanner->at += 2 + document.strips_tabs;
	while (symbol_is_in(scan_peek(scanner, 0), " \t"))
		scanner->at++;
	if (!word.symbols)
		return;

	document.word_from = scanner->at;
	scan_word(scanner, closer, &word);
	document.word_until = scanner->at;
	shell_word_text(word.symbols, document.end_word, sizeof(document.end_word));
	for (size_t i = document.word_from; i < document.word_until; i++) {
		document.is_quoted |= symbol_is_in(scanner->text[i], "'\"\\");
		if (scanner->text[i] < 0)
			scanner->scan->problem =
				"a placeholder cannot be part of a here-document's end word";
	}

	if (scanner->document_count < MAX_PENDING_DOCUMENTS)
		scanner->documents[scanner->document_count++] = document;
	else
		scanner->scan->problem = "one line has too many here-documents";
}

/* Returns where the body ends, and sets *next to the start of the line after the end word. */
static size_t scan_find_document_end(const struct scanner *scanner, const struct document *document,
				     size_t *next)
{
	for (size_t line = scanner->at; line < scanner->length; line = *next) {
		const char *wanted = document->end_word;
		size_t i = line;

		while (document->strips_tabs && scanner->text[i] == '\t')
			i++;
		for (; *wanted && scanner->text[i] == (unsigned char)*wanted; i++)
			wanted++;
		for (*next = i; scanner->text[*next] && scanner->text[(*next)++] != '\n';)
			;
		if (!*wanted && (!scanner->text[i] || scanner->text[i] == '\n'))
			return line;
	}
	*next = scanner->length;
	return scanner->length;
}

/* A variable is not expanded in a quoted here-document. So its end word loses the quotes. */
static void scan_unquote_document(struct scanner *scanner, const struct document *document,
				  size_t end)
{
	bool has_placeholder = false;

	for (size_t i = scanner->at; i < end; i++)
		has_placeholder |= scanner->text[i] < 0;
	if (!has_placeholder || scanner->level)
		return;

	if (!*document->end_word || strpbrk(document->end_word, " \t;&|<>()$`'\"\\") ||
	    strchr("#-", *document->end_word))
		scanner->scan->problem =
			"a here-document with a placeholder needs a simple end word, as in <<'END'";
	for (size_t i = document->word_from; i < document->word_until; i++)
		scanner->edits[i] = symbol_is_in(scanner->text[i], "'\"\\") ? EDIT_DROP : EDIT_KEEP;
	for (size_t i = scanner->at; i < end; i++)
		scanner->edits[i] =
			symbol_is_in(scanner->text[i], "$`\\") ? EDIT_ESCAPE : EDIT_KEEP;
}

static void scan_document_body(struct scanner *scanner, const struct document *document)
{
	CLEANUP(words_free) struct shell_words body = scan_new_words(scanner);
	size_t next, end = scan_find_document_end(scanner, document, &next);

	if (document->is_quoted)
		scan_unquote_document(scanner, document, end);
	while (scanner->at < end)
		(document->is_quoted ? scan_literal : scan_expanding)(scanner, SHELL_HERE_DOCUMENT,
								      &body);
	scanner->at = MAX(scanner->at, next);
	if (document->is_code)
		scan_code(scanner, body.symbols);
}

static void scan_document_bodies(struct scanner *scanner)
{
	struct document documents[MAX_PENDING_DOCUMENTS];
	size_t count = scanner->document_count;

	/* A substitution in one body may have here-documents of its own. */
	memcpy(documents, scanner->documents, count * sizeof(*documents));
	scanner->document_count = 0;
	for (size_t i = 0; i < count; i++)
		scan_document_body(scanner, &documents[i]);
}

/* The placeholders of a here-string are added to stdin_sites. */
static void scan_redirection(struct scanner *scanner, symbol closer, struct site_range *stdin_sites)
{
	CLEANUP(words_free) struct shell_words word = { 0 };
	bool is_double = scan_peek(scanner, 0) == '<' && scan_peek(scanner, 1) == '<';

	if (is_double && scan_peek(scanner, 2) != '<') {
		scan_document_operator(scanner, closer);
		return;
	}

	while (symbol_is_in(scan_peek(scanner, 0), "<>&|"))
		scanner->at++;
	while (symbol_is_in(scan_peek(scanner, 0), " \t"))
		scanner->at++;
	if (is_double)
		word = scan_new_words(scanner);
	scan_word(scanner, closer, word.symbols ? &word : NULL);

	/* A placeholder by itself is meant to be the command. */
	if (word.size > 2)
		scan_add_sites(stdin_sites, &word);
}

static void scan_comment(struct scanner *scanner)
{
	while (scan_peek(scanner, 0) && scan_peek(scanner, 0) != '\n') {
		if (scanner->level && scan_peek(scanner, 0) < 0)
			scan_site(scanner, scan_peek(scanner, 0))->plain_only = IN_SECOND_SHELL;
		scan_literal(scanner, SHELL_BARE, NULL);
	}
}

/* The simple command that is being read. */
struct simple_command {
	struct shell_words words;
	size_t first_document;	       /* of its pipeline */
	struct site_range stdin_sites; /* those that earlier commands of the pipeline print */
	unsigned int open_cases;       /* inside `case`, a ) ends a pattern */
};

static void scan_note_assignment(struct scanner *scanner, const struct shell_words *word,
				 size_t name_length)
{
	struct variable variable = { .is_only_item = word->size == name_length + 3 };

	scan_add_sites(&variable.sites, word);
	shell_word_text(word->symbols, variable.name, MIN(name_length + 1, sizeof(variable.name)));
	if (variable.sites.end && scanner->variable_count < MAX_VARIABLES)
		scanner->variables[scanner->variable_count++] = variable;
}

static void scan_command_word(struct scanner *scanner, symbol closer,
			      struct simple_command *command)
{
	bool is_first = !command->words.size;
	char word[256];

	scan_word(scanner, closer, &command->words);
	if (!is_first)
		return;

	shell_word_text(command->words.symbols, word, sizeof(word));
	command->open_cases += !strcmp(word, "case");
	command->open_cases -= command->open_cases && !strcmp(word, "esac");
	if (!fnmatch("+([[:alnum:]_])=*", word, FNM_EXTMATCH))
		scan_note_assignment(scanner, &command->words, strcspn(word, "="));
	if (!fnmatch(
		    "@(|if|then|else|elif|do|while|until|!|{|time|command|export|local|+([[:alnum:]_])=*)",
		    word, FNM_EXTMATCH))
		command->words.size = 0;
	else if (!scanner->level)
		scanner->err = scanner->err ?: strings_add(&scanner->scan->programs, word);
}

static void scan_end_command(struct scanner *scanner, struct simple_command *command)
{
	bool is_piped = scan_peek(scanner, 0) == '|' && scan_peek(scanner, 1) != '|';
	struct site_range own = { 0 };
	bool runs_stdin;

	scan_add_sites(&own, &command->words);
	if (shell_evaluates_arguments(&command->words))
		scan_require_plain(scanner, own, IN_EVALUATED);
	if (is_piped && shell_prints_arguments(&command->words))
		scan_add_sites(&command->stdin_sites, &command->words);

	scan_code(scanner, shell_find_code(&command->words, &runs_stdin));
	if (runs_stdin)
		scan_require_plain(scanner, command->stdin_sites, IN_SECOND_SHELL);
	for (size_t i = command->first_document; i < scanner->document_count; i++)
		scanner->documents[i].is_code |= runs_stdin;

	command->words.size = 0;
	if (!is_piped) {
		command->first_document = scanner->document_count;
		command->stdin_sites = (struct site_range){ 0 };
	}
}

static void scan_separator(struct scanner *scanner, struct simple_command *command)
{
	symbol character = scan_peek(scanner, 0);

	scan_end_command(scanner, command);
	if (character == '&' && scan_peek(scanner, 1) == '>')
		scan_note_bashism(scanner, "&>");

	if (scan_measure_arithmetic(scanner, 0) && scanner->knows_bashisms)
		scan_arithmetic(scanner, scan_measure_arithmetic(scanner, 0));
	else if (character == '(')
		scan_nested_commands(scanner, 1, ')');
	else
		scanner->at++;

	if (character == '\n') {
		scan_document_bodies(scanner);
		command->first_document = 0;
	}
}

static void scan_commands(struct scanner *scanner, symbol closer)
{
	struct simple_command command = { .words = scan_new_words(scanner),
					  .first_document = scanner->document_count };
	symbol character;

	if (++scanner->nesting > MAX_NESTING) {
		scanner->scan->problem = "it is nested too deeply";
		scanner->at = scanner->length;
	}

	while ((character = scan_peek(scanner, 0)) &&
	       (character != closer || (closer == ')' && command.open_cases))) {
		if (symbol_is_in(character, " \t"))
			scanner->at++;
		else if (character == '\\' && scan_peek(scanner, 1) == '\n')
			scanner->at += 2;
		else if (character == '#')
			scan_comment(scanner);
		else if (symbol_is_in(character, "<>"))
			scan_redirection(scanner, closer, &command.stdin_sites);
		else if (symbol_is_in(character, "\n;&|()"))
			scan_separator(scanner, &command);
		else
			scan_command_word(scanner, closer, &command);
	}
	scan_end_command(scanner, &command);
	words_free(&command.words);
	scanner->nesting--;
}

static int scan_text(struct shell_scan *scan, struct scanner scanner)
{
	scanner.scan = scan;
	scan_commands(&scanner, 0);
	return scanner.err;
}
/* NOLINTEND(misc-no-recursion) */

static int scan_apply_edits(const struct scanner *scanner, struct strings *pieces)
{
	pieces->argz = malloc(2 * scanner->length + 1);
	if (!pieces->argz)
		return -ENOMEM;

	for (size_t i = 0; i <= scanner->length; i++) {
		if (scanner->edits[i] == EDIT_ESCAPE)
			pieces->argz[pieces->size++] = '\\';
		if (scanner->edits[i] != EDIT_DROP)
			pieces->argz[pieces->size++] = (char)MAX(scanner->text[i], 0);
	}
	return 0;
}

int shell_scan(const struct strings *pieces, bool knows_bashisms, struct shell_scan *scan)
{
	AUTO_FREE symbol *text = calloc(pieces->size, sizeof(*text));
	AUTO_FREE unsigned char *edits = calloc(pieces->size, 1);
	const struct scanner scanner = { .text = text,
					 .length = pieces->size - 1,
					 .edits = edits,
					 .knows_bashisms = knows_bashisms };

	*scan = (struct shell_scan){ .sites = calloc(strings_count(pieces), sizeof(*scan->sites)) };
	if (!text || !edits || !scan->sites)
		return -ENOMEM;

	for (size_t i = 0; i < scanner.length; i++)
		text[i] = (unsigned char)pieces->argz[i] ?: -1 - (symbol)scan->site_count++;
	return scan_text(scan, scanner) ?: scan_apply_edits(&scanner, &scan->pieces);
}

void shell_scan_free(struct shell_scan *scan)
{
	strings_free(&scan->pieces);
	strings_free(&scan->programs);
	free(TAKE(scan->sites));
}
