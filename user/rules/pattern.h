/* Matches the shell's patterns without libc, which the loader's hook does not have. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* *at is after the opening bracket, and is left after the closing one. */
static inline bool pattern_match_set(const char **at, const char *end, char letter)
{
	bool is_negated = **at == '!' || **at == '^';
	const char *first = *at + is_negated, *next = first;
	bool is_member = false;

	for (; next < end && (*next != ']' || next == first); next++) {
		char low = *(next += *next == '\\'), high = low;

		if (next + 2 < end && next[1] == '-' && next[2] != ']')
			high = *(next += 2);
		is_member |= letter >= low && letter <= high;
	}
	if (next >= end)
		return letter == '[';

	*at = next + 1;
	return is_member != is_negated;
}

static inline bool pattern_match_letter(const char **at, const char *end, char letter)
{
	char wanted = *(*at)++;

	if (wanted == '[')
		return pattern_match_set(at, end, letter);
	if (wanted == '\\' && *at < end)
		return *(*at)++ == letter;

	return wanted == '?' || wanted == letter;
}

/* As fnmatch() with no flags, but without classes such as [:digit:]. */
static inline bool pattern_match(const char *pattern, const char *end, const char *text)
{
	const char *after_star = NULL, *star_text = NULL;

	while (*text) {
		if (pattern < end && *pattern == '*') {
			after_star = ++pattern;
			star_text = text;
		} else if (pattern < end && pattern_match_letter(&pattern, end, *text)) {
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++star_text;
		} else {
			return false;
		}
	}
	while (pattern < end && *pattern == '*')
		pattern++;
	return pattern == end;
}

/* Returns what follows the prefix in text, or NULL if text does not start with it. */
static inline const char *pattern_skip(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix) {
		text++;
		prefix++;
	}
	return *prefix ? NULL : text;
}

static inline bool pattern_equals(const char *text, const char *other)
{
	const char *rest = pattern_skip(text, other);

	return rest && !*rest;
}

/* As strstr(). */
static inline const char *pattern_find(const char *text, const char *part)
{
	while (*text && !pattern_skip(text, part))
		text++;
	return *text ? text : NULL;
}
