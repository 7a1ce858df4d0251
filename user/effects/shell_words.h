/*
 * Splits text into the words that a shell would make of it, well enough to find the paths in it.
 * It runs nothing and accepts any text. What a command substitution would print is not known, so
 * the words of that command are listed instead.
 */
#pragma once

#include "base/strings.h"

/* Redirections become these words, which no path can equal in practice. */
#define SHELL_WORDS_TRUNCATE "\1>"
#define SHELL_WORDS_APPEND "\1>>"

/* This stands for each part of a word whose value is not known. */
#define SHELL_WORDS_UNKNOWN "\2"

/*
 * Removes quotes, and expands variables, ~ and patterns. parameters holds $0, $1 and so on, ends
 * with NULL, and may be NULL itself.
 */
int shell_words_split(const char *text, char *const *parameters, struct strings *words);

/* For a file of flags: it only removes quotes, and comments from a # that starts a word. */
int shell_words_split_flags(const char *text, struct strings *words);

/* Copies argv, with each @FILE replaced by the arguments in that file, as a compiler reads them. */
int shell_words_read_response_files(char *const *argv, struct strings *words);
