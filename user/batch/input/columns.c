#include "batch/input/columns.h"

#include <csv.h>
#include <ctype.h>

#include "base/log.h"
#include "batch/input/lines.h"

/* The groups of a pattern can repeat a line's text many times over. */
#define MAX_ROW_BYTES (8 * (size_t)LINES_MAX_BYTES)

/* A line that is being split. */
struct row {
	const struct column_format *format;
	struct strings *columns;
	bool has_ended;
	int err;
};

int columns_set_pattern(struct column_format *format, const char *pattern)
{
	int err = pattern_compile("--colsep", pattern, &format->separator);

	if (!err && pattern_matches_empty(format->separator))
		return log_fail(
			-EINVAL,
			"--colsep: '%s' is a regular expression that matches everywhere. For a bar, write '\\|'",
			pattern);
	return err;
}

int columns_set_csv(struct column_format *format, const char *separator)
{
	if (!strcmp(separator, "\\t"))
		separator = "\t";
	if (strlen(separator) != 1 || strchr("\"\r\n", *separator))
		return log_fail(
			-EINVAL,
			"--colsep: '%s': with --csv, give one character, such as ';' or '\\t'",
			separator);

	format->csv_separator = *separator;
	return 0;
}

static void columns_add_cell(struct row *row, const char *text, struct pattern_span cell)
{
	AUTO_FREE char *column = NULL;

	while (row->format->trims_left && cell.start < cell.end &&
	       isspace((unsigned char)text[cell.start]))
		cell.start++;
	while (row->format->trims_right && cell.end > cell.start &&
	       isspace((unsigned char)text[cell.end - 1]))
		cell.end--;

	column = strndup(text + cell.start, cell.end - cell.start);
	row->err = row->err ?: strings_add(row->columns, column);
}

/* As in Perl's split, what a group of the separator captures is a column too. */
static void columns_split_at_pattern(struct row *row, const char *line)
{
	struct pattern *separator = row->format->separator;
	size_t start = 0, length = strlen(line);

	while (separator && !row->err && start < length) {
		int err = row->columns->size > MAX_ROW_BYTES ?
				  -E2BIG :
				  pattern_find(separator, line, length, start);

		if (err) {
			row->err = err == -ENOENT ? 0 : err;
			break;
		}

		columns_add_cell(row, line,
				 (struct pattern_span){ start, pattern_group(separator, 0).start });
		for (size_t group = 1; group <= pattern_group_count(separator); group++)
			columns_add_cell(row, line, pattern_group(separator, group));
		start = pattern_group(separator, 0).end;
	}
	columns_add_cell(row, line, (struct pattern_span){ start, length });
}

static void columns_on_csv_cell(void *text, size_t length, void *context)
{
	struct row *row = context;

	if (row->has_ended)
		row->err = -EMSGSIZE;
	columns_add_cell(row, text, (struct pattern_span){ 0, length });
}

static void columns_on_csv_end(UNUSED int terminator, void *context)
{
	struct row *row = context;

	row->has_ended = true;
}

static int columns_is_never_space(UNUSED unsigned char character)
{
	return false;
}

static void columns_split_csv(struct row *row, const char *line)
{
	struct csv_parser parser;
	size_t length = strlen(line);

	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL);
	csv_set_delim(&parser, (unsigned char)row->format->csv_separator);
	if (!row->format->trims_left || !row->format->trims_right)
		csv_set_space_func(&parser, columns_is_never_space);

	if (csv_parse(&parser, line, length, columns_on_csv_cell, columns_on_csv_end, row) <
		    length ||
	    csv_fini(&parser, columns_on_csv_cell, columns_on_csv_end, row))
		row->err = csv_error(&parser) == CSV_EPARSE ? -EBADMSG : -ENOMEM;
	csv_free(&parser);

	/* libcsv reports nothing for a blank line. */
	if (!row->has_ended)
		columns_add_cell(row, "", (struct pattern_span){ 0 });
}

int columns_add(const struct column_format *format, const char *line, struct strings *columns)
{
	struct row row = { .format = format, .columns = columns };

	if (format->csv_separator)
		columns_split_csv(&row, line);
	else
		columns_split_at_pattern(&row, line);
	return row.err;
}

const char *columns_explain(int err)
{
	switch (err) {
	case -EBADMSG:
		return "is not CSV: a quote is out of place or is not closed, or the separator is not the one that --colsep gives";
	case -EMSGSIZE:
		return "has a line break outside quotes. 'highwater run' takes CR for the end of a row";
	case -E2BIG:
		return "is too much work for the pattern of --colsep";
	default:
		return "does not fit in memory";
	}
}
