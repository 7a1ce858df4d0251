/* Perl's patterns, through PCRE2, which bounds the size of a pattern and the work of a search. */
#pragma once

#include "base/util.h"

struct pattern;

/* Offsets in the text. */
struct pattern_span {
	size_t start, end;
};

/* Logs its errors, with name. The caller frees the pattern, even after an error. */
int pattern_compile(const char *name, const char *source, struct pattern **pattern);
void pattern_free(struct pattern **pattern);

/*
 * Finds the first match that ends after the offset `from`. Returns -ENOENT if there is none, and
 * -E2BIG if the search is too much work.
 */
int pattern_find(struct pattern *pattern, const char *text, size_t length, size_t from);

bool pattern_matches_empty(struct pattern *pattern);

/* Groups count from 1, and 0 is the whole of the last match. One that took no part is empty. */
size_t pattern_group_count(const struct pattern *pattern);
struct pattern_span pattern_group(const struct pattern *pattern, size_t group);
