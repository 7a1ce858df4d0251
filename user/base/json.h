/* JSON on stdout, for status and doctor. */
#pragma once

#include <jansson.h>

#include "base/log.h"
#include "base/text.h"

/* Escaped as in a message, so it is valid whatever its bytes. null if there is none. */
static inline json_t *json_text(const char *text)
{
	AUTO_FREE char *escaped = text && *text ? text_escape(text) : NULL;

	return escaped ? json_string(escaped) : json_null();
}

/* Logs. */
static inline int json_print(const json_t *value)
{
	if (json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10)) ||
	    putchar('\n') < 0)
		return log_errno(last_error(), "cannot write to stdout");

	return 0;
}
