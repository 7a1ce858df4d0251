#include "cli/inputs.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/runner_options.h"

/* With --colsep the number of columns is not known, so any {N} up to this is a placeholder. */
#define MANY_COLUMNS 999999

static bool inputs_is_separator(const char *word)
{
	return text_starts_with(word, ":::") && !word[strspn(word, ":+")];
}

static size_t inputs_count_plain(char *const *words)
{
	size_t count = 0;

	while (words[count] && !inputs_is_separator(words[count]))
		count++;
	return count;
}

/* words points at a ::: or :::: separator, or at the final NULL. */
static int inputs_add_sources(const struct settings *settings, char **words, struct items *items)
{
	int err = 0;

	for_each_string(path, &settings->arg_file.all)
		err = err ?: items_add_file(items, path);

	while (!err && *words) {
		const char *separator = *words++;
		size_t count = inputs_count_plain(words);

		if (!strcmp(separator, ":::"))
			err = items_add_list(items, words, count);
		else if (strcmp(separator, "::::") != 0)
			err = log_fail(-EINVAL, "GNU parallel's '%s' is not supported", separator);
		else if (!count)
			err = log_fail(-EINVAL, "no file follows ::::");

		for (size_t i = 0; !err && strlen(separator) == 4 && i < count; i++)
			err = items_add_file(items, words[i]);
		words += count;
	}
	return err;
}

static int inputs_add_stdin(const struct command *command, struct items *items)
{
	if (isatty(STDIN_FILENO) && command->kind == COMMAND_FROM_ITEMS)
		return log_fail(-EINVAL, "no command was given. Try 'highwater run --help'");
	if (isatty(STDIN_FILENO))
		log_line(LOG_LEVEL_INFO,
			 "reading items from the terminal, one to a line; Ctrl-D ends them");

	return items_add_file(items, "-");
}

static int inputs_open_commands(const struct settings *settings, char **words,
				struct job_spec *job_spec, struct items *items)
{
	size_t count = inputs_count_plain(words);
	int err = inputs_add_sources(settings, words + count, items);

	if (!err && settings->colsep.given)
		err = items_split_columns(items, settings->colsep.text);

	job_spec->command.columns = settings->colsep.given ?
					    MANY_COLUMNS :
					    MAX(items->source_count, 1) * job_spec->chunk_items;
	err = err ?: command_init(&job_spec->command, words, count, settings->shell_text.text);
	if (!err && job_spec->command.kind == COMMAND_FROM_ITEMS && job_spec->chunk_items > 1)
		return log_fail(-EINVAL, "-n needs a command to give the items to");

	return err || items->source_count ? err : inputs_add_stdin(&job_spec->command, items);
}

int inputs_open(const struct settings *settings, char **words, const struct limit_rules *rules,
		struct job_spec *job_spec, struct items *items)
{
	/* --halt with a percentage needs the number of jobs before the first one starts. */
	bool reads_ahead = settings->manifest.given || settings->halt.percent > 0;

	job_spec->output = settings->output.text;
	job_spec->chunk_items = settings->max_args.number;
	items->delimiter = settings->null.given ? '\0' : '\n';
	items->request = runner_options_request(settings);
	if (reads_ahead)
		items->spool_folder = settings->dry_run.given ? P_tmpdir : settings->state.text;

	if (!settings->manifest.given)
		return inputs_open_commands(settings, words, job_spec, items) ?:
			       limit_rules_resolve(rules, &items->request, &job_spec->limits);

	if (words[0] || settings->shell_text.given || settings->arg_file.given ||
	    settings->colsep.given || job_spec->chunk_items > 1)
		return log_fail(
			-EINVAL,
			"--manifest gives the commands, so there can be no other command, items, -n or --colsep");

	job_spec->command = (struct command){ .kind = COMMAND_FROM_ITEMS, .columns = 1 };
	return items_add_manifest(items, settings->manifest.text, rules);
}
