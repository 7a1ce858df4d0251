#include "runner/input/shell.h"

#include "base/text.h"

/* These characters never need quoting in a shell. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./"

int shell_begin(struct shell_script *script, bool for_show)
{
	*script = (struct shell_script){ .previous = ' ', .for_show = for_show };
	script->head = open_memstream(&script->head_text, &script->head_size);
	script->body = open_memstream(&script->body_text, &script->body_size);
	return script->head && script->body ? 0 : -ENOMEM;
}

static int shell_closer(char opener)
{
	return opener == '(' ? ')' : opener == '#' ? '\n' : opener;
}

static bool shell_opens(const struct shell_script *script, char character)
{
	char inside = script->open[script->depth];

	if (inside == '"')
		return character == '`' || (character == '(' && script->previous == '$');

	return strchr("'\"`(", character) ||
	       (character == '#' && strchr(" \t\n;", script->previous));
}

static void shell_follow(struct shell_script *script, char character)
{
	char inside = script->open[script->depth];
	bool literal = inside == '\'' || inside == '#';

	if (script->escaped)
		script->escaped = false;
	else if (character == shell_closer(inside))
		script->depth--;
	else if (!literal && character == '\\')
		script->escaped = true;
	else if (!literal && shell_opens(script, character) &&
		 script->depth + 1 < sizeof(script->open))
		script->open[++script->depth] = character;
	script->previous = character;
}

static void shell_quote(FILE *out, const char *value)
{
	fputc('\'', out);
	for (; *value; value++) {
		if (*value == '\'')
			fputs("'\"'\"'", out);
		else
			fputc(*value, out);
	}
	fputc('\'', out);
}

void shell_add_code(struct shell_script *script, const char *code, size_t length)
{
	fwrite(code, 1, length, script->body);
	for (size_t i = 0; i < length; i++)
		shell_follow(script, code[i]);
}

void shell_add_value(struct shell_script *script, const char *value)
{
	char inside = script->open[script->depth];
	const char *leave = inside == '\'' ? "'" : inside == '"' && script->for_show ? "\"" : "";
	unsigned int number = script->variables;

	script->previous = '_';
	script->escaped = false;
	if (*value && !value[strspn(value, PLAIN)]) {
		fputs(value, script->body);
		return;
	}

	if (script->for_show) {
		fputs(leave, script->body);
		shell_quote(script->body, value);
		fputs(leave, script->body);
		return;
	}

	script->variables++;
	fprintf(script->head, "_hw%u=", number);
	shell_quote(script->head, value);
	fputs("; ", script->head);

	/* This expands to exactly one word, both inside and outside double quotes. */
	fprintf(script->body, "%s${_hw%u+\"$_hw%u\"}%s", leave, number, number, leave);
}

char *shell_end(struct shell_script *script)
{
	AUTO_FREE char *head = script->head ? text_close(script->head, &script->head_text) : NULL;
	AUTO_FREE char *body = script->body ? text_close(script->body, &script->body_text) : NULL;

	return head && body ? text_format("%s%s", head, body) : NULL;
}
