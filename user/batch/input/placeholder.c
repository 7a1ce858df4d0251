#include "batch/input/placeholder.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"

/* In the order of enum spelling, and then {out}, and then those of --plus. */
static const char *const forms[] = {
	"}",   ".}",  "/}",   "//}",   "/.}", "#}",   "%}",   "out}",
	"+/}", "+.}", "+..}", "+...}", "..}", "...}", "/..}", "/...}"
};

#define FORM_OUT SPELLINGS

static const struct template_syntax usual_syntax;

static enum template_use placeholder_use(size_t form)
{
	if (form == SPELLING_JOB)
		return TEMPLATE_JOB;
	if (form == SPELLING_SLOT)
		return TEMPLATE_SLOT;

	return form == FORM_OUT ? TEMPLATE_OUT : TEMPLATE_ITEM;
}

static bool placeholder_has_form(const struct template_syntax *syntax, size_t form)
{
	if (form < SPELLINGS)
		return !syntax->spellings[form];

	return form == FORM_OUT ? !syntax->is_gnu : syntax->has_plus;
}

/* rest is the text after the brace and the column. */
static struct placeholder placeholder_match_form(const struct template_syntax *syntax,
						 const char *text, const char *rest, long column)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if (placeholder_has_form(syntax, i) && text_starts_with(rest, forms[i]) &&
		    (rest == text + 1 || placeholder_use(i) == TEMPLATE_ITEM))
			return (struct placeholder){ placeholder_use(i), forms[i],
						     (size_t)(rest - text) + strlen(forms[i]),
						     .column = column };
	}
	return (struct placeholder){ 0 };
}

static struct placeholder placeholder_match_name(const struct template_syntax *syntax,
						 const char *text)
{
	struct placeholder found = { 0 };
	long column = 0;

	for_each_string(name, &syntax->names) {
		column++;
		if (!found.use && *name && text_starts_with(text + 1, name))
			found = placeholder_match_form(syntax, text, text + 1 + strlen(name),
						       column);
	}
	found.is_named = found.use;
	return found;
}

static struct placeholder placeholder_match_braces(struct template template, const char *text)
{
	const struct template_syntax *syntax = template.syntax ?: &usual_syntax;
	struct placeholder named = placeholder_match_name(syntax, text);
	char *rest = (char *)text + 1;
	size_t digits = strspn(rest + (*rest == '-'), "0123456789");
	long column = digits && digits < 7 ? strtol(rest, &rest, 10) : 0;

	if (template.shell && text > template.text && text[-1] == '$')
		return (struct placeholder){ 0 };
	if (named.use)
		return named;
	if ((digits && !column && !syntax->is_gnu) || (uint64_t)labs(column) > template.columns)
		return (struct placeholder){ 0 };

	return placeholder_match_form(syntax, text, rest, column);
}

static struct placeholder placeholder_match(struct template template, const char *text)
{
	struct placeholder found = { 0 };

	for (size_t i = 0; template.syntax && i < SPELLINGS; i++) {
		const char *spelling = template.syntax->spellings[i];

		if (spelling && strlen(spelling) > found.length && text_starts_with(text, spelling))
			found = (struct placeholder){ placeholder_use(i), forms[i],
						      .length = strlen(spelling) };
	}
	return found.use || *text != '{' ? found : placeholder_match_braces(template, text);
}

const char *placeholder_find(struct template template, const char *text,
			     struct placeholder *placeholder)
{
	*placeholder = (struct placeholder){ 0 };
	for (; *text; text++) {
		*placeholder = placeholder_match(template, text);
		if (placeholder->use)
			break;
	}
	return text;
}

char *placeholder_value(struct placeholder placeholder, const char *column)
{
	const char *form = placeholder.form;
	const char *slash = strrchr(column, '/');
	const char *base = slash ? slash + 1 : column;
	const char *start = *form == '/' ? base : column;
	const char *dot = base + strlen(base);

	if (!strcmp(form, "//}"))
		return file_folder(column);
	if (!strcmp(form, "+/}"))
		return strndup(column, slash ? (size_t)(slash - column) : 0);

	/* Each dot in the form stands for one extension. */
	for (const char *next = strchr(form, '.'); dot && next && *next == '.'; next++)
		dot = memrchr(base, '.', (size_t)(dot - base));

	if (*form == '+')
		return strdup(dot ? dot + 1 : "");

	return dot ? strndup(start, (size_t)(dot - start)) : strdup(start);
}

const char *placeholder_find_unsupported(struct template template, int *length)
{
	/* The rest of --plus takes Perl patterns, or concerns remote hosts. */
	static const char plus[] =
		"{@(?(-)*([0-9])[:#%/^,]*|0[#%]|choose_k|uniq|slot?(-1)|seq-1|host|ssh*|[ah]grp)}";

	for (const char *text = strchr(template.text, '{'); text; text = strchr(text + 1, '{')) {
		const char *perl_end =
			text[1] == '=' || (text[1] >= '0' && text[1] <= '9' && text[2] == '=') ?
				strstr(text + 2, "=}") :
				NULL;
		AUTO_FREE char *braced = strndup(text, strcspn(text, "}") + 1);

		*length = (int)(perl_end ? (size_t)(perl_end + 2 - text) : strcspn(text, "}") + 1);
		if (perl_end || (braced && template.syntax && template.syntax->has_plus &&
				 !placeholder_match(template, text).use &&
				 !fnmatch(plus, braced, FNM_EXTMATCH)))
			return text;
	}
	return NULL;
}
