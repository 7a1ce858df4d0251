#include "runner/input/template.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "runner/input/shell.h"

struct placeholder {
	enum template_use use; /* 0 if the text is not a placeholder */
	const char *form;      /* the text after the brace and the column number */
	size_t length;
	long column; /* counts from 1, or from -1 for the last; 0 means all */
};

/* The destination of an expansion: either a shell script or a list of words. */
struct expansion {
	struct shell_script *script;
	FILE *words;
	size_t values;
};

static struct placeholder template_match(struct template template, const char *text)
{
	static const struct placeholder known[] = {
		{ .use = TEMPLATE_ITEM, .form = "}" },	 { .use = TEMPLATE_ITEM, .form = ".}" },
		{ .use = TEMPLATE_ITEM, .form = "/}" },	 { .use = TEMPLATE_ITEM, .form = "//}" },
		{ .use = TEMPLATE_ITEM, .form = "/.}" }, { .use = TEMPLATE_JOB, .form = "#}" },
		{ .use = TEMPLATE_SLOT, .form = "%}" },	 { .use = TEMPLATE_OUT, .form = "out}" },
	};
	char *form = (char *)text + 1;
	size_t digits = strspn(form + (*form == '-'), "0123456789");
	long column = digits && digits < 7 ? strtol(form, &form, 10) : 0;

	if ((digits && !column) || (uint64_t)labs(column) > template.columns ||
	    (template.shell && text > template.text && text[-1] == '$'))
		return (struct placeholder){ 0 };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (text_starts_with(form, known[i].form) &&
		    (!column || known[i].use == TEMPLATE_ITEM))
			return (struct placeholder){ known[i].use, known[i].form,
						     (size_t)(form - text) + strlen(known[i].form),
						     column };
	}
	return (struct placeholder){ 0 };
}

/* Finds the next placeholder, or the end of the text. */
static const char *template_next(struct template template, const char *text,
				 struct placeholder *placeholder)
{
	*placeholder = (struct placeholder){ 0 };
	for (text = strchrnul(text, '{'); *text; text = strchrnul(text + 1, '{')) {
		*placeholder = template_match(template, text);
		if (placeholder->use)
			break;
	}
	return text;
}

unsigned int template_uses(struct template template, size_t *count)
{
	struct placeholder placeholder;
	unsigned int uses = 0;

	for (const char *next = template.text; *next; next += placeholder.length) {
		next = template_next(template, next, &placeholder);
		uses |= placeholder.use;
		if (count && placeholder.use == TEMPLATE_ITEM && !placeholder.column)
			++*count;
	}
	return uses;
}

size_t template_prefix_length(struct template template)
{
	struct placeholder placeholder;

	return (size_t)(template_next(template, template.text, &placeholder) - template.text);
}

static char *template_column_value(const char *form, const char *column)
{
	const char *slash = strrchr(column, '/');
	const char *base = slash ? slash + 1 : column;
	const char *dot = strrchr(base, '.');
	const char *start = *form == '/' ? base : column;

	if (!strcmp(form, "//}"))
		return file_folder(column);

	return dot && strchr(form, '.') ? strndup(start, (size_t)(dot - start)) : strdup(start);
}

/* Frees value. */
static int template_add_value(struct expansion *expansion, bool first, char *value)
{
	if (!value)
		return -ENOMEM;

	if (expansion->script) {
		shell_add_code(expansion->script, " ", !first);
		shell_add_value(expansion->script, value);
	} else {
		fwrite("", 1, !first, expansion->words);
		fputs(value, expansion->words);
	}
	expansion->values++;
	free(value);
	return 0;
}

static int template_add_placeholder(struct expansion *expansion, struct placeholder placeholder,
				    const struct template_values *values)
{
	long count = (long)strings_count(values->columns), number = 0;
	long wanted = placeholder.column < 0 ? count + 1 + placeholder.column : placeholder.column;
	int err = 0;

	if (placeholder.use == TEMPLATE_OUT)
		return template_add_value(expansion, true, strdup(values->out ?: "{out}"));
	if (placeholder.use != TEMPLATE_ITEM)
		return template_add_value(expansion, true,
					  text_format("%" PRIu64, placeholder.use == TEMPLATE_JOB ?
									  values->job :
									  values->slot));

	for_each_string(column, values->columns) {
		if (++number == wanted || !placeholder.column)
			err = err   ?:
				      template_add_value(
					      expansion, placeholder.column || number == 1,
					      template_column_value(placeholder.form, column));
	}
	return err;
}

static int template_write(struct template template, const struct template_values *values,
			  struct expansion *expansion)
{
	struct placeholder placeholder;
	int err = 0;

	for (const char *next = template.text; !err && *next; next += placeholder.length) {
		const char *literal = next;

		next = template_next(template, next, &placeholder);
		if (expansion->script)
			shell_add_code(expansion->script, literal, (size_t)(next - literal));
		else
			fwrite(literal, 1, (size_t)(next - literal), expansion->words);
		if (placeholder.use)
			err = template_add_placeholder(expansion, placeholder, values);
	}
	return err;
}

int template_expand_words(struct template template, const struct template_values *values,
			  struct strings *words)
{
	CLEANUP(strings_free) struct strings new = { 0 };
	struct expansion expansion = { .words = open_memstream(&new.argz, &new.size) };
	int err = expansion.words ? template_write(template, values, &expansion) : -ENOMEM;

	if (expansion.words && fclose(expansion.words))
		err = -ENOMEM;

	/*
	 * A placeholder for a missing column yields no word. The size grows by one to include the
	 * NUL that open_memstream() has put after the last word.
	 */
	if (err || (!new.size++ && !expansion.values &&*template.text))
		return err;

	return strings_append(words, &new);
}

char *template_expand(struct template template, const struct template_values *values)
{
	CLEANUP(strings_free) struct strings words = { 0 };

	return template_expand_words(template, values, &words) ? NULL : strings_join(&words);
}

char *template_expand_shell(struct template template, const struct template_values *values,
			    bool for_show)
{
	AUTO_FREE char *expanded = NULL;
	struct shell_script script;
	int err =
		shell_begin(&script, for_show) ?:
			template_write(template, values, &(struct expansion){ .script = &script });

	expanded = shell_end(&script);
	return err ? NULL : TAKE(expanded);
}
