/* A sentence in a fixed buffer, passed by value. Never put a user's text in one: it may not fit. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/util.h"

struct phrase {
	char text[320];
};

PRINTF(2) static inline void phrase_append(struct phrase *phrase, const char *format, ...)
{
	size_t length = strlen(phrase->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase->text + length, sizeof(phrase->text) - length, format, arguments);
	va_end(arguments);
}

#define PHRASE(...)                                \
	({                                         \
		struct phrase made = { "" };       \
		phrase_append(&made, __VA_ARGS__); \
		made;                              \
	})
