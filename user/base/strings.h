/* A list of strings, in glibc's argz form. */
#pragma once

#include <argz.h>

#include "base/util.h"

struct strings {
	char *argz;
	size_t size;
};

#define for_each_string(it, strings)                                           \
	for (char *it = argz_next((strings)->argz, (strings)->size, NULL); it; \
	     it = argz_next((strings)->argz, (strings)->size, it))

static inline size_t strings_count(const struct strings *strings)
{
	return argz_count(strings->argz, strings->size);
}

static inline int strings_add(struct strings *strings, const char *string)
{
	return string ? -argz_add(&strings->argz, &strings->size, string) : -ENOMEM;
}

static inline int strings_append(struct strings *strings, const struct strings *more)
{
	return more->size ? -argz_append(&strings->argz, &strings->size, more->argz, more->size) :
			    0;
}

/* Joins the strings with spaces. The caller frees the result. */
static inline char *strings_join(const struct strings *strings)
{
	char *text = calloc(1, strings->size + 1);

	for (size_t i = 0; text && i + 1 < strings->size; i++)
		text[i] = (char)(strings->argz[i] ?: ' ');
	return text;
}

/* Returns pointers to the strings, and a final NULL. The caller frees only the array. */
static inline char **strings_vector(const struct strings *strings)
{
	char **vector = calloc(strings_count(strings) + 1, sizeof(*vector));

	if (vector)
		argz_extract(strings->argz, strings->size, vector);
	return vector;
}

static inline void strings_free(struct strings *strings)
{
	free(strings->argz);
	*strings = (struct strings){ 0 };
}
