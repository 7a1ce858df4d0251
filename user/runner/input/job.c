#include "runner/input/job.h"

#include <sys/stat.h>

#include "base/text.h"

#define NAME_BYTES 100

/*
 * {#} normally counts chunks of -n items. A chunk that starts elsewhere, as after a split, gets
 * this number plus the number of its first item.
 */
#define IRREGULAR_NUMBERS UINT64_C(1000000000)

/* The name is escaped here, because a trace can hold only valid UTF-8. */
static char *batch_job_name(const struct item *item)
{
	AUTO_FREE char *text = strings_join(&item->columns);
	AUTO_FREE char *brief = text ? text_format("%.*s%s", NAME_BYTES, *text ? text : "''",
						   strlen(text) > NAME_BYTES ? "..." : "") :
				       NULL;

	return brief ? text_escape(brief) : NULL;
}

struct batch_job *batch_job_new(const struct job_spec *job_spec, struct item *items,
				uint64_t position)
{
	struct batch_job *job = calloc(1, sizeof(*job));
	uint64_t before = items->number - 1;

	if (!job) {
		item_free(items);
		return NULL;
	}

	job->items = items;
	job->position = position;
	job->number = before % job_spec->chunk_items ? IRREGULAR_NUMBERS + items->number :
						       before / job_spec->chunk_items + 1;
	for (const struct item *item = items; item; item = item->next)
		job->count++;

	job->name = batch_job_name(items);
	if (job_spec->output)
		job->path = template_expand(
			(struct template){ job_spec->output, .columns = job_spec->command.columns },
			&(struct template_values){ .columns = &items->columns,
						   .job = job->number });
	if (job->name && (job->path || !job_spec->output))
		return job;

	batch_job_free(job);
	return NULL;
}

struct batch_job *batch_job_split(const struct job_spec *job_spec, struct batch_job *job,
				  uint64_t kept)
{
	struct item *last = job->items;

	for (job->count = 1; job->count < kept; job->count++)
		last = last->next;

	return batch_job_new(job_spec, TAKE(last->next), job->position + kept);
}

struct batch_job *batch_job_copy_attempt(const struct batch_job *job)
{
	struct batch_job *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;

	*copy = *job;
	copy->items = NULL;
	copy->attempt_stats = NULL;
	copy->path = copy->draft = NULL;
	copy->name = strdup(job->name);
	copy->spool = strdup(job->spool);
	if (copy->name && copy->spool)
		return copy;

	batch_job_free(copy);
	return NULL;
}

void batch_job_free(void *data)
{
	struct batch_job *job = data;

	if (!job)
		return;

	item_free(job->items);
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

static int batch_job_values(const struct batch_job *job, struct strings *columns,
			    struct template_values *values)
{
	int err = 0;

	for (const struct item *item = job->items; item && !err; item = item->next)
		err = strings_append(columns, &item->columns);

	*values = (struct template_values){
		.columns = columns, .out = job->draft, .job = job->number, .slot = job->slot + 1
	};
	return err;
}

int batch_job_argv(const struct job_spec *job_spec, const struct batch_job *job,
		   struct strings *argv)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	struct template_values values;

	if (job->items->argv.size)
		return strings_append(argv, &job->items->argv);

	return batch_job_values(job, &columns, &values) ?:
		       command_expand(&job_spec->command, &values, argv);
}

char *batch_job_show(const struct job_spec *job_spec, const struct batch_job *job)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	struct template_values values;

	if (job->items->argv.size)
		return command_show_argv(&job->items->argv);
	if (batch_job_values(job, &columns, &values))
		return NULL;

	/* Show the final path, because the draft's random name means nothing to a reader. */
	values.out = job->path;
	return command_show(&job_spec->command, &values);
}

char *batch_job_tag(const struct batch_job *job)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	struct template_values values;

	return batch_job_values(job, &columns, &values) ? NULL : strings_join(&columns);
}
