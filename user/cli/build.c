/* highwater build */
#include "build/build.h"
#include "base/log.h"
#include "build/client/find_build.h"
#include "build/environment.h"
#include "cli/options.h"
#include "cli/runner_options.h"
#include "step_environment.h"

static int build_check_patterns(const struct strings *patterns)
{
	for_each_string(pattern, patterns) {
		if (!*pattern || strchr(pattern, '\n') || strlen(pattern) >= PATH_MAX)
			return log_fail(
				-EINVAL,
				"--step: '%.80s' is not a pattern for a program's name, such as 'protoc*'",
				pattern);
	}
	return 0;
}

/* The limits that the user has asked for are each step's. The build tool has only the budget. */
static int build_prepare(const struct settings *settings, struct setup *setup, struct build *build)
{
	char socket_name[SUBMIT_SOCKET_NAME_BYTES];
	int err = limit_rules_resolve(&setup->rules, &build->request, &build->tool.limits);

	if (err)
		return err;

	build->tool.limits = (struct limits){ .pvmem_bytes = build->tool.limits.pvmem_bytes };
	build->rules = &setup->rules;
	build->config = &setup->runner;
	setup->runner.repeatable = &settings->step.all;
	build->listen_fd = submit_socket_listen(socket_name);
	if (build->listen_fd < 0)
		return log_errno(build->listen_fd, "cannot listen for steps");

	build->history.joblog.path = settings->joblog.text;
	err = settings->joblog.given ? joblog_open(&build->history.joblog, false) : 0;
	err = err ?: environment_set_hook(socket_name, &settings->step.all);
	if (!err)
		step_history_open(&build->history,
				  settings->state.given ? settings->state.text : NULL,
				  build->tool.argv,
				  &(struct run_info){ .config = setup->runner.policy,
						      .cpus = setup->runner.cpus,
						      .items = UINT64_MAX });
	return err;
}

/* A build that must write files about its own run stays one of the other's processes. */
static bool build_can_join(const struct settings *settings, const struct setup_options *options)
{
	const char *name = getenv(STEP_BUILD_VARIABLE);
	AUTO_CLOSE int fd = name ? find_build_connect(name) : -1;

	return fd >= 0 && !settings->joblog.given && !options->summary_path &&
	       !options->record_path && !options->metrics_path;
}

static int build_join(const struct settings *settings, char **words)
{
	int err = environment_add_patterns(&settings->step.all);

	if (err)
		return log_errno(err, "cannot set the build's environment");
	if (!settings->quiet.given)
		log_line(LOG_LEVEL_INFO,
			 "highwater: joining the build that this is part of, and its budget");

	execvp(words[0], words);
	return log_fail(errno == ENOENT ? 127 : 126, "cannot run %s: %s", words[0],
			strerror(errno));
}

static int build_main(const struct settings *settings, char **words)
{
	struct build build = { .tool.argv = words,
			       .request = runner_options_request(settings),
			       .history = STEP_HISTORY_NONE };
	struct setup_options options = runner_options_setup(settings);
	struct runner_client client = build_client(&build, &options);
	AUTO_FREE char *failures_command = NULL;
	struct setup setup;
	int err;

	if (!words[0])
		return log_fail(-EINVAL, "no command was given. Try 'highwater build -- make -j'");
	if (build_check_patterns(&settings->step.all))
		return -EINVAL;
	if (build_can_join(settings, &options))
		return build_join(settings, words);

	/* On a terminal, a line replaces the build tool's progress line, which that draws again. */
	log_set_line_prefix(isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0 ?
				    "\r\033[Khighwater: " :
				    "highwater: ");
	options.error_status = subcommand_build.error_status;
	build.failures_command = failures_command = runner_options_failures_command(settings);
	err = setup_open(&setup, &options);
	setup.runner.client = client;
	err = err ?: build_prepare(settings, &setup, &build);
	err = err ?: setup_run(&setup);

	setup.result.signal = setup.result.signal ?: foreground_ending_signal(&build.tool);
	return setup_close(&setup, err ?: build_exit_status(&build));
}

const struct subcommand subcommand_build = {
	.name = "build",
	.scope = SCOPE_BUILD,
	.usage = "-- COMMAND...",
	.about =
		"Run a build or a test suite within one memory budget.\v"
		"Each compiler and linker is a job, called a step, which waits or runs again when memory is "
		"short. --mem and the other limits are each step's. Any other large process is paused until "
		"there is room.\n\n"
		"Exit status: the command's, 137 if the command itself was stopped for memory or has ignored a process that was, or 125 "
		"for an error of highwater's own.",
	.takes_command = true,
	.error_status = 125,
	.main = build_main,
};
