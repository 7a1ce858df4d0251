#include "base/units.h"

#include <math.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *name;
	uint64_t factor;
};

struct quantity {
	double number;
	char unit[8];
};

/* Digits with one optional point, then a unit. strtod() alone would also take -1, 1e9 and nan. */
static bool units_split(const char *text, struct quantity *quantity)
{
	size_t length;
	char *end;

	text += strspn(text, " \t");
	length = strspn(text, "0123456789.");
	quantity->number = strtod(text, &end);
	if (!length || end != text + length || isinf(quantity->number))
		return false;

	end += strspn(end, " \t");
	length = strcspn(end, " \t\r\n");
	if (length >= sizeof(quantity->unit) || end[length + strspn(end + length, " \t\r\n")])
		return false;

	memcpy(quantity->unit, end, length);
	quantity->unit[length] = '\0';
	return true;
}

static uint64_t units_size_factor(const char *unit)
{
	static const char *const prefixes[] = { "k", "m", "g", "t", "p" };

	if (!strcasecmp(unit, "b"))
		return 1;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (strncasecmp(unit, prefixes[i], 1) != 0)
			continue;
		if (!unit[1] || !strcasecmp(unit + 1, "b") || !strcasecmp(unit + 1, "i") ||
		    !strcasecmp(unit + 1, "ib"))
			return KIB << (10 * i);
	}
	return 0;
}

const char *units_parse_size(const char *text, uint64_t *bytes)
{
	static const char *const not_a_size = "is not a size such as 512M or 1.5G";
	struct quantity size;
	uint64_t factor;

	if (!units_split(text, &size))
		return not_a_size;
	if (!*size.unit && size.number > 0)
		return "is ambiguous without a unit: add K, M, G or T";

	factor = *size.unit ? units_size_factor(size.unit) : 1;
	if (!factor)
		return not_a_size;
	if (size.number * (double)factor > (double)UNITS_MAX_BYTES)
		return "is too large: the limit is 1024T";

	*bytes = (uint64_t)round(size.number * (double)factor);
	return NULL;
}

const char *units_parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "ms", MS_NS },
		{ "", SECOND_NS },
		{ "s", SECOND_NS },
		{ "m", 60 * SECOND_NS },
		{ "min", 60 * SECOND_NS },
		{ "h", 3600 * SECOND_NS },
		{ "d", 86400 * SECOND_NS },
	};
	struct quantity duration;
	bool valid = units_split(text, &duration);

	for (size_t i = 0; valid && i < ARRAY_SIZE(units); i++) {
		if (strcasecmp(duration.unit, units[i].name) != 0)
			continue;
		if (duration.number * (double)units[i].factor > (double)UNITS_MAX_NS)
			return "is too long: the limit is 365d";

		*ns = (uint64_t)round(duration.number * (double)units[i].factor);
		return NULL;
	}
	return "is not a duration such as 100ms, 2s, 5m or 1h";
}

const char *units_parse_percent(const char *text, double *percent)
{
	struct quantity share;

	if (!units_split(text, &share) || (*share.unit && strcmp(share.unit, "%") != 0))
		return "is not a percentage such as 75%";

	*percent = share.number;
	return NULL;
}

const char *units_parse_number(const char *text, double *number)
{
	struct quantity plain;

	if (!units_split(text, &plain) || *plain.unit)
		return "is not a number such as 1.5";

	*number = plain.number;
	return NULL;
}

const char *units_parse_count(const char *text, uint64_t *count)
{
	double number;

	if (units_parse_number(text, &number) || strchr(text, '.'))
		return "is not a whole number";
	if (number > UINT32_MAX)
		return "is too large";

	*count = (uint64_t)number;
	return NULL;
}

const char *units_parse_boolean(const char *text, bool *value)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		*value = i % 2;
		if (!strcasecmp(text, words[i]))
			return NULL;
	}
	return "is neither true nor false";
}

/* Sizes stay in MiB up to five digits, so that figures close to a limit can be told apart. */
static struct unit units_choose(uint64_t bytes)
{
	if (bytes >= 100000 * MIB)
		return (struct unit){ "GiB", GIB };
	if (bytes >= MIB || !bytes)
		return (struct unit){ "MiB", MIB };
	return (struct unit){ "KiB", KIB };
}

static double units_scale(uint64_t bytes, struct unit unit)
{
	double tenths = round((double)bytes * 10 / (double)unit.factor);

	return tenths < 100 ? tenths / 10 : round(tenths / 10);
}

struct units_text units_format_size(uint64_t bytes)
{
	struct unit unit = units_choose(bytes);
	struct units_text out;

	snprintf(out.text, sizeof(out.text), "%.10g %s", units_scale(bytes, unit), unit.name);
	return out;
}

struct units_text units_format_part(uint64_t part_bytes, uint64_t whole_bytes)
{
	struct unit unit = units_choose(MAX(part_bytes, whole_bytes));
	struct units_text out;

	snprintf(out.text, sizeof(out.text), "%.10g of %.10g %s", units_scale(part_bytes, unit),
		 units_scale(whole_bytes, unit), unit.name);
	return out;
}

struct units_text units_format_past(uint64_t bytes, uint64_t line_bytes)
{
	struct units_text out = units_format_size(bytes);
	struct unit unit = units_choose(bytes);

	if (bytes > line_bytes && !strcmp(out.text, SIZE(line_bytes)))
		snprintf(out.text, sizeof(out.text), "%.1f %s",
			 ceil((double)bytes * 10 / (double)unit.factor) / 10, unit.name);
	return out;
}

struct units_text units_format_duration(uint64_t ns)
{
	double seconds = (double)ns / (double)SECOND_NS;
	struct units_text out;

	if (seconds < 0.9995)
		snprintf(out.text, sizeof(out.text), "%.0f ms", seconds * 1000);
	else if (seconds < 10)
		snprintf(out.text, sizeof(out.text), "%.2g s", seconds);
	else if (seconds < 300)
		snprintf(out.text, sizeof(out.text), "%.0f s", seconds);
	else if (seconds < 2 * 3600)
		snprintf(out.text, sizeof(out.text), "%.0f min", seconds / 60);
	else
		snprintf(out.text, sizeof(out.text), "%.1f h", seconds / 3600);
	return out;
}
