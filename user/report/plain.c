/* The report as text. */
#include <inttypes.h>

#include "base/units.h"
#include "report/describe.h"
#include "report/failures.h"

static void plain_write_failures(const struct report *report, FILE *out)
{
	uint64_t count = failures_count(report);

	if (count)
		fputs("\nWhat failed\n", out);

	for (uint64_t i = 0; i < MIN(count, FAILURES_NAMED); i++) {
		const struct past_failure *failure = failures_at(report, i);
		const char *last_line = failures_last_line(failure);
		struct phrase cause;

		fprintf(out, "  %s: %s\n", failure->name, failures_cause(failure, &cause));
		if (*last_line)
			fprintf(out, "    | %s\n", last_line);
	}
	if (count > FAILURES_NAMED)
		fprintf(out, "  and %" PRIu64 " more, which 'highwater failures' lists\n",
			count - FAILURES_NAMED);
}

static void plain_write_findings(const struct report *report, FILE *out)
{
	if (report->finding_count)
		fputs("\nWhat slowed the batch or lost results, largest first\n", out);
	else if (report->stats.done.attempts)
		fputs("\nNo setting cost the batch any significant time.\n", out);

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		fprintf(out, "%9s  %s.\n%9s  %s.\n", describe_cost(finding).text,
			finding->description.text, "", finding->advice.text);
	}
}

static void plain_write_whatifs(const struct report *report, FILE *out)
{
	if (report->whatif_count)
		fputs("\nWhat the same jobs would take, by simulation\n", out);

	for (size_t i = 0; i < report->whatif_count; i++) {
		const struct whatif *whatif = &report->whatifs[i];

		fprintf(out, "  %-20s%8s  %s\n", describe_change(whatif).text,
			DURATION(whatif->wall_ns), describe_gain(report, whatif).text);
	}
}

static void plain_write_predictors(const struct report *report, FILE *out)
{
	if (!report->stats.done.attempts || report->stats.is_build)
		return;

	fputs("\nWhat predicts a job's time\n", out);
	for (enum predictor predictor = 0; predictor < PREDICTORS; predictor++)
		fprintf(out, "  %-20s%s\n", predictor_labels[predictor],
			describe_fit(&report->stats, predictor).text);
}

static void plain_write_runs(const struct report *report, FILE *out)
{
	if (report->runs.count < 2)
		return;

	fputs("\nRuns\n", out);
	for_each_run(run, &report->runs) {
		struct policy_totals totals = report_run_totals(run);

		fprintf(out, "  %-20s%s on %s: %s after %s, %" PRIu64 " done\n",
			describe_run(run).text, describe_start(run).text, run->host,
			batch_state_names[report_run_state(run)], DURATION(run->wall_ns),
			totals.done);
	}
}

static void plain_write_others(const struct report *report, FILE *out)
{
	if (report->others.count)
		fputs("\nOther commands in this state, for 'highwater report KEY'\n", out);

	for_each_run(run, &report->others)
		fprintf(out, "  %016" PRIx64 "    %s\n", run->key, describe_command(run));
}

int report_write_text(const struct report *report, FILE *out)
{
	AUTO_FREE char *totals = summary_line(&report->stats.summary);
	struct phrase state = describe_state(report), needs;
	int err;

	if (!totals)
		return -ENOMEM;

	if (report->longest_run)
		fprintf(out, "%s\n%s\n", describe_command(report->longest_run),
			describe_settings(report).text);
	if (*state.text)
		fprintf(out, "%s\n", state.text);
	if (!report->longest_run)
		return 0;

	fprintf(out, "%s\n%s\n", totals, describe_underuse(report).text);
	needs = describe_needs(report);
	if (*needs.text)
		fprintf(out, "%s\n", needs.text);
	plain_write_failures(report, out);
	plain_write_findings(report, out);
	err = report_write_memory_tables(report, TABLE_TEXT, out);
	plain_write_whatifs(report, out);
	plain_write_predictors(report, out);
	plain_write_runs(report, out);
	plain_write_others(report, out);
	return err;
}
