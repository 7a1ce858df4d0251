#include "state/joblog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"

#define HEADER "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"

const char *joblog_file(const char *path)
{
	return path + (*path == '+');
}

int joblog_add(const struct joblog *joblog, const char *line)
{
	int err = line ? file_write_all(joblog->fd, line, strlen(line)) : -ENOMEM;

	return err ? log_errno(err, "--joblog: cannot write %s", joblog->path) : 0;
}

int joblog_open(struct joblog *joblog, bool resume)
{
	bool appends = resume || *joblog->path == '+';

	if (joblog->is_plain && !strcmp(joblog->path, "-"))
		joblog->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else
		joblog->fd = output_file_open(joblog_file(joblog->path),
					      O_APPEND | (appends ? 0 : O_TRUNC));
	if (joblog->fd < 0)
		return output_file_log_error(joblog->fd, "--joblog", joblog->path);
	if (appends && lseek(joblog->fd, 0, SEEK_END) > 0)
		return 0;

	return joblog_add(joblog, joblog->is_plain ? HEADER "\n" : HEADER "\tPeakBytes\tStops\n");
}

void joblog_close(struct joblog *joblog)
{
	fd_close(&joblog->fd);
}

char *joblog_format(const struct joblog *joblog, const struct joblog_row *row,
		    const struct action *end)
{
	char extra[48] = "";
	int status = (int)end->status;
	/*
	 * GNU parallel logs the exit value -1 for a job that it has killed. We do the same, and
	 * also for a job that exited with 0 but left no result to publish.
	 */
	bool own_end = end->reason == REASON_DONE || (end->reason == REASON_FAILED && status);

	if (!joblog->is_plain)
		snprintf(extra, sizeof(extra), "\t%" PRIu64 "\t%" PRIu64, end->peak_bytes,
			 row->stops);
	return text_format("%" PRIu64 "\t:\t%.3f\t%10.3f\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\t%s%s\n",
			   row->number, (double)row->started_at_ns / (double)SECOND_NS,
			   (double)end->duration_ns / (double)SECOND_NS, row->sent_bytes,
			   row->received_bytes, own_end ? WEXITSTATUS(status) : -1,
			   WTERMSIG(status), row->command, extra);
}
