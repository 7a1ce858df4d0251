/* Finds the words of a command that another shell will run as code. For shell_scan.c. */
#pragma once

#include "base/util.h"

/*
 * Text is held as symbols: a byte, or -1 - N for the Nth placeholder. It ends with 0. In a word,
 * SYMBOL_VARIABLE + N marks where the Nth variable that holds an item is expanded.
 */
typedef int symbol;
#define SYMBOL_VARIABLE 0x100

/* The words of a simple command, without their quotes. Each ends with 0. */
struct shell_words {
	symbol *symbols;
	size_t size;
};

/* Returns the word as text, with ? for a placeholder. It is cut to fit. */
const char *shell_word_text(const symbol *word, char *text, size_t size);

/* Returns the code among the words, or NULL. It may join words in place. */
symbol *shell_find_code(struct shell_words *words, bool *runs_stdin);

/* Whether the shell evaluates the command's arguments in a way that no quoting prevents. */
bool shell_evaluates_arguments(const struct shell_words *words);

/* Whether the command prints a placeholder together with other text. */
bool shell_prints_arguments(const struct shell_words *words);
