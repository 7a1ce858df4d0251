/* JSON on stdout, for status and doctor. */
#pragma once

#include <jansson.h>

#include "base/log.h"
#include "base/text.h"

/* A JSON string, escaped by text_escape() so that any bytes are valid. JSON null for NULL. */
static inline json_t *json_text(const char *text)
{
	AUTO_FREE char *escaped = text && *text ? text_escape(text) : NULL;

	return escaped ? json_string(escaped) : json_null();
}

/* Prints the value on stdout. Logs its errors. */
static inline int json_print(const json_t *value)
{
	if (json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10)) ||
	    putchar('\n') < 0)
		return log_errno(last_error(), "cannot write to stdout");

	return 0;
}
