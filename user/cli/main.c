/* Finds the subcommand, and turns its result into the exit status. */
#include "base/log.h"
#include "cli/config.h"
#include "cli/options.h"
#include "cli/start.h"
#include "host/account.h"
#include "version.h"

#define EXIT_OWN_ERROR 255

#define SCOPES_WITH_JOBS (SCOPE_RUN | SCOPE_PARALLEL | SCOPE_EXEC | SCOPE_BUILD)
#define SCOPES_WITHOUT_CONFIG \
	(SCOPE_SUBMIT | SCOPE_REPLAY | SCOPE_SIMULATE | SCOPE_STATUS | SCOPE_TOP | SCOPE_CONTROL)

static const struct subcommand *const subcommands[] = {
	&subcommand_run,     &subcommand_parallel, &subcommand_exec,	  &subcommand_build,
	&subcommand_submit,  &subcommand_admit,	   &subcommand_status,	  &subcommand_top,
	&subcommand_control, &subcommand_failures, &subcommand_report,	  &subcommand_doctor,
	&subcommand_replay,  &subcommand_simulate, &subcommand_incidents,
};

static void main_print_help(void)
{
	puts("Usage: highwater COMMAND [OPTION...]\n"
	     "Run memory-hungry jobs without running out of memory.\n");
	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
		printf("  %-10s%.*s\n", subcommands[i]->name,
		       (int)strcspn(subcommands[i]->about, ".\v"), subcommands[i]->about);
	puts("\n'highwater COMMAND --help' lists a command's options, and 'highwater --version'\n"
	     "prints the version.");
}

/* Root reads the default file, but one that --config names is read with the user's rights. */
static int main_load_config(const struct subcommand *subcommand, struct settings *settings)
{
	bool is_users_file = settings->config.given;
	int err;

	if (subcommand->scope & SCOPES_WITHOUT_CONFIG)
		return 0;
	if (subcommand->scope & (SCOPE_DOCTOR | SCOPE_INCIDENTS))
		return config_load_leniently(settings);

	err = is_users_file ? 0 : config_load(settings);
	if (!err && subcommand->scope & SCOPES_WITH_JOBS)
		err = account_borrow(settings->user.text);
	return err || !is_users_file ? err : config_load(settings);
}

static int main_dispatch(const struct subcommand *subcommand, int argc, char **argv)
{
	CLEANUP(settings_free) struct settings settings = { 0 };
	char **words;
	int result = options_parse(subcommand, argc, argv, &settings, &words);

	if (result > 0)
		result = 0;
	else if (!result)
		result = main_load_config(subcommand, &settings) ?:
								   subcommand->main(&settings, words);
	return result < 0 || start_flush_stdout() ? subcommand->error_status : result;
}

int main(int argc, char **argv)
{
	start_prepare_process();
	if (argc && !strcmp(basename(argv[0]), subcommand_parallel.name))
		return main_dispatch(&subcommand_parallel, argc, argv);
	if (argc < 2)
		return log_fail(EXIT_OWN_ERROR, "no command was given. Try 'highwater --help'");

	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
		if (!strcmp(argv[1], subcommands[i]->name))
			return main_dispatch(subcommands[i], argc - 1, argv + 1);
	}

	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		puts("highwater " HIGHWATER_VERSION);
	else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		main_print_help();
	else
		return log_fail(EXIT_OWN_ERROR, "'%s' is not a command. Try 'highwater --help'",
				argv[1]);

	return start_flush_stdout() ? EXIT_OWN_ERROR : 0;
}
