#include "batch/input/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/log.h"

#define MAX_SEARCH_STEPS 1000000
#define MAX_SEARCH_KIB (16 * KIB)

struct pattern {
	pcre2_code *code;
	pcre2_match_data *match;
	pcre2_match_context *limits;
};

/* Perl matches bytes, as \xa0 needs. But a character that is written out must not be cut up. */
static uint32_t pattern_options(const char *source)
{
	return mbstowcs(NULL, source, 0) < strlen(source) ? PCRE2_MATCH_INVALID_UTF : 0;
}

int pattern_compile(const char *name, const char *source, struct pattern **pattern)
{
	struct pattern *new = calloc(1, sizeof(*new));
	PCRE2_UCHAR problem[128];
	size_t offset;
	int code;

	*pattern = new;
	if (!new)
		return log_errno(-ENOMEM, "%s", name);

	new->code = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED,
				  pattern_options(source), &code, &offset, NULL);
	if (!new->code) {
		pcre2_get_error_message(code, problem, sizeof(problem));
		return log_fail(-EINVAL, "%s: '%.100s': %s", name, source, (char *)problem);
	}

	new->match = pcre2_match_data_create_from_pattern(new->code, NULL);
	new->limits = pcre2_match_context_create(NULL);
	if (!new->match || !new->limits)
		return log_errno(-ENOMEM, "%s", name);

	pcre2_set_match_limit(new->limits, MAX_SEARCH_STEPS);
	pcre2_set_heap_limit(new->limits, MAX_SEARCH_KIB);
	return 0;
}

void pattern_free(struct pattern **pattern)
{
	if (!*pattern)
		return;

	pcre2_match_context_free((*pattern)->limits);
	pcre2_match_data_free((*pattern)->match);
	pcre2_code_free((*pattern)->code);
	free(TAKE(*pattern));
}

int pattern_find(struct pattern *pattern, const char *text, size_t length, size_t from)
{
	int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, length, from,
				 PCRE2_NOTEMPTY_ATSTART, pattern->match, pattern->limits);

	if (result == PCRE2_ERROR_NOMATCH)
		return -ENOENT;

	return result < 0 ? -E2BIG : 0;
}

bool pattern_matches_empty(struct pattern *pattern)
{
	return pcre2_match(pattern->code, (PCRE2_SPTR) "", 0, 0, 0, pattern->match,
			   pattern->limits) >= 0;
}

size_t pattern_group_count(const struct pattern *pattern)
{
	return pcre2_get_ovector_count(pattern->match) - 1;
}

struct pattern_span pattern_group(const struct pattern *pattern, size_t group)
{
	const size_t *offsets = pcre2_get_ovector_pointer(pattern->match) + 2 * group;

	return offsets[0] == PCRE2_UNSET ? (struct pattern_span){ 0 } :
					   (struct pattern_span){ offsets[0], offsets[1] };
}
