#include "batch/input/template.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "batch/input/shell.h"

/* The destination of an expansion is either a shell script or a list of words. */
struct expansion {
	struct template template;
	const struct template_values *values;
	struct template_sites *sites; /* NULL if no shell reads the text */
	struct shell_script *script;
	FILE *words;
	size_t value_count;
};

static bool template_takes_all_columns(struct placeholder placeholder)
{
	return placeholder.use == TEMPLATE_ITEM && !placeholder.column;
}

unsigned int template_uses(struct template template, size_t *count)
{
	struct placeholder placeholder;
	unsigned int uses = 0;

	for (const char *next = template.text; *next; next += placeholder.length) {
		next = placeholder_find(template, next, &placeholder);
		uses |= placeholder.use | (placeholder.column ? TEMPLATE_COLUMN : 0);
		if (count && template_takes_all_columns(placeholder))
			++*count;
	}
	return uses;
}

void template_note_columns(struct template template, struct column_use *use)
{
	struct placeholder placeholder;

	for (const char *next = template.text; *next; next += placeholder.length) {
		next = placeholder_find(template, next, &placeholder);
		use->last = MAX(use->last, (size_t)MAX(placeholder.column, 0));
		use->has_names |= placeholder.is_named;
	}
}

size_t template_prefix_length(struct template template)
{
	struct placeholder placeholder;

	return (size_t)(placeholder_find(template, template.text, &placeholder) - template.text);
}

bool template_has_context(struct template template)
{
	struct placeholder placeholder;

	for (const char *next = template.text; *next; next += placeholder.length) {
		next = placeholder_find(template, next, &placeholder);
		if (template_takes_all_columns(placeholder) &&
		    ((next > template.text && !isspace((unsigned char)next[-1])) ||
		     (next[placeholder.length] &&
		      !isspace((unsigned char)next[placeholder.length]))))
			return true;
	}
	return false;
}

int template_split(struct template template, struct strings *pieces)
{
	struct placeholder placeholder;
	const char *next = template.text;
	int err;

	do {
		const char *end = placeholder_find(template, next, &placeholder);
		AUTO_FREE char *piece = strndup(next, (size_t)(end - next));

		err = strings_add(pieces, piece);
		next = end + placeholder.length;
	} while (!err && placeholder.use);
	return err;
}

/* Within the code for another shell, values are separated by a space. Elsewhere they are words. */
static void template_add_separator(const struct expansion *expansion)
{
	const struct shell_site *site = expansion->sites ? expansion->sites->next : NULL;

	if (expansion->script)
		shell_add_code(expansion->script, " ");
	else
		fputc(site && site->levels > 1 ? ' ' : '\0', expansion->words);
}

/* Frees value. */
static int template_add_value(struct expansion *expansion, char *value)
{
	const struct shell_site *site = expansion->sites ? expansion->sites->next : NULL;
	AUTO_FREE char *owned = value;
	AUTO_FREE char *quoted = NULL;

	if (!value)
		return -ENOMEM;

	expansion->value_count++;
	if (site && site->plain_only && !shell_is_plain(value))
		expansion->sites->refusal = site->plain_only;
	if (site && expansion->script) {
		shell_add_value(expansion->script, site, value);
		return 0;
	}

	if (site || expansion->template.quotes_values) {
		value = quoted =
			site ? shell_quote_for_later_shells(site, value) : shell_quote(value);
		if (!quoted)
			return -ENOMEM;
	}
	fputs(value, expansion->words);
	return 0;
}

/* If only is set, it takes the place of all the columns. */
static int template_add_placeholder(struct expansion *expansion, struct placeholder placeholder,
				    const char *only)
{
	const struct template_values *values = expansion->values;
	long wanted = placeholder.column, number = 0;
	int err = 0;

	if (placeholder.use == TEMPLATE_OUT)
		return template_add_value(expansion, strdup(values->out ?: "{out}"));
	if (placeholder.use != TEMPLATE_ITEM)
		return template_add_value(expansion,
					  text_format("%" PRIu64, placeholder.use == TEMPLATE_JOB ?
									  values->job :
									  values->slot));
	if (only && !placeholder.column)
		return template_add_value(expansion, placeholder_value(placeholder, only));

	if (wanted < 0)
		wanted += (long)strings_count(values->columns) + 1;
	for_each_string(column, values->columns) {
		if (++number > 1 && !placeholder.column)
			template_add_separator(expansion);
		if (number == wanted || !placeholder.column)
			err = err   ?:
				      template_add_value(expansion,
							 placeholder_value(placeholder, column));
	}
	return err;
}

static int template_write_range(struct expansion *expansion, const char *next, const char *end,
				const char *only)
{
	int err = 0;

	while (!err && next < end) {
		struct placeholder placeholder;
		const char *found =
			MIN(placeholder_find(expansion->template, next, &placeholder), end);

		fwrite(next, 1, (size_t)(found - next), expansion->words);
		if (found == end)
			break;

		err = template_add_placeholder(expansion, placeholder, only);
		next = found + placeholder.length;
		if (expansion->sites)
			expansion->sites->next++;
	}
	return err;
}

/*
 * Finds the next blank-separated word with a placeholder for all the columns. Returns its start, or
 * the end of the text.
 */
static const char *template_find_context(struct template template, const char *text,
					 const char **end)
{
	struct placeholder placeholder;
	const char *start = placeholder_find(template, text, &placeholder);

	while (*start && !template_takes_all_columns(placeholder))
		start = placeholder_find(template, start + placeholder.length, &placeholder);

	*end = start + placeholder.length;
	*end += strcspn(*end, " \t\n");
	while (*start && start > text && !isspace((unsigned char)start[-1]))
		start--;
	return start;
}

static int template_write_context(struct expansion *expansion, const char *start, const char *end)
{
	const struct strings *columns = expansion->values->columns;
	const struct shell_site *first = expansion->sites ? expansion->sites->next : NULL;
	int err = 0;

	if (!columns->size || start == end)
		return template_write_range(expansion, start, end, NULL);

	for_each_string(column, columns) {
		if (first)
			expansion->sites->next = first;
		if (column != columns->argz)
			template_add_separator(expansion);
		err = err ?: template_write_range(expansion, start, end, column);
	}
	return err;
}

static int template_write(struct expansion *expansion)
{
	const char *next = expansion->template.text, *end;
	int err = 0;

	if (!expansion->template.repeats_context)
		return template_write_range(expansion, next, next + strlen(next), NULL);

	for (; !err && *next; next = end) {
		const char *start = template_find_context(expansion->template, next, &end);

		err = template_write_range(expansion, next, start, NULL) ?:
			      template_write_context(expansion, start, end);
	}
	return err;
}

int template_expand_argument(struct template template, const struct template_values *values,
			     struct template_sites *sites, struct strings *words)
{
	CLEANUP(strings_free) struct strings new = { 0 };
	struct expansion expansion = { .template = template,
				       .values = values,
				       .sites = sites,
				       .words = open_memstream(&new.argz, &new.size) };
	int err = expansion.words ? template_write(&expansion) : -ENOMEM;
	bool is_gnu = template.syntax && template.syntax->is_gnu;

	if (expansion.words && fclose(expansion.words))
		err = -ENOMEM;

	/* A placeholder for a missing column yields no word, except in GNU parallel's lines. */
	if (err || (!new.size && !expansion.value_count &&*template.text && !is_gnu))
		return err;

	/* Include the NUL that open_memstream() has put after the last word. */
	new.size++;
	return strings_append(words, &new);
}

int template_expand_words(struct template template, const struct template_values *values,
			  struct strings *words)
{
	return template_expand_argument(template, values, NULL, words);
}

char *template_expand(struct template template, const struct template_values *values)
{
	CLEANUP(strings_free) struct strings words = { 0 };

	return template_expand_words(template, values, &words) ? NULL : strings_join(&words);
}

int template_expand_shell(struct template template, const struct template_values *values,
			  const struct strings *pieces, struct template_sites *sites,
			  struct shell_script *script)
{
	struct expansion expansion = { template, values, sites, .script = script };
	const char *next = template.text;
	int err = 0;

	for_each_string(piece, pieces) {
		struct placeholder placeholder;

		shell_add_code(script, piece);
		next = placeholder_find(template, next, &placeholder);
		next += placeholder.length;
		if (!placeholder.use)
			break;

		err = err ?: template_add_placeholder(&expansion, placeholder, NULL);
		sites->next++;
	}
	return err;
}
