/* highwater failures */
#include "report/failures.h"

#include "base/log.h"
#include "cli/options.h"

static int failures_main(const struct settings *settings, char **words)
{
	CLEANUP(report_free) struct report report = { 0 };
	int err;

	if (words[0] && words[1])
		return log_fail(-EINVAL,
				"failures takes at most one key. Try 'highwater failures --help'");

	err = report_load(&report, settings->state.given ? settings->state.text : NULL, words[0]) ?:
		      report_compute_stats(&report);
	if (err)
		return err;

	err = (settings->json.given ? failures_write_json : failures_write_text)(&report, stdout);
	return err ? log_errno(err, "cannot write the failures") : 0;
}

const struct subcommand subcommand_failures = {
	.name = "failures",
	.scope = SCOPE_FAILURES,
	.usage = "[KEY]",
	.about =
		"List the jobs of a batch that failed, with the cause and the end of their stderr.\v"
		"It works during the run and after it. The batch is the one that 'highwater report' shows. A "
		"job leaves the list when --resume has run it again.",
	.error_status = 255,
	.main = failures_main,
};
