/* The part of shell_scan() that reads here-documents. */
#include <string.h>

#include "batch/input/shell_scanner.h"

void scan_document_operator(struct scanner *scanner, symbol closer)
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

void scan_document_bodies(struct scanner *scanner)
{
	struct document documents[MAX_PENDING_DOCUMENTS];
	size_t count = scanner->document_count;

	/* A substitution in one body may have here-documents of its own. */
	memcpy(documents, scanner->documents, count * sizeof(*documents));
	scanner->document_count = 0;
	for (size_t i = 0; i < count; i++)
		scan_document_body(scanner, &documents[i]);
}
