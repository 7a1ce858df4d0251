#include "batch/input/rows.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "batch/input/header.h"

#define HAS_OTHER_ROLE "Delete it, or move it if it is an item"

struct row {
	struct items *items;
	const struct source *source;
	const char *text;
	uint64_t line_number; /* 0 for a source that is held in memory */
	bool is_first, is_last;
};

/* The number of cells, without the empty ones at the end. */
static size_t rows_count_filled(const struct strings *cells)
{
	size_t count = 0, filled = 0;

	for_each_string(cell, cells) {
		count++;
		filled = text_is_blank(cell) ? filled : count;
	}
	return filled;
}

bool rows_is_empty(const void *format, const char *line)
{
	CLEANUP(strings_free) struct strings cells = { 0 };

	return !columns_add(format, line, &cells) && !rows_count_filled(&cells);
}

/* Finds a cell that a spreadsheet has quoted, or the first piece of one. */
static bool rows_has_quoted_cell(const struct strings *cells, size_t count)
{
	for_each_string(cell, cells) {
		if (!count--)
			break;
		if (*cell == '"' && (!strchr(cell + 1, '"') || cell[strlen(cell) - 1] == '"'))
			return true;
	}
	return false;
}

/* Returns why the cells do not fit the sheet's columns, or NULL. */
static const char *rows_find_misfit(const struct row *row, const struct strings *cells)
{
	const struct source *source = row->source;
	bool is_csv = row->items->column_format.csv_separator;

	if (!rows_count_filled(cells) && source->names.size)
		return "is empty";
	if (strings_count(&source->names) == 1 && strpbrk(source->names.argz, ";\t") &&
	    (is_csv || source->needed_cells))
		return "seems to have another separator";
	if (!is_csv && rows_has_quoted_cell(cells, source->needed_cells ?: SIZE_MAX))
		return "has a cell in quotes, which only --csv reads as a spreadsheet means it";
	if (strings_count(cells) < source->needed_cells)
		return "has too few cells for the command";
	if (source->names.size && rows_count_filled(cells) > source->most_cells)
		return "has more cells than the header";
	if (source->shifts_columns && strings_count(cells) > source->needed_cells)
		return "has more cells than the header";

	return NULL;
}

/* Spreadsheets have rows that are no items: the units under the header, and totals at the end. */
static const char *rows_find_other_role(const struct row *row, const struct strings *cells)
{
	if (strings_count(&row->source->names) < 2 || row->is_first == row->is_last)
		return NULL;
	if (row->is_first && !*cells->argz && !strpbrk(row->text, "0123456789"))
		return "has no first cell and no number, as a row of units has. " HAS_OTHER_ROLE;
	if (row->is_last &&
	    !fnmatch("@(?(grand )total?(s)|sum)?(:)", cells->argz, FNM_EXTMATCH | FNM_CASEFOLD))
		return "looks like the totals. " HAS_OTHER_ROLE;

	return NULL;
}

static int rows_report(const struct row *row, const char *problem, bool refuses, bool shows_header)
{
	AUTO_FREE char *header = NULL;
	AUTO_FREE char *text = NULL;
	char place[24] = "";

	if (!refuses && row->items->has_warned_of_row)
		return 0;

	if (row->line_number)
		snprintf(place, sizeof(place), ":%" PRIu64, row->line_number);
	header = shows_header ? header_describe(&row->source->names) : NULL;
	text = text_format("%s%s: the row '%.100s' %s%s%s",
			   row->source->file_name ?: "the list after :::", place, row->text,
			   problem, header ? ". " : "", header ?: "");
	if (refuses)
		return log_fail(-EINVAL, "%s", text ?: problem);

	row->items->has_warned_of_row = true;
	log_line(LOG_LEVEL_INFO,
		 "warning: %s. It runs, as in GNU parallel. 'highwater run' would not run it",
		 text ?: problem);
	return 0;
}

static int rows_check(const struct row *row)
{
	CLEANUP(strings_free) struct strings cells = { 0 };
	int err = columns_add(&row->items->column_format, row->text, &cells);
	bool refuses = !row->items->dialect.takes_items_as_they_are;
	const char *problem;

	if (err)
		return rows_report(row, columns_explain(err), true, false);
	if (!row->source->is_sheet)
		return 0;

	problem = rows_find_misfit(row, &cells);
	if (problem)
		return rows_report(row, problem, refuses, row->source->names.size);

	problem = rows_find_other_role(row, &cells);
	if (problem)
		return rows_report(row, problem, refuses, false);

	for_each_string(cell, &cells)
		lines_warn_of_blanks(&row->items->format, row->source->file_name, cell);
	return 0;
}

int rows_check_streamed(struct items *items)
{
	return rows_check(&(struct row){ items, items->sources, items->sources[0].current,
					 .line_number = lines_number(items->lines) });
}

static int rows_check_file(struct items *items)
{
	uint64_t count = saturating_sub(lines_total(items->lines), items->has_header);
	struct row row = { .items = items, .source = items->sources };
	int err = 0;

	for (uint64_t i = 0; !err && i < count; i++) {
		err = lines_await_next(items->lines, &row.text);
		row.line_number = lines_number(items->lines);
		row.is_first = !i;
		row.is_last = i + 1 == count;
		err = err ?: rows_check(&row);
	}
	items_rewind(items);
	return err;
}

static int rows_check_held(struct items *items, const struct source *source)
{
	const struct strings *values = &source->values;
	int err = 0;

	for_each_string(text, values) {
		const struct row row = { items, source, text, .is_first = text == values->argz,
					 .is_last = !argz_next(values->argz, values->size, text) };

		err = err ?: rows_check(&row);
	}
	return err;
}

/* Decides what the source's rows must have. Its columns follow `before` others. */
static void rows_set_shape(const struct items *items, struct source *source, struct column_use use,
			   size_t before)
{
	size_t width = strings_count(&source->names);
	bool is_bare_table =
		items->column_format.csv_separator && !items->dialect.takes_items_as_they_are;

	source->is_sheet = source->file_name && (width || is_bare_table);
	source->shifts_columns = width && source < items->sources + items->source_count - 1;
	if (source->shifts_columns)
		source->needed_cells = width;
	else if (width || items->source_count == 1)
		source->needed_cells = saturating_sub(use.last, before);

	/*
	 * A spreadsheet saves a title row with empty cells after it, so it can look like a header.
	 * Only a name that the command uses proves that the row is one.
	 */
	source->most_cells = use.has_names ? width : rows_count_filled(&source->names);
}

int rows_check_all(struct items *items, struct column_use use)
{
	size_t before = 0;
	int err = 0;

	if (!columns_are_split(&items->column_format))
		return 0;

	for (size_t i = 0; !err && i < items->source_count; i++) {
		struct source *source = &items->sources[i];

		rows_set_shape(items, source, use, before);
		before += strings_count(&source->names);
		if (i || !items->lines)
			err = rows_check_held(items, source);
		else if (lines_total(items->lines) != UINT64_MAX)
			err = rows_check_file(items);
		else
			items->checks_stream = true;
	}
	return err;
}
