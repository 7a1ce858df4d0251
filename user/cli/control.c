/* highwater control */
#include "engine/control.h"

#include <limits.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/values.h"

static const struct {
	const char *name;
	setting_parser *parse; /* NULL if it takes no value */
} requests[] = {
	[CONTROL_JOBS] = { "jobs", value_jobs },
	[CONTROL_BUDGET] = { "budget", value_budget },
	[CONTROL_DRAIN] = { "drain", NULL },
	[CONTROL_CANCEL] = { "cancel", value_text },
};

/* A job is given by its number or by its name, so the runner gets both readings. */
static void control_name_job(const char *text, struct control_request *request)
{
	AUTO_FREE char *name = text_escape(text);

	snprintf(request->name, sizeof(request->name), "%s", name ?: "");
	request->number = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
}

static int control_parse(char **words, struct control_request *request)
{
	struct value value = { 0 };
	const char *problem;
	size_t kind = 0;

	while (words[0] && kind < ARRAY_SIZE(requests) &&
	       strcmp(words[0], requests[kind].name) != 0)
		kind++;
	if (!words[0] || kind == ARRAY_SIZE(requests) || !words[1] != !requests[kind].parse ||
	    (words[1] && words[2]))
		return log_fail(-EINVAL,
				"control takes one of: jobs N, budget SIZE, drain, cancel JOB");

	problem = words[1] ? requests[kind].parse(NULL, words[1], &value) : NULL;
	if (problem)
		return log_fail(-EINVAL, "%s: '%s' %s", words[0], words[1], problem);

	*request =
		(struct control_request){ CONTROL_VERSION, kind, value.number, value.percent, "" };
	if (words[1] && kind == CONTROL_CANCEL)
		control_name_job(words[1], request);
	return 0;
}

static int control_main(UNUSED const struct settings *settings, char **words)
{
	struct control_request request;
	struct control_reply reply;
	AUTO_FREE char *text = NULL;
	uint64_t pid = 0;
	bool has_pid = words[0] && !units_parse_count(words[0], &pid);
	int err;

	if (has_pid && (!pid || pid > INT_MAX))
		return log_fail(-EINVAL, "'%s' is not a pid", words[0]);

	err = control_parse(words + has_pid, &request) ?:
							 control_send((pid_t)pid, &request, &reply);
	if (err || reply.refused)
		return err ?: log_fail(-EINVAL, "%s", reply.text);

	text = text_escape(reply.text);
	puts(text ?: "");
	return 0;
}

const struct subcommand subcommand_control = {
	.name = "control",
	.scope = SCOPE_CONTROL,
	.usage = "[PID] jobs N\n[PID] budget SIZE\n[PID] drain\n[PID] cancel JOB",
	.about =
		"Change a batch while it runs.\v"
		"PID is needed only if several batches are running. Lowering the jobs or the budget stops "
		"no running job. drain starts no more jobs, and --resume runs the rest. JOB is a number "
		"or a name from 'highwater status'. Only the batch's user and root may do this.",
	.takes_command = true,
	.error_status = 255,
	.main = control_main,
};
