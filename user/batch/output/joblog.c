#include "batch/output/joblog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "engine/process/spool.h"

#define HEADER "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"

/* The places of three of those columns. */
enum {
	COLUMN_SEQ = 0,
	COLUMN_EXITVAL = 6,
	COLUMN_SIGNAL = 7,
	COLUMNS_READ
};

const char *joblog_file(const char *path)
{
	return path + (*path == '+');
}

int joblog_add(const struct joblog *joblog, const char *row)
{
	int err = row ? file_write_all(joblog->fd, row, strlen(row)) : -ENOMEM;

	return err ? log_errno(err, "--joblog: cannot write %s", joblog->path) : 0;
}

int joblog_open(struct joblog *joblog, bool resume)
{
	bool appends = resume || *joblog->path == '+';

	if (joblog->as_parallel && !strcmp(joblog->path, "-"))
		joblog->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else
		joblog->fd = output_file_open(joblog_file(joblog->path),
					      O_APPEND | (appends ? 0 : O_TRUNC));
	if (joblog->fd < 0)
		return output_file_log_error(joblog->fd, "--joblog", joblog->path);
	if (appends && lseek(joblog->fd, 0, SEEK_END) > 0)
		return 0;

	return joblog_add(joblog,
			  joblog->as_parallel ? HEADER "\n" : HEADER "\tPeakBytes\tStops\n");
}

void joblog_close(struct joblog *joblog)
{
	fd_close(&joblog->fd);
}

char *joblog_format_row(const struct joblog *joblog, const struct job_spec *job_spec,
			const struct batch_job *job, const struct action *end)
{
	AUTO_CLOSE int out_fd = job->out.has_output ? batch_job_open_spool(job, SPOOL_OUT) : -1;
	AUTO_FREE char *command = batch_job_show(job_spec, job);
	AUTO_FREE char *escaped = command ? text_escape(command) : NULL;
	char extra[48] = "";
	int status = (int)end->status;
	/*
	 * GNU parallel logs the exit value -1 for a job that it has killed. We do the same, and
	 * also for a job that exited with 0 but left no result to publish.
	 */
	bool own_end = end->reason == REASON_DONE || (end->reason == REASON_FAILED && status);

	if (!joblog->as_parallel)
		snprintf(extra, sizeof(extra), "\t%" PRIu64 "\t%" PRIu64, end->peak_bytes,
			 job->stops);
	return text_format("%" PRIu64 "\t:\t%.3f\t%10.3f\t%" PRIu64 "\t%jd\t%d\t%d\t%s%s\n",
			   job->number, (double)job->started_at_ns / (double)SECOND_NS,
			   (double)end->duration_ns / (double)SECOND_NS, job->items->block.bytes,
			   (intmax_t)(out_fd < 0 ? 0 : lseek(out_fd, 0, SEEK_END)),
			   own_end ? WEXITSTATUS(status) : -1, WTERMSIG(status), escaped ?: "",
			   extra);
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
