#include "runner/input/template.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "runner/input/shell.h"

struct placeholder {
	enum template_use use; /* 0 if there is none here */
	const char *form;      /* what follows the brace and any number */
	size_t length;
};

static struct placeholder template_match(const char *text)
{
	static const struct placeholder known[] = {
		{ TEMPLATE_ITEM, "}", 0 },   { TEMPLATE_ITEM, ".}", 0 },
		{ TEMPLATE_ITEM, "/}", 0 },  { TEMPLATE_ITEM, "//}", 0 },
		{ TEMPLATE_ITEM, "/.}", 0 }, { TEMPLATE_JOB, "#}", 0 },
		{ TEMPLATE_SLOT, "%}", 0 },  { TEMPLATE_OUT, "out}", 0 },
	};

	for (size_t i = 0; *text == '{' && i < ARRAY_SIZE(known); i++) {
		size_t start = known[i].use == TEMPLATE_ITEM && text[1] == '1' ? 2 : 1;
		struct placeholder found = known[i];

		found.length = start + strlen(found.form);
		if (!strncmp(text + start, found.form, strlen(found.form)))
			return found;
	}
	return (struct placeholder){ 0 };
}

static char *template_item_value(const char *form, const char *item)
{
	const char *slash = strrchr(item, '/');
	const char *base = slash ? slash + 1 : item;
	const char *dot = strrchr(base, '.');
	const char *start = *form == '/' ? base : item;

	if (!strcmp(form, "//}"))
		return file_folder(item);

	return dot && strchr(form, '.') ? strndup(start, (size_t)(dot - start)) : strdup(start);
}

static char *template_value(struct placeholder placeholder, const struct template_values *values)
{
	if (placeholder.use == TEMPLATE_ITEM)
		return template_item_value(placeholder.form, values->item);
	if (placeholder.use == TEMPLATE_OUT)
		return strdup(values->out ?: "{out}");

	return text_format("%" PRIu64,
			   placeholder.use == TEMPLATE_JOB ? values->job : values->slot);
}

/* Finds the next placeholder, or the end. origin is the start of the whole text. */
static const char *template_next(const char *origin, const char *text, bool shell,
				 struct placeholder *placeholder)
{
	for (text = strchrnul(text, '{'); *text; text = strchrnul(text + 1, '{')) {
		*placeholder = template_match(text);
		if (placeholder->use && !(shell && text > origin && text[-1] == '$'))
			return text;
	}
	*placeholder = (struct placeholder){ 0 };
	return text;
}

unsigned int template_uses(const char *text, bool shell)
{
	struct placeholder placeholder;
	unsigned int uses = 0;

	for (const char *next = text; *next; next += placeholder.length) {
		next = template_next(text, next, shell, &placeholder);
		uses |= placeholder.use;
	}
	return uses;
}

size_t template_prefix_length(const char *text)
{
	struct placeholder placeholder;

	return (size_t)(template_next(text, text, false, &placeholder) - text);
}

/* With a script, the pieces go there, and otherwise to out. */
static int template_write(const char *text, const struct template_values *values, FILE *out,
			  struct shell_script *script)
{
	struct placeholder placeholder;

	for (const char *next = text; *next; next += placeholder.length) {
		const char *literal = next;
		AUTO_FREE char *value = NULL;

		next = template_next(text, next, script, &placeholder);
		value = placeholder.use ? template_value(placeholder, values) : NULL;
		if (placeholder.use && !value)
			return -ENOMEM;

		if (script)
			shell_add(script, literal, (size_t)(next - literal), value);
		else
			fprintf(out, "%.*s%s", (int)(next - literal), literal, value ?: "");
	}
	return 0;
}

char *template_expand(const char *text, const struct template_values *values)
{
	AUTO_FREE char *expanded = NULL;
	char *buffer = NULL;
	size_t size;
	FILE *out = open_memstream(&buffer, &size);
	int err;

	if (!out)
		return NULL;

	err = template_write(text, values, out, NULL);
	expanded = text_close(out, &buffer);
	return err ? NULL : TAKE(expanded);
}

char *template_expand_shell(const char *text, const struct template_values *values)
{
	AUTO_FREE char *expanded = NULL;
	struct shell_script script;
	int err = shell_begin(&script) ?: template_write(text, values, NULL, &script);

	expanded = shell_end(&script);
	return err ? NULL : TAKE(expanded);
}
