#include "batch/input/job.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "batch/input/program.h"
#include "engine/process/spool.h"

#define NAME_BYTES 100

/*
 * {#} normally counts chunks of -n items. A chunk that starts elsewhere, as after a split, gets
 * this number plus the number of its first item.
 */
#define IRREGULAR_NUMBERS UINT64_C(1000000000)

/* The name is escaped here, because a trace can hold only valid UTF-8. */
static char *batch_job_name(const struct item *item)
{
	AUTO_FREE char *text = item->block.path ? text_format("block %" PRIu64, item->number) :
						  strings_join(&item->columns);
	AUTO_FREE char *brief = text ? text_format("%.*s%s", NAME_BYTES, *text ? text : "''",
						   strlen(text) > NAME_BYTES ? "..." : "") :
				       NULL;

	return brief ? text_escape(brief) : NULL;
}

uint64_t batch_job_number(const struct job_spec *job_spec, const struct item *first)
{
	uint64_t before = first->number - 1;

	if (job_spec->fills_line)
		return first->number;

	return before % job_spec->chunk_items ? IRREGULAR_NUMBERS + first->number :
						before / job_spec->chunk_items + 1;
}

char *batch_job_path(const struct job_spec *job_spec, const struct item *first, uint64_t number)
{
	return template_expand(
		command_plain_template(&job_spec->command, job_spec->output),
		&(struct template_values){ .columns = &first->columns, .job = number });
}

struct batch_job *batch_job_new(const struct job_spec *job_spec, struct item *items,
				uint64_t position, uint64_t number)
{
	struct batch_job *job = calloc(1, sizeof(*job));

	if (!job) {
		item_free(items);
		return NULL;
	}

	job->items = items;
	job->position = position;
	job->number = number;
	job->out.fd = job->err.fd = -1;
	for (const struct item *item = items; item; item = item->next)
		job->count++;

	job->name = batch_job_name(items);
	if (job_spec->output)
		job->path = batch_job_path(job_spec, items, number);
	if (job->name && (job->path || !job_spec->output))
		return job;

	batch_job_free(job);
	return NULL;
}

struct batch_job *batch_job_split(const struct job_spec *job_spec, struct batch_job *job,
				  uint64_t kept)
{
	struct item *last = job->items, *rest;

	for (job->count = 1; job->count < kept; job->count++)
		last = last->next;

	rest = TAKE(last->next);
	return batch_job_new(job_spec, rest, job->position + kept,
			     batch_job_number(job_spec, rest));
}

struct batch_job *batch_job_copy_attempt(const struct batch_job *job)
{
	struct batch_job *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;

	*copy = *job;
	copy->items = NULL;
	copy->attempt_stats = NULL;
	copy->path = copy->draft = copy->problem = NULL;
	copy->out = copy->err = (struct spooled){ .fd = -1 };
	copy->name = strdup(job->name);
	copy->spool = strdup(job->spool);
	if (copy->name && copy->spool)
		return copy;

	batch_job_free(copy);
	return NULL;
}

void batch_job_close_spool(struct batch_job *job)
{
	if (job->held_fds)
		*job->held_fds -= (job->out.fd >= 0) + (job->err.fd >= 0);
	fd_close(&job->out.fd);
	fd_close(&job->err.fd);
	job->out.has_output = job->err.has_output = false;
}

int batch_job_open_spool(const struct batch_job *job, const char *suffix)
{
	return spool_reopen(job->spool, suffix,
			    strcmp(suffix, SPOOL_OUT) ? job->err.fd : job->out.fd);
}

void batch_job_free(void *data)
{
	struct batch_job *job = data;

	if (!job)
		return;

	batch_job_close_spool(job);
	item_free(job->items);
	free(job->problem);
	attempt_stats_free(job->attempt_stats);
	free(job->name);
	free(job->path);
	free(job->draft);
	free(job->spool);
	free(job);
}

uint64_t batch_job_input_bytes(const struct batch_job *job)
{
	uint64_t total_bytes = 0, files = 0;

	if (job->items && job->items->block.path)
		return job->items->block.bytes;

	for (const struct item *item = job->items; item; item = item->next) {
		for_each_string(column, &item->columns) {
			struct stat file;

			if (stat(column, &file) || !S_ISREG(file.st_mode))
				continue;

			total_bytes += (uint64_t)file.st_size;
			files++;
		}
	}
	return files ? total_bytes : UINT64_MAX;
}

static int batch_job_values(const struct job_spec *job_spec, const struct batch_job *job,
			    struct strings *columns, struct template_values *values)
{
	int err = 0;

	for (const struct item *item = job->items; item && !err && !job_spec->drops_items;
	     item = item->next)
		err = strings_append(columns, &item->columns);

	/* Show the final path, because the draft's random name means nothing to a reader. */
	*values = (struct template_values){
		.columns = columns, .out = job->path, .job = job->number, .slot = job->slot + 1
	};
	return err;
}

static const char *batch_job_manifest_script(const struct item *item)
{
	return (const char *)memrchr(item->argv.argz, '\0', item->argv.size - 1) + 1;
}

int batch_job_argv(const struct job_spec *job_spec, const struct batch_job *job, const char *out,
		   struct strings *argv, const char **refusal)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	const struct command *command = &job_spec->command;
	struct template_values values;
	int err;

	*refusal = NULL;
	if (job->items->is_shell_text) {
		program_warn_of_line(batch_job_manifest_script(job->items), command->shell);
		return command_add_shell(argv, command->shell,
					 batch_job_manifest_script(job->items));
	}
	if (job->items->argv.size)
		return strings_append(argv, &job->items->argv);

	err = batch_job_values(job_spec, job, &columns, &values);
	values.out = out;
	return err ?: command_expand(command, &values, argv, refusal);
}

char *batch_job_show(const struct job_spec *job_spec, const struct batch_job *job)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	struct template_values values;

	if (job->items->is_shell_text)
		return strdup(batch_job_manifest_script(job->items));
	if (job->items->argv.size)
		return command_show_argv(&job->items->argv);

	return batch_job_values(job_spec, job, &columns, &values) ?
		       NULL :
		       command_show(&job_spec->command, &values);
}

char *batch_job_expand(const struct job_spec *job_spec, const struct batch_job *job,
		       const char *template)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	struct template_values values;

	return batch_job_values(job_spec, job, &columns, &values) ?
		       NULL :
		       template_expand(command_plain_template(&job_spec->command, template),
				       &values);
}

char *batch_job_tag(const struct job_spec *job_spec, const struct batch_job *job)
{
	return job_spec->tag ? batch_job_expand(job_spec, job, job_spec->tag) : NULL;
}
