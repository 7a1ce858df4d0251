#include "batch/input/header.h"

#include <wchar.h>

#include "base/log.h"
#include "base/text.h"
#include "batch/input/pattern.h"

#define MAX_SHOWN_COLUMNS 30
#define MAX_NAME_CHARACTERS 256

/*
 * Group 1 is a name in braces. The alternatives before it pass over braces that are another
 * language's. This reads the command with quotes around each word that has a brace.
 */
static const char braced_name[] =
	"(?x) (?:"
	"  (?: \\$ (?: \\w+ (?:->)? )? | % | \\b exec \\s+ '? ) \\{ # shell, Perl, curl and rpm \n"
	"| \\{ (?: printf? | next(?:file)? | exit | getline | delete | return | break | continue"
	"        | chomp | say | die ) \\b                         # awk and Perl \n"
	"| \\b sed (?: \\s+ -\\w+ )* \\s+ ' [^'{]* \\{ [dpq=] \\}"
	"| \\b jq (?: \\s+ -\\S+ )* \\s+ ' [^'\"]*"
	"| (?<= [\\s(=,+] ) f (?: \" [^\"]* \" | ' [^']* ' )       # Python \n"
	"| @ \\{ (?: u | upstream | push ) \\} | \\^ \\{ (?: tree | commit ) \\} # git \n"
	"| \\\\ (?: [pPxN] | [a-z]{3,} ) \\{                       # patterns and TeX \n"
	") (*SKIP)(*FAIL)"
	"| \\{ ( (?! \\d ) (?&word) (?: [ ./-] (?&word) )* (?: [ ] \\( [^(){}]* \\) )? )"
	"  (?: // | /? \\.{0,3} ) \\}"
	"(?(DEFINE) (?<word> [\\w\\x80-\\xff]++ ) )";

char *header_describe(const struct strings *names)
{
	const char *first = names->argz ?: "";
	bool is_alone = strings_count(names) == 1;
	size_t size, shown = 0;
	char *text = NULL;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;

	fputs(is_alone ? "The only column is" : "The columns are", out);
	for_each_string(name, names) {
		if (++shown <= MAX_SHOWN_COLUMNS)
			fprintf(out, "%s '%.100s'", shown > 1 ? "," : "", name);
	}
	fputs(shown > MAX_SHOWN_COLUMNS ? " and more" : "", out);

	if (text_starts_with(first, "sep=") || strchr("#`", *first))
		fputs(". The header must be the first line", out);
	else if (is_alone && strpbrk(first, ";\t,"))
		fprintf(out, ". If these are several, give --colsep '%s'",
			strchr(first, '\t') ? "\\t" :
			strchr(first, ';')  ? ";" :
					      ",");
	else if (*first == '"')
		fputs(". For cells in quotes, add --csv", out);
	else
		fputs(", from the first line", out);
	return text_close(out, &text);
}

static bool header_is_same_name(const char *first, const char *second)
{
	wchar_t wide[2][MAX_NAME_CHARACTERS];

	return mbstowcs(wide[0], first, MAX_NAME_CHARACTERS) < MAX_NAME_CHARACTERS &&
	       mbstowcs(wide[1], second, MAX_NAME_CHARACTERS) < MAX_NAME_CHARACTERS &&
	       !wcscasecmp(wide[0], wide[1]);
}

/* Returns -ENOENT unless exactly one column has this name in another case. */
static int header_respell(struct strings *names, const char *wanted)
{
	CLEANUP(strings_free) struct strings respelled = { 0 };
	size_t matches = 0;

	for_each_string(name, names) {
		bool is_match = header_is_same_name(name, wanted);

		matches += is_match;
		if (strings_add(&respelled, is_match ? wanted : name))
			return -ENOMEM;
	}
	if (matches != 1)
		return -ENOENT;

	strings_free(names);
	return strings_append(names, &respelled);
}

static int header_refuse(const struct strings *names, const char *wanted)
{
	AUTO_FREE char *columns = header_describe(names);

	return log_fail(
		-EINVAL,
		"--header: there is no column for {%s}. %s. (If the braces are another language's, write { %s }.)",
		wanted, columns ?: "", wanted);
}

static int header_visit_names(struct pattern *pattern, struct template template,
			      struct strings *names, bool may_respell)
{
	size_t length = strlen(template.text);

	for (size_t from = 0; !pattern_find(pattern, template.text, length, from);
	     from = pattern_group(pattern, 0).end) {
		struct pattern_span span = pattern_group(pattern, 1);
		const char *brace = template.text + span.start - 1;
		AUTO_FREE char *name = strndup(brace + 1, span.end - span.start);
		struct placeholder placeholder;

		if (!name)
			return log_errno(-ENOMEM, "--header");
		if (placeholder_find(template, brace, &placeholder) == brace)
			continue;
		if (!may_respell)
			return log_fail(
				-EINVAL,
				"--header: {%s} is also written in another case. Spell each column in one way",
				name);
		if (header_respell(names, name))
			return header_refuse(names, name);
	}
	return 0;
}

static char *header_join(const struct strings *texts)
{
	CLEANUP(strings_free) struct strings words = { 0 };

	for_each_string(text, texts) {
		bool needs_quotes = strchr(text, '{') && !strchr(text, '\'');
		AUTO_FREE char *word = needs_quotes ? text_format("'%s'", text) : strdup(text);

		if (strings_add(&words, word))
			return NULL;
	}
	return strings_join(&words);
}

int header_match_names(struct template template, const struct strings *texts, struct strings *names)
{
	CLEANUP(pattern_free) struct pattern *pattern = NULL;
	AUTO_FREE char *joined = header_join(texts);
	int err = joined ? pattern_compile("--header", braced_name, &pattern) :
			   log_errno(-ENOMEM, "--header");

	/* The second visit finds a column that the templates spell in two ways. */
	template.text = joined;
	err = err ?: header_visit_names(pattern, template, names, true);
	return err ?: header_visit_names(pattern, template, names, false);
}
