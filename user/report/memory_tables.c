/* The tables about memory, which every form of the report has. */
#include <inttypes.h>

#include "base/units.h"
#include "report/describe.h"

/* The JSON has all rows. */
#define MAX_ROWS 10
#define MAX_HUNGRIEST_JOBS 3

static const char *memory_tables_more(size_t count, struct phrase *note)
{
	*note = PHRASE("And %zu more, which --json lists.", count - MAX_ROWS);
	return count > MAX_ROWS ? note->text : NULL;
}

static struct phrase memory_tables_peak(uint64_t bytes, bool was_cut)
{
	return PHRASE("%s%s", was_cut ? "over " : "", SIZE(bytes));
}

static int memory_tables_growth(const struct report *report, enum table_style style, FILE *out)
{
	const struct comparison *comparison = &report->comparison;
	struct phrase note;
	struct table table = { .title = "What has grown",
			       .note = memory_tables_more(comparison->count, &note),
			       .columns = "fffu" };

	table_add(&table, "before", "now", "growth", report->stats.summary.job_noun);
	for (size_t i = 0; i < MIN(comparison->count, MAX_ROWS); i++) {
		const struct growth *growth = &comparison->all[i];

		table_add(&table, growth->is_new ? "new" : SIZE(growth->before_bytes),
			  memory_tables_peak(growth->peak_bytes, growth->was_cut).text,
			  growth->percent > 0 ? PHRASE("+%.0f%%", growth->percent).text : "-",
			  growth->name);
	}
	return table_write(&table, style, out);
}

static int memory_tables_hungriest(const struct report_stats *stats, enum table_style style,
				   FILE *out)
{
	struct table table = { .title = stats->is_build ? "The hungriest steps" :
							  "The hungriest jobs",
			       .columns = "ffu" };

	table_add(&table, "peak", "time", stats->summary.job_noun);
	for (size_t i = 0;
	     i < MIN(stats->hungriest_count, stats->is_build ? MAX_ROWS : MAX_HUNGRIEST_JOBS);
	     i++) {
		const struct past_attempt *job = stats->hungriest[i];

		table_add(&table,
			  memory_tables_peak(job->peak_bytes, reason_is_stop(job->reason)).text,
			  DURATION(job->duration_ns), job->name);
	}
	return table_write(&table, style, out);
}

static int memory_tables_stops(const struct report *report, enum table_style style, FILE *out)
{
	struct phrase note;
	struct table table = { .title = "The stops",
			       .note = memory_tables_more(report->stats.summary.totals.stops,
							  &note),
			       .columns = "fffwu" };
	size_t rows = 0;

	table_add(&table, "at", "size", "lost", "reason", report->stats.summary.job_noun);
	for_each_run(run, &report->runs) {
		for_each_attempt(attempt, run) {
			if (reason_is_stop(attempt->reason) && rows++ < MAX_ROWS)
				table_add(&table, DURATION(attempt->time.until_ns),
					  SIZE(attempt->peak_bytes), DURATION(attempt->duration_ns),
					  record_reason_name(attempt->reason), attempt->name);
		}
	}
	return table_write(&table, style, out);
}

static int memory_tables_machines(const struct report *report, enum table_style style, FILE *out)
{
	struct table table = { .title = "What it would take on other machines, by simulation",
			       .columns = "fffff" };
	struct phrase note = { "" };

	_Static_assert(REPORT_MACHINE_SIZES == 4, "each size has a column");
	table_add(&table, "CPUs");
	for (size_t i = 0; i < MIN(report->machine_count, REPORT_MACHINE_SIZES); i++)
		table_add(&table, SIZE(report->machines[i].memory_bytes));

	for (size_t i = 0; i < report->machine_count; i++) {
		const struct whatif *machine = &report->machines[i];

		if (i % REPORT_MACHINE_SIZES == 0)
			table_add(&table, PHRASE("%" PRIu64, machine->cpus).text);
		table_add(&table, machine->change ? DURATION(machine->wall_ns) : "fails");
		if (machine->caveat)
			note = PHRASE("(%s)", machine->caveat);
	}
	table.note = *note.text ? note.text : NULL;
	return table_write(&table, style, out);
}

int report_write_memory_tables(const struct report *report, enum table_style style, FILE *out)
{
	return memory_tables_growth(report, style, out)			   ?:
		       memory_tables_hungriest(&report->stats, style, out) ?:
		       memory_tables_stops(report, style, out)		   ?:
		       memory_tables_machines(report, style, out);
}
