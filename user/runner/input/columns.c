#include "runner/input/columns.h"

#include <ctype.h>

#include "base/log.h"
#include "base/text.h"

/* Returns the POSIX form of a Perl escape, or NULL if it stays as it is. */
static const char *columns_translate_escape(char letter, bool in_brackets)
{
	switch (letter) {
	case 't':
		return "\t";
	case 'n':
		return "\n";
	case 'r':
		return "\r";
	case 'd':
		return in_brackets ? "0-9" : "[0-9]";
	case 's':
		return in_brackets ? "[:space:]" : NULL;
	case 'w':
		return in_brackets ? "[:alnum:]_" : NULL;
	default:
		return NULL;
	}
}

/* GNU parallel takes a Perl pattern. Returns false if that has no POSIX form. */
static bool columns_translate(const char *pattern, FILE *out)
{
	bool in_brackets = false;

	for (const char *next = pattern; *next; next++) {
		const char *escape =
			*next == '\\' ? columns_translate_escape(next[1], in_brackets) : NULL;
		bool is_escape = *next == '\\' && next[1];

		if (!escape && is_escape && isalnum((unsigned char)next[1]) &&
		    (in_brackets || !strchr("sSwWbB", next[1])))
			return false;
		if (!in_brackets && strchr("(*+}", *next) && next[1] == '?')
			return false;

		if (escape)
			fputs(escape, out);
		else if (is_escape && (in_brackets || strchr("<>'`", next[1])))
			fprintf(out, in_brackets && strchr("]-^", next[1]) ? "[.%c.]" : "%c",
				next[1]);
		else
			fwrite(next, 1, 1 + is_escape, out);

		in_brackets =
			*next == '[' ||
			(in_brackets && (*next != ']' || (next[-1] == ':' && next[1] == ']')));
		next += is_escape;
	}
	return true;
}

int columns_set_separator(struct column_format *format, const char *pattern)
{
	AUTO_FREE char *posix = NULL;
	char problem[100];
	size_t size;
	FILE *out = open_memstream(&posix, &size);
	bool is_known = out && columns_translate(pattern, out);
	int code;

	if (!out || fclose(out))
		return log_errno(-ENOMEM, "--colsep");
	if (!is_known)
		return log_fail(
			-EINVAL,
			"--colsep: '%s' needs Perl. It takes a POSIX pattern, with \\t, \\d, \\s and \\w",
			pattern);

	code = regcomp(&format->separator, posix, REG_EXTENDED);
	if (code) {
		regerror(code, &format->separator, problem, sizeof(problem));
		return log_fail(-EINVAL, "--colsep: '%s': %s", pattern, problem);
	}

	format->splits = true;
	if (!regexec(&format->separator, "", 0, NULL, 0))
		return log_fail(
			-EINVAL,
			"--colsep: '%s' is a regular expression that matches everywhere. For a bar, write '\\|'",
			pattern);
	return 0;
}

void columns_free(struct column_format *format)
{
	if (format->splits)
		regfree(&format->separator);
}

int columns_add(const struct column_format *format, const char *line, struct strings *columns)
{
	bool more = true;
	int err = 0;

	while (more && !err) {
		AUTO_FREE char *column = NULL;
		regmatch_t separator;
		size_t start = 0, end;

		more = format->splits && !regexec(&format->separator, line, 1, &separator, 0) &&
		       separator.rm_eo;
		end = more ? (size_t)separator.rm_so : strlen(line);
		while (format->trims_left && start < end && isspace((unsigned char)line[start]))
			start++;
		while (format->trims_right && end > start && isspace((unsigned char)line[end - 1]))
			end--;

		column = strndup(line + start, end - start);
		err = strings_add(columns, column);
		line += more ? separator.rm_eo : 0;
	}
	return err;
}
