/* Strings. Each function that returns one allocates it, and returns NULL if it cannot. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/util.h"

PRINTF(1) char *text_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_vformat(const char *format, va_list arguments);

/* Printable UTF-8 stays, and every other byte becomes \xNN. Needs LC_CTYPE to be UTF-8. */
char *text_escape(const char *text);

/* Closes a stream from open_memstream() and returns its text. */
char *text_close(FILE *stream, char **text);

/* FNV-1a, continued from `hash`. It includes the NUL, so "a" then "b" differs from "ab". */
#define TEXT_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t text_hash(uint64_t hash, const char *text);
uint64_t text_hash_bytes(uint64_t hash, const void *data, size_t size);

static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Windows editors begin a UTF-8 file with a byte-order mark. */
static inline const char *text_skip_bom(const char *text)
{
	return strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3;
}

static inline bool text_is_blank(const char *text)
{
	return !text[strspn(text, " \t\r\n")];
}
