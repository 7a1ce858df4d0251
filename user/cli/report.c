/* highwater report */
#include "report/report.h"

#include "base/log.h"
#include "base/output_file.h"
#include "cli/options.h"

static int report_save_page(const struct report *report, const char *path)
{
	int fd = output_file_open(path, O_TRUNC);
	AUTO_FCLOSE FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int err = MIN(fd, 0) ?: out ? report_write_html(report, out) : last_error();

	if (!err && (fflush(out) || ferror(out)))
		err = last_error();
	return err ? output_file_log_error(err, "--html", path) : 0;
}

static int report_print(const struct settings *settings, const struct report *report)
{
	int err = (settings->json.given	    ? report_write_json :
		   settings->markdown.given ? report_write_markdown :
					      report_write_text)(report, stdout);

	return err ? log_errno(err, "cannot write the report") : 0;
}

static int report_main(const struct settings *settings, char **words)
{
	CLEANUP(report_free) struct report report = { 0 };
	int err;

	if (words[0] && words[1])
		return log_fail(-EINVAL,
				"report takes at most one key. Try 'highwater report --help'");
	if (settings->html.given + settings->json.given + settings->markdown.given > 1)
		return log_fail(-EINVAL, "choose one of --html, --json and --markdown");
	if (settings->max_growth.given && !settings->compare.given)
		return log_fail(-EINVAL, "--max-growth needs --compare FILE");

	err = report_load(&report, settings->state.given ? settings->state.text : NULL, words[0]) ?:
		      report_compute_stats(&report);
	if (!err && settings->compare.given)
		err = report_compare(&report, settings->compare.text,
				     settings->max_growth.given ? settings->max_growth.percent :
								  INFINITY);
	err = err ?: report_simulate(&report);
	if (err)
		return err;

	report_diagnose(&report);
	err = settings->html.given ? report_save_page(&report, settings->html.text) :
				     report_print(settings, &report);
	if (err || !report.comparison.past_limit)
		return err;

	fflush(stdout);
	return log_fail(1, "%zu %s%s grown by more than %g%% (--max-growth)",
			report.comparison.past_limit, report.stats.summary.job_noun,
			report.comparison.past_limit == 1 ? " has" : "s have",
			settings->max_growth.percent);
}

const struct subcommand subcommand_report = {
	.name = "report",
	.scope = SCOPE_REPORT,
	.usage = "[KEY]",
	.about =
		"Show what a batch or a build did, how much memory it needs, and what would make it faster.\v"
		"The batch is that of the command that started last in the state folder, with all its "
		"shards and the runs that it has resumed. The report lists the key of each other command.",
	.error_status = 255,
	.main = report_main,
};
