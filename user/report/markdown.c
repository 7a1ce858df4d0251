/* The report as Markdown, for a CI job's summary page. */
#include "base/units.h"
#include "report/describe.h"
#include "report/failures.h"

static int markdown_write_findings(const struct report *report, FILE *out)
{
	struct table table = { .title = "What cost time or results, largest first",
			       .columns = "fww" };

	table_add(&table, "cost", "cause", "remedy");
	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		table_add(&table, describe_cost(finding).text, finding->description.text,
			  finding->advice.text);
	}
	return table_write(&table, TABLE_MARKDOWN, out);
}

int report_write_markdown(const struct report *report, FILE *out)
{
	AUTO_FREE char *totals = summary_line(&report->stats.summary);
	struct phrase state = describe_state(report), needs = describe_needs(report);

	if (!totals)
		return -ENOMEM;
	if (!report->longest_run) {
		fprintf(out, "%s\n", state.text);
		return 0;
	}

	fputs("## ", out);
	table_write_code(describe_command(report->longest_run), out);
	fprintf(out, "\n\n- %s\n- %s\n", describe_settings(report).text, totals);
	if (*state.text)
		fprintf(out, "- **%s**\n", state.text);
	if (*needs.text)
		fprintf(out, "- **%s**\n", needs.text);
	return failures_write_table(report, TABLE_MARKDOWN, out)	       ?:
		       report_write_memory_tables(report, TABLE_MARKDOWN, out) ?:
		       markdown_write_findings(report, out);
}
