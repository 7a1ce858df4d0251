/* Finds the words of a command that another shell will run as code. For shell_scan.c. */
#pragma once

#include "base/util.h"

/* Text is held as symbols: a byte, or -1 - N for the Nth placeholder. It ends with 0. */
typedef int symbol;

/* The words of a simple command, without their quotes. Each ends with 0. */
struct shell_words {
	symbol *symbols;
	size_t size;
};

/* Returns the word as text, with ? for a placeholder. It is cut to fit. */
const char *shell_word_text(const symbol *word, char *text, size_t size);

/* Returns the code among the words, or NULL. It may join words in place. */
const symbol *shell_find_code(struct shell_words *words, bool *runs_stdin);
