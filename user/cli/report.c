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
	int err = (settings->json.given ? report_write_json : report_write_text)(report, stdout);

	return err ? log_errno(err, "cannot write the report") : 0;
}

static int report_main(const struct settings *settings, char **words)
{
	CLEANUP(report_free) struct report report = { 0 };
	int err;

	if (words[0] && words[1])
		return log_fail(-EINVAL,
				"report takes at most one key. Try 'highwater report --help'");
	if (settings->html.given && settings->json.given)
		return log_fail(-EINVAL, "choose one of --html and --json");

	err = report_load(&report, settings->state.given ? settings->state.text : NULL, words[0]);
	if (err)
		return err;

	report_compute_stats(&report);
	err = report_simulate(&report);
	if (err)
		return err;

	report_diagnose(&report);
	return settings->html.given ? report_save_page(&report, settings->html.text) :
				      report_print(settings, &report);
}

const struct subcommand subcommand_report = {
	.name = "report",
	.scope = SCOPE_REPORT,
	.usage = "[KEY]",
	.about =
		"Show what a batch did, and what would make it faster.\v"
		"The batch is that of the command that started last in the state folder, with all its "
		"shards and the runs that it has resumed. The report lists the key of each other command.",
	.error_status = 255,
	.main = report_main,
};
