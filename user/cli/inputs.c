#include "cli/inputs.h"

#include "base/log.h"
#include "base/text.h"
#include "batch/input/header.h"
#include "batch/input/rows.h"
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
		.skips_first_separator = items->dialect.skips_first_separator,
		.needs_keys = !items->dialect.resumes_by_number,
	};

	if (*words || strings_count(&settings->arg_file.all) > 1)
		return log_fail(
			-EINVAL,
			"--pipe reads stdin or one file from -a, so there can be no other items");
	if (settings->null.given || batch->delimiter.given)
		return log_fail(-EINVAL, "--pipe with -0 or -d is not supported: use --recend");
	if (batch->shuf.given || batch->eof.given || batch->skip_first_line.given ||
	    batch->csv.given || batch->no_run_if_empty.given)
		return log_fail(
			-EINVAL,
			"--pipe with --csv, -r, --shuf, -E or --skip-first-line is not supported");
	if (format.records && !*format.end && !*format.start)
		return log_fail(-EINVAL, "-N cannot count records with an empty --recend");

	return items_add_blocks(items, settings->arg_file.text ?: "-", format);
}

static int inputs_set_columns(const struct settings *settings, struct items *items)
{
	const struct batch_settings *batch = &settings->batch;
	struct column_format *format = &items->column_format;
	bool trims = settings->colsep.given ||
		     (batch->csv.given && !items->dialect.takes_items_as_they_are);
	const char *trim = batch->trim.text ?: trims ? "lr" : "n";

	format->trims_left = strpbrk(trim, "lL");
	format->trims_right = strpbrk(trim, "rR");
	if (batch->csv.given)
		return columns_set_csv(format, settings->colsep.text ?: ",");
	if (batch->pipe.given || (!settings->colsep.given && !batch->header.number))
		return 0;

	return columns_set_pattern(format, settings->colsep.text ?: "\t");
}

static void inputs_set_lines(const struct settings *settings, bool has_command, struct items *items)
{
	const struct batch_settings *batch = &settings->batch;
	const char *delimiter = batch->delimiter.all.argz ?: settings->null.given ? "" : NULL;
	const char *last_line = batch->eof.text ?: "";
	struct lines_format *format = &items->format;

	*format = delimiter || items->dialect.takes_items_as_they_are ?
			  (struct lines_format){ .delimiter = delimiter ?: "\n" } :
			  LINES_TIDY;
	format->skips_blank |= batch->no_run_if_empty.given;
	format->continues = batch->max_lines.given;
	format->is_csv = batch->csv.given;
	format->has_columns = columns_are_split(&items->column_format);
	format->warns_of_blanks = has_command && !batch->trim.given;

	/* GNU parallel tests the text of -E for truth, and in Perl these two are false. */
	format->last_line = *last_line && strcmp(last_line, "0") != 0 ? last_line : NULL;
	if (!items->dialect.takes_items_as_they_are && (batch->csv.given || batch->header.given)) {
		format->skips = rows_is_empty;
		format->context = &items->column_format;
	}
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
	int err = inputs_set_columns(settings, items);

	inputs_set_lines(settings, has_command, items);
	if (settings->batch.pipe.given)
		return err ?: inputs_add_blocks(settings, words, items);

	err = err ?: inputs_add_sources(settings, words, items);
	if (!err && !items->source_count)
		err = inputs_check_terminal(has_command) ?: items_add_file(items, "-");
	if (!err && settings->batch.header.number)
		err = items_take_header(items, names);
	if (!err && settings->batch.skip_first_line.given)
		err = inputs_skip_first_line(items);
	return err;
}

/* Appends the templates that are not part of the command. */
static int inputs_list_templates(const struct job_spec *job_spec, struct strings *texts)
{
	const char *const all[] = { job_spec->output, job_spec->results, job_spec->workdir,
				    job_spec->tag };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (all[i] && strings_add(texts, all[i]))
			return log_errno(-ENOMEM, "cannot read the command");
	}
	return 0;
}

static int inputs_match_header(const struct settings *settings, char **words, size_t count,
			       struct job_spec *job_spec)
{
	CLEANUP(strings_free) struct strings texts = { 0 };
	struct command *command = &job_spec->command;
	int err = strings_add(&texts, settings->shell_text.text ?: "");

	for (size_t i = 0; !err && i < count; i++)
		err = strings_add(&texts, words[i]);
	if (err)
		return log_errno(err, "cannot read the command");

	return inputs_list_templates(job_spec, &texts) ?:
		       header_match_names(command_plain_template(command, NULL), &texts,
					  &command->syntax.names);
}

static int inputs_check_rows(const struct job_spec *job_spec, struct items *items)
{
	CLEANUP(strings_free) struct strings texts = { 0 };
	const struct command *command = &job_spec->command;
	struct column_use use = { 0 };
	int err = inputs_list_templates(job_spec, &texts);

	for_each_string(text, &texts)
		template_note_columns(command_plain_template(command, text), &use);
	for_each_string(word, &command->words)
		template_note_columns(command_template(command, word), &use);

	/* In a chunk, {N} counts on through the columns of the following rows. */
	use.last = job_spec->chunk_items > 1 && !use.has_names ? 0 : use.last;
	return err ?: rows_check_all(items, use);
}

static int inputs_open_commands(const struct settings *settings, char **words,
				struct job_spec *job_spec, struct items *items)
{
	struct command *command = &job_spec->command;
	size_t count = inputs_count_plain(settings, words);
	int err = inputs_open_items(settings, words + count, count || settings->shell_text.given,
				    items, &command->syntax.names);

	command->columns = columns_are_split(&items->column_format) || command->syntax.is_gnu ?
				   MANY_COLUMNS :
				   MAX(items->source_count, 1) * job_spec->chunk_items;

	/* An empty input has no header to match, and runs nothing. */
	if (!err && items->has_header && settings->batch.header.given &&
	    (items_total(items) || items->source_count > 1))
		err = inputs_match_header(settings, words, count, job_spec);
	err = err ?: command_init(command, words, count, settings->shell_text.text);
	err = err ?: inputs_check_rows(job_spec, items);
	err = err ?: items_align_sources(items, settings->batch.link.given);
	return err || !settings->batch.shuf.given ? err : items_shuffle(items);
}

static int inputs_open_manifest(const struct settings *settings, char **words,
				const struct limit_rules *rules, struct job_spec *job_spec,
				struct items *items)
{
	if (words[0] || settings->shell_text.given || settings->arg_file.given ||
	    settings->colsep.given || job_spec->chunk_items > 1 || settings->batch.pipe.given ||
	    settings->batch.header.given || settings->batch.csv.given || settings->null.given ||
	    settings->batch.delimiter.given || settings->batch.trim.given ||
	    settings->batch.link.given)
		return log_fail(
			-EINVAL,
			"--manifest gives the commands, so there can be no other command, items, -n, --colsep, --header or --pipe, and no --csv, -0, -d, --trim or --link");

	job_spec->command.kind = COMMAND_FROM_ITEMS;
	job_spec->command.columns = 1;
	return items_add_manifest(items, settings->manifest.text, rules);
}

int inputs_open(const struct settings *settings, char **words, const struct limit_rules *rules,
		struct job_spec *job_spec, struct items *items)
{
	const struct batch_settings *batch = &settings->batch;
	int err = job_options_apply(settings, job_spec);

	items->dialect = job_spec->dialect;
	items->request = runner_options_request(settings);

	/* Each of these needs all the jobs before the first one starts. */
	items->reads_ahead =
		settings->halt.percent > 0 || batch->bar.given || batch->eta.given ||
		(items->dialect.resumes_by_number && settings->resume.given && job_spec->results);
	if (err)
		return err;

	if (settings->manifest.given)
		err = inputs_open_manifest(settings, words, rules, job_spec, items);
	else
		err = inputs_open_commands(settings, words, job_spec, items) ?:
			      limit_rules_resolve(rules, &items->request, &job_spec->limits);
	return err ?: job_options_finish(settings, job_spec);
}
