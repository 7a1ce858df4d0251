/* Fits escaped text into a number of terminal columns. */
#pragma once

#include "base/util.h"

/* How many bytes from the start of the text fit. */
size_t fit_bytes(const char *text, size_t columns);

/* The same, but it ends before a space where it can. It is at least one character. */
size_t fit_words(const char *text, size_t columns);

/* Cuts out the middle, since names often differ only at the end. The caller frees it. */
char *fit_by_eliding(const char *text, size_t columns);
