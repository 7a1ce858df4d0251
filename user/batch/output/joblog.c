#include "batch/output/joblog.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "engine/process/spool.h"

/* The places of three columns. */
enum {
	COLUMN_SEQ = 0,
	COLUMN_EXITVAL = 6,
	COLUMN_SIGNAL = 7,
	COLUMNS_READ
};

char *joblog_format_row(const struct joblog *joblog, const struct job_spec *job_spec,
			const struct batch_job *job, const struct action *end)
{
	AUTO_CLOSE int out_fd = job->out.has_output ? batch_job_open_spool(job, SPOOL_OUT) : -1;
	AUTO_FREE char *command = batch_job_show(job_spec, job);
	AUTO_FREE char *escaped = command ? text_escape(command) : NULL;
	const struct joblog_row row = {
		.number = job->number,
		.started_at_ns = job->started_at_ns,
		.sent_bytes = job->items->block.bytes,
		.received_bytes = out_fd < 0 ? 0 : (uint64_t)lseek(out_fd, 0, SEEK_END),
		.stops = job->stops,
		.command = escaped ?: "",
	};

	return joblog_format(joblog, &row, end);
}

/* Reading a terminal or a pipe would block, and it holds no earlier rows. */
static FILE *joblog_open_for_reading(const char *path)
{
	struct stat status;

	errno = ENOENT;
	return stat(path, &status) || !S_ISREG(status.st_mode) ? NULL : fopen(path, "re");
}

/* A row's number and start time make it unique. */
int joblog_restore(const struct joblog *joblog, const struct strings *rows)
{
	AUTO_FCLOSE FILE *file =
		rows->size ? joblog_open_for_reading(joblog_file(joblog->path)) : NULL;
	CLEANUP(strings_free) struct strings missing = { 0 };
	AUTO_FREE char *line = NULL;
	int err = strings_append(&missing, rows) ? log_errno(-ENOMEM, "--joblog") : 0;

	while (file && missing.size && !text_file_read_line(file, &line)) {
		for_each_string(row, &missing) {
			if (!strcmp(row, line)) {
				argz_delete(&missing.argz, &missing.size, row);
				break;
			}
		}
	}
	for_each_string(row, &missing)
		err = err ?: joblog_add(joblog, row);
	return err;
}

/* Returns -EBADMSG if the line is no row. */
static int joblog_read_row(char *line, bool only_successes, struct resume *resume)
{
	const char *columns[COLUMNS_READ];
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		columns[i] = strsep(&line, "\t");
	if (!line || units_parse_count(columns[COLUMN_SEQ], &number))
		return -EBADMSG;
	if (only_successes &&
	    (strcmp(columns[COLUMN_EXITVAL], "0") != 0 || strcmp(columns[COLUMN_SIGNAL], "0") != 0))
		return 0;

	return resume_mark_number(resume, number);
}

int joblog_read_numbers(const char *path, bool only_successes, struct resume *resume)
{
	AUTO_FCLOSE FILE *file = joblog_open_for_reading(joblog_file(path));
	AUTO_FREE char *line = NULL;
	uint64_t line_number = 0;
	int err = 0;

	if (!file)
		return errno == ENOENT ? 0 :
					 log_errno(last_error(), "--joblog: cannot read %s", path);

	while (!err) {
		line_number++;
		err = text_file_read_line(file, &line);
		if (!err && !text_is_blank(line) && !text_starts_with(text_skip_bom(line), "Seq\t"))
			err = joblog_read_row(line, only_successes, resume);
	}
	if (err == -ENODATA)
		return 0;

	return log_fail(err, "--joblog: %s:%" PRIu64 ": %s", path, line_number,
			err == -EBADMSG ? "this is not a row of a joblog" : text_file_explain(err));
}
