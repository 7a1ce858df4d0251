/*
 * The state of shell_scan(), for the files that make it up. They call each other as the shell's
 * grammar nests, and MAX_NESTING bounds the depth.
 */
#pragma once

#include <ctype.h>

#include "batch/input/shell_code.h"
#include "batch/input/shell_scan.h"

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

static inline symbol scan_peek(const struct scanner *scanner, size_t ahead)
{
	return scanner->at + ahead < scanner->length ? scanner->text[scanner->at + ahead] : 0;
}

static inline bool symbol_is_in(symbol character, const char *set)
{
	return character > 0 && strchr(set, character);
}

/* The length of the variable's name at the start of the text. */
static inline size_t scan_name_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length;
}

static inline void words_add(struct shell_words *words, symbol character)
{
	if (words)
		words->symbols[words->size++] = character;
}

/* shell_word.c: each function that reads moves scanner->at past what it has read */
struct shell_site *scan_site(const struct scanner *scanner, symbol placeholder);
void scan_literal(struct scanner *scanner, enum shell_quoting quoting, struct shell_words *words);
void scan_expanding(struct scanner *scanner, enum shell_quoting quoting, struct shell_words *words);
void scan_word(struct scanner *scanner, symbol closer, struct shell_words *words);
size_t scan_measure_arithmetic(const struct scanner *scanner, size_t ahead);
void scan_arithmetic(struct scanner *scanner, size_t length);
void scan_nested_commands(struct scanner *scanner, size_t opener_length, symbol closer);
void scan_note_bashism(const struct scanner *scanner, const char *bashism);
struct shell_words scan_new_words(struct scanner *scanner);
void words_free(struct shell_words *words);

/* shell_document.c */
void scan_document_operator(struct scanner *scanner, symbol closer);
void scan_document_bodies(struct scanner *scanner);

/* shell_scan.c */
void scan_code(struct scanner *scanner, symbol *code);
void scan_commands(struct scanner *scanner, symbol closer);
