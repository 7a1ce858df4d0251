#include "report/table.h"

#include "base/text.h"
#include "report/chart.h"

void table_add_cells(struct table *table, const char *const *cells)
{
	for (; *cells; cells++)
		table->err = table->err ?: strings_add(&table->cells, *cells);
}

static size_t table_count_columns(const struct table *table)
{
	return strlen(table->columns) ?: 1;
}

/* Inside a code span only a backtick and a table's bar have a meaning. */
void table_write_code(const char *text, FILE *out)
{
	if (text_is_blank(text))
		return;

	fputc('`', out);
	for (const char *next = text; *next; next++) {
		if (*next == '`' || (*next == '|' && next > text && next[-1] == '\\'))
			fprintf(out, "\\x%02x", *next);
		else
			fprintf(out, "%s%c", *next == '|' ? "\\" : "", *next);
	}
	fputc('`', out);
}

/* Only the last column may have a user's text, which need not be a column wide for each byte. */
static void table_write_text(const struct table *table, FILE *out)
{
	size_t count = table_count_columns(table), index = 0;
	int widths[TABLE_MAX_COLUMNS] = { 0 };

	for_each_string(cell, &table->cells) {
		widths[index % count] = MAX(widths[index % count], (int)strlen(cell));
		index++;
	}

	fprintf(out, "\n%s\n", table->title);
	for_each_string(cell, &table->cells) {
		size_t column = index++ % count;
		bool is_last = column + 1 == count;

		if (table->columns[column] == 'f')
			fprintf(out, "  %*s", widths[column], cell);
		else
			fprintf(out, "  %-*s", is_last ? 0 : widths[column], cell);
		if (is_last)
			fputc('\n', out);
	}
	if (table->note)
		fprintf(out, "  %s\n", table->note);
}

static void table_write_markdown(const struct table *table, FILE *out)
{
	size_t count = table_count_columns(table), index = 0;

	fprintf(out, "\n### %s\n\n", table->title);
	for_each_string(cell, &table->cells) {
		fputs("| ", out);
		if (index >= count && table->columns[index % count] == 'u')
			table_write_code(cell, out);
		else
			fputs(cell, out);
		fputs(++index % count ? " " : " |\n", out);

		for (size_t i = 0; index == count && i < count; i++)
			fprintf(out, "|--%c%s", table->columns[i] == 'f' ? ':' : '-',
				i + 1 == count ? "|\n" : "");
	}
	if (table->note)
		fprintf(out, "\n%s\n", table->note);
}

static void table_write_html(const struct table *table, FILE *out)
{
	size_t count = table_count_columns(table), index = 0;

	fprintf(out, "<h2>%s</h2>\n<table>", table->title);
	for_each_string(cell, &table->cells) {
		fprintf(out, "%s<t%c%s>", index % count ? "" : "\n<tr>", index < count ? 'h' : 'd',
			table->columns[index % count] == 'f' ? " class='figure'" : "");
		chart_write_escaped(cell, out);
		index++;
	}
	fputs("\n</table>\n", out);
	if (table->note)
		fprintf(out, "<p class='dim'>%s</p>\n", table->note);
}

int table_write(struct table *table, enum table_style style, FILE *out)
{
	static void (*const writers[])(const struct table *, FILE *) = {
		[TABLE_TEXT] = table_write_text,
		[TABLE_MARKDOWN] = table_write_markdown,
		[TABLE_HTML] = table_write_html,
	};

	if (!table->err && strings_count(&table->cells) > table_count_columns(table))
		writers[style](table, out);
	strings_free(&table->cells);
	return table->err;
}
