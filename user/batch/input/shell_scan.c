/* Reads lists of commands. shell_word.c and shell_document.c read their parts. */
#include "batch/input/shell_scan.h"

#include <fnmatch.h>

#include "batch/input/shell_scanner.h"

/* NOLINTBEGIN(misc-no-recursion): see shell_scanner.h */
static int scan_text(struct shell_scan *scan, struct scanner scanner);

static void scan_add_sites(struct site_range *range, const struct shell_words *words)
{
	for (size_t i = 0; words->symbols && i < words->size; i++) {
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

void scan_code(struct scanner *scanner, symbol *code)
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
	size_t name_length;
	bool is_assignment;
	char word[256];

	scan_word(scanner, closer, &command->words);
	if (!is_first)
		return;

	shell_word_text(command->words.symbols, word, sizeof(word));
	command->open_cases += !strcmp(word, "case");
	command->open_cases -= command->open_cases && !strcmp(word, "esac");
	name_length = scan_name_length(word);
	is_assignment = name_length && word[name_length] == '=';
	if (is_assignment)
		scan_note_assignment(scanner, &command->words, name_length);
	if (is_assignment ||
	    !fnmatch("@(|if|then|else|elif|do|while|until|!|{|time|command|export|local)", word,
		     FNM_EXTMATCH))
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

void scan_commands(struct scanner *scanner, symbol closer)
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
