#include "cli/parallel_values.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/units.h"

/* Reads what follows a backslash, and moves *text past it. */
static char value_take_escape(const char **text)
{
	static const char letters[] = "tnr\\", meanings[] = "\t\n\r\\";
	const char *letter = **text ? strchr(letters, **text) : NULL;
	size_t digits = MIN(strspn(*text, "01234567"), 3);
	char code = 0;

	if (letter) {
		++*text;
		return meanings[letter - letters];
	}
	if (!digits)
		return '\\';

	while (digits--)
		code = (char)(code * 8 + *(*text)++ - '0');
	return code;
}

const char *value_escaped(UNUSED const struct setting *setting, const char *text,
			  struct value *value)
{
	AUTO_FREE char *plain = calloc(1, strlen(text) + 1);
	size_t length = 0;

	while (plain && *text) {
		char next = *text++;

		plain[length++] = (char)(next == '\\' ? value_take_escape(&text) : next);
	}
	if (plain && strlen(plain) < length && (length > 1 || setting->parse != value_delimiter))
		return "holds a NUL, which is not supported here";

	strings_free(&value->all);
	return strings_add(&value->all, plain) ? "does not fit in memory" : NULL;
}

const char *value_delimiter(const struct setting *setting, const char *text, struct value *value)
{
	return *text ? value_escaped(setting, text, value) : "is empty. For a NUL, use -0";
}

const char *value_parallel_size(UNUSED const struct setting *setting, const char *text,
				struct value *value)
{
	static const char prefixes[] = "kmgt";
	AUTO_FREE char *digits = strndup(text, strspn(text, "0123456789."));
	const char *unit = text + strspn(text, "0123456789.");
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
	bool has_i = prefix && tolower((unsigned char)unit[1]) == 'i';
	double bytes;

	if (!digits || units_parse_number(digits, &bytes) ||
	    (*unit && (!prefix || unit[1 + has_i])))
		return "is not a size such as 100000, 10k or 1.5G";

	if (prefix)
		bytes *= pow(has_i || isupper((unsigned char)*unit) ? 1024 : 1000,
			     (double)(prefix - prefixes + 1));
	if (bytes > (double)UNITS_MAX_BYTES)
		return "is too large: the limit is 1024T";

	value->number = (uint64_t)bytes;
	return NULL;
}

const char *value_niceness(UNUSED const struct setting *setting, const char *text,
			   struct value *value)
{
	bool is_negative = *text == '-';
	uint64_t size;

	if (units_parse_count(text + is_negative, &size) || size > NICENESS_OFFSET)
		return "is not a niceness from -20 to 19";

	value->number = is_negative ? NICENESS_OFFSET - size : NICENESS_OFFSET + size;
	return NULL;
}

const char *value_retries(UNUSED const struct setting *setting, const char *text,
			  struct value *value)
{
	const char *problem = units_parse_count(text, &value->number);

	value->number = value->number ?: UINT32_MAX;
	return problem;
}

const char *value_placeholder(UNUSED const struct setting *setting, const char *text,
			      UNUSED struct value *value)
{
	return *text && !strpbrk(text, " \t\n") ? NULL :
						  "cannot be a placeholder: it must be one word";
}

const char *value_header(UNUSED const struct setting *setting, const char *text,
			 struct value *value)
{
	value->number = 1;
	if (!strcmp(text, ":") || !strcmp(text, ".*\\n") ||
	    !units_parse_count(text, &value->number))
		return NULL;

	return "is not supported: give : for one line, or with --pipe a number of lines";
}

const char *value_refuse_remote(UNUSED const struct setting *setting, UNUSED const char *text,
				UNUSED struct value *value)
{
	return "is not supported: jobs run on this host only. 'highwater run --shard' divides a batch among hosts";
}

const char *value_refuse_sql(UNUSED const struct setting *setting, UNUSED const char *text,
			     UNUSED struct value *value)
{
	return "is not supported: highwater uses no SQL server";
}

const char *value_refuse_perl(UNUSED const struct setting *setting, UNUSED const char *text,
			      UNUSED struct value *value)
{
	return "is not supported: it runs Perl";
}

/* The shell function parset evaluates our stdout and ignores our status, so it would return 0. */
const char *value_refuse_parset(UNUSED const struct setting *setting, UNUSED const char *text,
				UNUSED struct value *value)
{
	puts("return 255");
	return "is not supported, and so neither are parset and env_parset";
}

const char *value_refuse_other(UNUSED const struct setting *setting, UNUSED const char *text,
			       UNUSED struct value *value)
{
	return "is a flag of GNU parallel that is not supported";
}
