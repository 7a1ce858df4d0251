/* Reads files that a user names, which may be anything, in bounded memory. Nothing is logged. */
#pragma once

#include "base/util.h"

/*
 * Reads a whole file into *text, which the caller frees. Returns -EFBIG past max_bytes, and -EILSEQ
 * if the file holds a NUL.
 */
int text_file_read(const char *path, size_t max_bytes, char **text);

/*
 * Reads the next line, with its newline, into *line. That starts as NULL, and the caller frees it.
 * Returns -ENODATA at the end, and -E2BIG for a line of more than 4 MiB.
 */
int text_file_read_line(FILE *file, char **line);

const char *text_file_explain(int err);
