#include "batch/output/results.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/sendfile.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "batch/output/draft.h"
#include "engine/process/spool.h"

/* In the order in which they are written. The last one shows that the job is done. */
static const struct {
	const char *name, *suffix, *spool_suffix;
} files[] = {
	{ "seq", ".seq", NULL },
	{ "stderr", ".err", SPOOL_ERR },
	{ "stdout", "", SPOOL_OUT },
};

struct column {
	const char *name, *value;
	size_t number;
};

int results_check(const struct job_spec *job_spec)
{
	if (job_spec->results &&
	    !fnmatch("@(-|*.@(csv|tsv|json))", job_spec->results, FNM_EXTMATCH | FNM_CASEFOLD))
		return log_fail(
			-EINVAL,
			"--results '%s': GNU parallel's tables are not supported. Name a folder",
			job_spec->results);

	return command_check_template(&job_spec->command, job_spec->results);
}

static bool results_has_placeholders(const struct job_spec *job_spec)
{
	return template_uses(command_plain_template(&job_spec->command, job_spec->results), NULL);
}

static const char *results_refuse_template(const struct job_spec *job_spec,
					   const struct batch_job *job)
{
	AUTO_FREE char *prefix = batch_job_expand(job_spec, job, job_spec->results);
	AUTO_FREE char *path = prefix ? text_format("%s.seq", prefix) : NULL;

	return path && !job_spec->dialect.trusts_paths &&
			       draft_refuse_path(command_plain_template(&job_spec->command,
									job_spec->results),
						 path) ?
		       "not run, because its files would be outside the folder that --results names" :
		       NULL;
}

const char *results_refuse(const struct job_spec *job_spec, const struct batch_job *job)
{
	if (!job_spec->results)
		return NULL;
	if (results_has_placeholders(job_spec))
		return results_refuse_template(job_spec, job);

	for (const struct item *item = job->items; item; item = item->next) {
		for_each_string(column, &item->columns) {
			if (!strcmp(column, ".."))
				return "--results cannot name a folder '..'";
		}
	}
	return NULL;
}

static void results_write_part(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\\' || *text == '/')
			fputc('\\', out);
		fputc(*text == '/' ? '_' : *text, out);
	}
	fputc('/', out);
}

/* Columns are sorted by their names, and those without one come first. */
static int results_compare_columns(const void *a, const void *b)
{
	const struct column *first = a, *second = b;

	return strcmp(first->name ?: "", second->name ?: "") ?:
		       (first->number > second->number) - (first->number < second->number);
}

static int results_write_item(FILE *out, const struct strings *names, const struct item *item)
{
	AUTO_FREE struct column *columns =
		calloc(strings_count(&item->columns) + 1, sizeof(*columns));
	const char *name = argz_next(names->argz, names->size, NULL);
	size_t count = 0;

	if (!columns)
		return -ENOMEM;

	for_each_string(value, &item->columns) {
		columns[count] = (struct column){ name, value, count + 1 };
		count++;
		name = name ? argz_next(names->argz, names->size, name) : NULL;
	}
	qsort(columns, count, sizeof(*columns), results_compare_columns);

	for (size_t i = 0; i < count; i++) {
		if (columns[i].name)
			results_write_part(out, columns[i].name);
		else
			fprintf(out, "%zu/", columns[i].number);
		results_write_part(out, columns[i].value);
	}
	return 0;
}

/* Returns a folder, with a final slash, or else the start of each file's name. */
static char *results_prefix(const struct job_spec *job_spec, const struct batch_job *job)
{
	char *prefix = NULL;
	size_t size;
	FILE *out;
	int err = 0;

	if (results_has_placeholders(job_spec))
		return batch_job_expand(job_spec, job, job_spec->results);

	out = open_memstream(&prefix, &size);
	if (!out)
		return NULL;

	fprintf(out, "%s/", job_spec->results);
	if (job->items->block.path && !job_spec->dialect.trusts_paths)
		fprintf(out, "%" PRIu64 "/", job->number);
	for (const struct item *item = job->items; item && !item->block.path; item = item->next)
		err = err ?: results_write_item(out, &job_spec->command.syntax.names, item);
	prefix = text_close(out, &prefix);
	if (err)
		free(TAKE(prefix));
	return prefix;
}

static char *results_path(const char *prefix, size_t file)
{
	if (!prefix)
		return NULL;

	return text_format("%s%s", prefix,
			   *basename(prefix) ? files[file].suffix : files[file].name);
}

static int results_fill(int fd, const struct batch_job *job, const char *spool_suffix)
{
	AUTO_CLOSE int spool_fd = spool_suffix ? batch_job_open_spool(job, spool_suffix) : -1;
	off_t offset = 0;
	ssize_t count;

	if (!spool_suffix)
		return dprintf(fd, "%" PRIu64, job->number) < 0 ? last_error() : 0;
	if (spool_fd < 0)
		return spool_fd == -ENOENT ? 0 : spool_fd;

	while ((count = sendfile(fd, spool_fd, &offset, GIB)) > 0)
		;
	return count ? last_error() : 0;
}

static int results_write_file(const struct batch_job *job, const char *path,
			      const char *spool_suffix)
{
	AUTO_FREE char *draft = draft_path(path, job->number, job->tries);
	int fd = draft ? open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
	int err;

	if (fd < 0)
		return last_error();

	err = results_fill(fd, job, spool_suffix);
	if (close(fd) || (!err && rename(draft, path)))
		err = err ?: last_error();
	if (err)
		unlink(draft);
	return err;
}

int results_prepare(const struct job_spec *job_spec, const struct batch_job *job, char **path)
{
	AUTO_FREE char *prefix = results_prefix(job_spec, job);
	AUTO_FREE char *folder = NULL;

	*path = results_path(prefix, ARRAY_SIZE(files) - 1);
	folder = *path ? file_folder(*path) : NULL;
	return folder ? file_make_folder(folder) : -ENOMEM;
}

int results_store(const struct job_spec *job_spec, const struct batch_job *job)
{
	AUTO_FREE char *prefix = results_prefix(job_spec, job);
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(files); i++) {
		AUTO_FREE char *path = results_path(prefix, i);

		err = path ? results_write_file(job, path, files[i].spool_suffix) : -ENOMEM;
	}
	return err;
}

static int results_visit_job(void *context, const struct batch_job *job)
{
	struct queue *queue = context;
	AUTO_FREE char *prefix = results_prefix(queue->job_spec, job);
	AUTO_FREE char *path = results_path(prefix, ARRAY_SIZE(files) - 1);

	if (!path || (!access(path, F_OK) && resume_mark_number(&queue->resume, job->number)))
		return log_errno(-ENOMEM, "--results");

	return 0;
}

int results_read_numbers(struct queue *queue)
{
	if (items_total(queue->items) == UINT64_MAX)
		return log_fail(-EINVAL,
				"--resume cannot go by --results with --pipe. Use --joblog alone");

	return queue_visit_all(queue, results_visit_job, queue);
}
