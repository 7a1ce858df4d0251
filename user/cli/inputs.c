#include "cli/inputs.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/job_options.h"
#include "cli/runner_options.h"

/* Where the number of columns is not known, any {N} up to this is a placeholder. */
#define MANY_COLUMNS 999999

#define DEFAULT_BLOCK_BYTES MIB

/* What a separator such as ::: or ::::+ says about the words after it. */
struct separator {
	bool is_one, names_files, links;
};

static struct separator inputs_parse_separator(const struct settings *settings, const char *word)
{
	const char *const plain[] = { settings->batch.arg_sep.text ?: ":::",
				      settings->batch.arg_file_sep.text ?: "::::" };

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		const char *rest =
			text_starts_with(word, plain[i]) ? word + strlen(plain[i]) : NULL;

		if (rest && (!*rest || !strcmp(rest, "+")))
			return (struct separator){ .is_one = true,
						   .names_files = i,
						   .links = *rest };
	}
	return (struct separator){ 0 };
}

static size_t inputs_count_plain(const struct settings *settings, char *const *words)
{
	size_t count = 0;

	while (words[count] && !inputs_parse_separator(settings, words[count]).is_one)
		count++;
	return count;
}

static int inputs_add_group(struct items *items, struct separator separator, char **words,
			    size_t count)
{
	size_t first = items->source_count;
	int err = separator.names_files ? 0 : items_add_list(items, words, count);

	if (separator.names_files && !count)
		return log_fail(-EINVAL, "no file follows ::::");
	if (separator.links && !first)
		return log_fail(-EINVAL, ":::+ links items to those before it, but there are none");

	for (size_t i = 0; !err && separator.names_files && i < count; i++)
		err = items_add_file(items, words[i]);
	for (size_t i = first; i < items->source_count; i++)
		items->sources[i].is_linked = separator.links;
	return err;
}

/* words points at a separator, or at the final NULL. */
static int inputs_add_sources(const struct settings *settings, char **words, struct items *items)
{
	int err = 0;

	items->holds_all = settings->batch.shuf.given ||
			   (settings->batch.link.given && (*words || settings->arg_file.given));
	for (char **word = words; *word; word++)
		items->holds_all |= inputs_parse_separator(settings, *word).links;

	for_each_string(path, &settings->arg_file.all)
		err = err ?: items_add_file(items, path);

	while (!err && *words) {
		struct separator separator = inputs_parse_separator(settings, *words++);
		size_t count = inputs_count_plain(settings, words);

		err = inputs_add_group(items, separator, words, count);
		words += count;
	}
	return err;
}

static int inputs_check_terminal(bool has_command)
{
	if (isatty(STDIN_FILENO) && !has_command)
		return log_fail(-EINVAL, "no command was given. Try --help");
	if (isatty(STDIN_FILENO))
		log_line(LOG_LEVEL_INFO,
			 "reading items from the terminal, one to a line; Ctrl-D ends them");
	return 0;
}

static int inputs_add_blocks(const struct settings *settings, char **words, struct items *items)
{
	const struct batch_settings *batch = &settings->batch;
	const struct blocks_format format = {
		.block_bytes = batch->block.number ?: DEFAULT_BLOCK_BYTES,
		.records = batch->max_replace_args.number   ?:
				   settings->max_args.given ? settings->max_args.number :
							      0,
		.lines = batch->max_lines.number ?: 1,
		.header_lines = batch->header.number,
		.end = batch->recend.all.argz	     ?:
			       batch->recstart.given ? "" :
						       "\n",
		.start = batch->recstart.all.argz ?: "",
		.needs_keys = !items->as_parallel,
	};

	if (*words || strings_count(&settings->arg_file.all) > 1)
		return log_fail(
			-EINVAL,
			"--pipe reads stdin or one file from -a, so there can be no other items");
	if (settings->null.given || batch->delimiter.given)
		return log_fail(-EINVAL, "--pipe with -0 or -d is not supported: use --recend");
	if (batch->shuf.given || batch->eof.given || batch->skip_first_line.given)
		return log_fail(-EINVAL,
				"--pipe with --shuf, -E or --skip-first-line is not supported");
	if (format.records && !*format.end && !*format.start)
		return log_fail(-EINVAL, "-N cannot count records with an empty --recend");

	return items_add_blocks(items, settings->arg_file.text ?: "-", format);
}

static int inputs_set_format(const struct settings *settings, struct items *items)
{
	const struct batch_settings *batch = &settings->batch;
	const char *delimiter = settings->null.given ? "" : batch->delimiter.all.argz;
	const char *trim = batch->trim.text ?: settings->colsep.given ? "lr" : "n";

	items->format = delimiter || items->as_parallel ?
				(struct lines_format){ .delimiter = delimiter ?: "\n" } :
				LINES_TIDY;
	items->format.skips_blank |= batch->no_run_if_empty.given;
	items->format.last_line = batch->eof.text;
	items->format.continues = batch->max_lines.given;
	items->column_format.trims_left = strpbrk(trim, "lL");
	items->column_format.trims_right = strpbrk(trim, "rR");
	if (batch->pipe.given || (!settings->colsep.given && !batch->header.number))
		return 0;

	return columns_set_separator(&items->column_format, settings->colsep.text ?: "\t");
}

static int inputs_skip_first_line(struct items *items)
{
	if (items->has_header || items->source_count > 1)
		return log_fail(
			-EINVAL,
			"--skip-first-line is supported only with one source, and without --header");

	return items_take_header(items, NULL);
}

static int inputs_open_items(const struct settings *settings, char **words, bool has_command,
			     struct items *items, struct strings *names)
{
	int err = inputs_set_format(settings, items);

	if (settings->batch.pipe.given)
		return err ?: inputs_add_blocks(settings, words, items);

	err = err ?: inputs_add_sources(settings, words, items);
	if (!err && !items->source_count)
		err = inputs_check_terminal(has_command) ?: items_add_file(items, "-");
	if (!err && settings->batch.header.number)
		err = items_take_header(items, names);
	if (!err && settings->batch.skip_first_line.given)
		err = inputs_skip_first_line(items);
	err = err ?: items_align_sources(items, settings->batch.link.given);
	return err || !settings->batch.shuf.given ? err : items_shuffle(items);
}

static int inputs_open_commands(const struct settings *settings, char **words,
				struct job_spec *job_spec, struct items *items)
{
	struct command *command = &job_spec->command;
	size_t count = inputs_count_plain(settings, words);
	int err = inputs_open_items(settings, words + count, count || settings->shell_text.given,
				    items, &command->syntax.names);

	command->columns = items->column_format.splits || items->as_parallel ?
				   MANY_COLUMNS :
				   MAX(items->source_count, 1) * job_spec->chunk_items;
	return err ?: command_init(command, words, count, settings->shell_text.text);
}

static int inputs_open_manifest(const struct settings *settings, char **words,
				const struct limit_rules *rules, struct job_spec *job_spec,
				struct items *items)
{
	if (words[0] || settings->shell_text.given || settings->arg_file.given ||
	    settings->colsep.given || job_spec->chunk_items > 1 || settings->batch.pipe.given ||
	    settings->batch.header.given)
		return log_fail(
			-EINVAL,
			"--manifest gives the commands, so there can be no other command, items, -n, --colsep, --header or --pipe");

	job_spec->command.kind = COMMAND_FROM_ITEMS;
	job_spec->command.columns = 1;
	return items_add_manifest(items, settings->manifest.text, rules);
}

int inputs_open(const struct settings *settings, char **words, const struct limit_rules *rules,
		struct job_spec *job_spec, struct items *items)
{
	const struct batch_settings *batch = &settings->batch;
	int err = job_options_apply(settings, job_spec);

	items->as_parallel = job_spec->command.syntax.is_parallel;
	items->request = runner_options_request(settings);

	/* Each of these needs all the jobs before the first one starts. */
	items->reads_ahead = settings->halt.percent > 0 || batch->bar.given || batch->eta.given ||
			     (items->as_parallel && settings->resume.given && job_spec->results);
	if (err)
		return err;

	if (settings->manifest.given)
		err = inputs_open_manifest(settings, words, rules, job_spec, items);
	else
		err = inputs_open_commands(settings, words, job_spec, items) ?:
			      limit_rules_resolve(rules, &items->request, &job_spec->limits);
	return err ?: job_options_finish(settings, job_spec);
}
