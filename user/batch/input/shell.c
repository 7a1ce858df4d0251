#include "batch/input/shell.h"

#include "base/text.h"

/* These characters never need quoting in a shell. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./"

/* A value of this size is passed only once, however often it is used. */
#define LONG_VALUE_BYTES KIB

bool shell_is_plain(const char *value)
{
	return *value && !value[strspn(value, PLAIN)];
}

/* Writes the value so that a shell reads it as text at a place with this quoting. */
static void shell_write_quoted(FILE *out, const char *value, enum shell_quoting quoting)
{
	static const char *const openers[] = { "'", "\"'", "", "''", "", "" };
	static const char *const closers[] = { "'", "'\"", "", "'$'", "", "" };

	fputs(openers[quoting], out);
	for (; *value; value++) {
		if (quoting == SHELL_HERE_DOCUMENT && strchr("$`\\", *value))
			fputc('\\', out);
		if (*value == '\'' && quoting < SHELL_HERE_DOCUMENT)
			fputs("'\"'\"'", out);
		else
			fputc(*value, out);
	}
	fputs(closers[quoting], out);
}

static char *shell_quote_at(const char *value, enum shell_quoting quoting, bool needs_quotes)
{
	char *quoted = NULL;
	size_t size;
	FILE *out;

	if (shell_is_plain(value) && !needs_quotes)
		return strdup(value);

	out = open_memstream(&quoted, &size);
	if (!out)
		return NULL;

	shell_write_quoted(out, value, quoting);
	return text_close(out, &quoted);
}

char *shell_quote(const char *value)
{
	return shell_quote_at(value, SHELL_BARE, false);
}

char *shell_quote_for_later_shells(const struct shell_site *site, const char *value)
{
	char *quoted = strdup(value);

	for (unsigned int level = site->levels; quoted && !site->plain_only && level > 1; level--) {
		AUTO_FREE char *inner = quoted;

		quoted = shell_quote_at(inner, site->quoting[level - 1], site->needs_quotes);
	}
	return quoted;
}

int shell_begin(struct shell_script *script, bool for_show)
{
	*script = (struct shell_script){ .for_show = for_show };
	script->body = open_memstream(&script->body_text, &script->body_size);
	return script->body ? 0 : -ENOMEM;
}

void shell_add_code(struct shell_script *script, const char *code)
{
	fputs(code, script->body);
}

/* Returns the number of the value's variable, from 1. */
static size_t shell_add_variable(struct shell_script *script, const char *value)
{
	size_t number = 0;

	if (strlen(value) >= LONG_VALUE_BYTES) {
		for_each_string(earlier, &script->values) {
			number++;
			if (!strcmp(earlier, value))
				return number;
		}
	}
	script->err = script->err ?: strings_add(&script->values, value);
	return ++script->value_count;
}

static void shell_add_reference(struct shell_script *script, enum shell_quoting quoting,
				size_t number)
{
	bool is_in_quotes = quoting == SHELL_SINGLE_QUOTES || quoting == SHELL_DOLLAR_QUOTES;

	if (quoting >= SHELL_HERE_DOCUMENT) {
		fprintf(script->body, "${_hw%zu}", number);
		return;
	}

	/* This expands to exactly one word, both inside and outside double quotes. */
	fprintf(script->body, "%s${_hw%zu+\"$_hw%zu\"}%s%s", is_in_quotes ? "'" : "", number,
		number, quoting == SHELL_DOLLAR_QUOTES ? "$" : "", is_in_quotes ? "'" : "");
}

void shell_add_value(struct shell_script *script, const struct shell_site *site, const char *value)
{
	AUTO_FREE char *inner = shell_quote_for_later_shells(site, value);
	AUTO_FREE char *shown = inner && script->for_show ? shell_quote_at(inner, site->quoting[0],
									   site->needs_quotes) :
							    NULL;

	if (shown)
		fputs(shown, script->body);
	else if (inner && !script->for_show)
		shell_add_reference(script, site->quoting[0], shell_add_variable(script, inner));
	else
		script->err = -ENOMEM;
}

/* The assignments share the text's first line, so that line numbers in errors stay right. */
static char *shell_join_script(const struct shell_script *script, const char *body)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;

	for (size_t number = 1; number <= script->value_count; number++)
		fprintf(out, "_hw%zu=${%zu} ", number, number);
	fprintf(out, "%s%s", script->value_count ? "; set --; " : "", body);
	return text_close(out, &text);
}

int shell_end(struct shell_script *script, const char *shell, struct strings *arguments)
{
	AUTO_FREE char *body = script->body ? text_close(script->body, &script->body_text) : NULL;
	AUTO_FREE char *text = body ? shell_join_script(script, body) : NULL;
	int err = script->err ?: strings_add(arguments, text);

	if (!err && script->value_count)
		err = strings_add(arguments, shell) ?: strings_append(arguments, &script->values);
	strings_free(&script->values);
	return err;
}
