#include "cli/options.h"

#include <argp.h>

#include "base/log.h"
#include "base/text.h"
#include "host/account.h"

/* argp needs a key outside the range of characters for each option that has no letter. */
#define KEY_FIRST 0x100

struct parse {
	struct settings *settings;
	enum scope scope;
	char **words;
	bool wants_help;
};

static int options_key(size_t index)
{
	return settings_table[index].letter ?: KEY_FIRST + (int)index;
}

static error_t options_refuse(const struct setting *setting, const char *text, const char *problem)
{
	AUTO_FREE char *flag = setting->name ? text_format("--%s", setting->name) :
					       text_format("-%c", setting->letter);

	if (!text)
		return log_fail(EINVAL, "%s %s", flag ?: "", problem);

	return log_fail(EINVAL, "%s: '%s' %s", flag ?: "", text, problem);
}

static error_t options_on_key(int key, char *text, struct argp_state *state)
{
	struct parse *parse = state->input;

	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];
		const char *problem;

		if (key != options_key(i) || !(setting->scopes & parse->scope))
			continue;

		problem = settings_set(parse->settings, setting, text);
		return problem ? options_refuse(setting, text, problem) : 0;
	}

	if (key == ARGP_KEY_INIT) {
		/*
		 * getopt has already printed a line that names the flag. Stop argp from adding
		 * another.
		 */
		state->err_stream = NULL;
	} else if (key == ARGP_KEY_ARGS || key == 'h') {
		parse->wants_help = key == 'h';
		parse->words = state->argv + state->next;
		state->next = state->argc;
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static char *options_add_default(int key, const char *text, UNUSED void *input)
{
	for (size_t i = 0; i < settings_count; i++) {
		if (key == options_key(i) && settings_table[i].initial && text)
			return text_format("%s (default: %s)", text, settings_table[i].initial);
	}
	return (char *)text;
}

/* A hidden spelling shares its flag's key, so that --keep is not ambiguous with --keeporder. */
static int options_shared_key(size_t index, enum scope scope)
{
	const struct setting *alias = &settings_table[index];

	for (size_t i = 0; i < index && !alias->help && !alias->letter; i++) {
		const struct setting *setting = &settings_table[i];

		if (setting->scopes & scope && setting->help && setting->name &&
		    setting->parse == alias->parse && setting->offset == alias->offset &&
		    !setting->argument == !alias->argument)
			return options_key(i);
	}
	return options_key(index);
}

static struct argp_option *options_list(enum scope scope)
{
	struct argp_option *options = calloc(settings_count + 2, sizeof(*options));
	size_t count = 0;

	if (!options)
		return NULL;

	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];

		if (setting->scopes & scope)
			options[count++] = (struct argp_option){
				.name = setting->name,
				.key = setting->parse ? options_shared_key(i, scope) : 0,
				.flags = setting->help ? 0 : OPTION_HIDDEN,
				.arg = setting->argument,
				.doc = setting->help
			};
	}
	options[count] =
		(struct argp_option){ .name = "help", .key = 'h', .doc = "Print this help" };
	return options;
}

static int options_parse_words(const struct argp *argp, bool takes_command, int argc, char **argv,
			       struct parse *parse)
{
	parse->words = argv + argc;
	return -argp_parse(argp, argc, argv,
			   ARGP_NO_EXIT | ARGP_NO_HELP | (takes_command ? ARGP_IN_ORDER : 0), NULL,
			   parse);
}

static int options_parse_defaults(const struct subcommand *subcommand, const struct argp *argp,
				  char **argv, struct parse *parse)
{
	struct strings *defaults = &parse->settings->defaults;
	AUTO_FREE char **words = NULL;
	/* The defaults are in the user's files, and the first pass has found --user. */
	int err = account_borrow(parse->settings->user.text);

	settings_free(parse->settings);
	settings_init(parse->settings);
	err = err ?: subcommand->read_defaults(defaults);
	err = account_return() ?: err;
	if (err || !defaults->size)
		return err;

	words = calloc(strings_count(defaults) + 2, sizeof(*words));
	if (!words)
		return log_errno(-ENOMEM, "cannot read the options");

	words[0] = argv[0];
	argz_extract(defaults->argz, defaults->size, words + 1);
	err = options_parse_words(argp, true, (int)strings_count(defaults) + 1, words, parse);
	if (!err && *parse->words)
		err = log_fail(-EINVAL, "'%s' is not a flag", *parse->words);
	return err ? log_fail(
			     err,
			     "that is from $PARALLEL or a config file of GNU parallel. --plain ignores those") :
		     0;
}

int options_parse(const struct subcommand *subcommand, int argc, char **argv,
		  struct settings *settings, char ***words)
{
	AUTO_FREE struct argp_option *options = options_list(subcommand->scope);
	AUTO_FREE char *name = subcommand->program ? strdup(subcommand->program) :
						     text_format("highwater %s", subcommand->name);
	struct parse parse = { .settings = settings,
			       .scope = subcommand->scope,
			       .words = argv + argc };
	const struct argp argp = {
		.options = options,
		.parser = options_on_key,
		.args_doc = subcommand->usage,
		.doc = subcommand->about,
		/* Show no defaults for replay, which takes them from the trace. */
		.help_filter = subcommand->scope == SCOPE_REPLAY ? NULL : options_add_default,
	};
	int err;

	if (!options || !name)
		return log_errno(-ENOMEM, "cannot read the options");

	argv[0] = (char *)(subcommand->program ?: "highwater");
	settings_init(settings);
	err = options_parse_words(&argp, subcommand->takes_command, argc, argv, &parse);

	/*
	 * --plain may belong to the job's command, which only parsing can tell. So argv is parsed a
	 * second time, after the defaults.
	 */
	if (!err && subcommand->read_defaults && !settings->batch.plain.given)
		err = options_parse_defaults(subcommand, &argp, argv, &parse) ?:
			      options_parse_words(&argp, true, argc, argv, &parse);
	if (!err && parse.wants_help)
		argp_help(&argp, stdout, ARGP_HELP_STD_HELP & ~ARGP_HELP_EXIT_OK, name);

	*words = parse.words;
	return err ?: parse.wants_help;
}
