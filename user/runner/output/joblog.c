#include "runner/output/joblog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"
#include "runner/process/spool.h"

int joblog_open(const char *path, bool resume, FILE **log)
{
	*log = fopen(path + (*path == '+'), resume || *path == '+' ? "ae" : "we");
	if (*log && ftell(*log) <= 0)
		fputs("Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\tPeakBytes\tStops\n",
		      *log);

	return !*log || fflush(*log) ? log_errno(last_error(), "--joblog: cannot write %s", path) :
				       0;
}

int joblog_add(FILE *log, const struct job_spec *job_spec, const struct batch_job *job,
	       const struct action *end)
{
	AUTO_CLOSE int out_fd = spool_open(job->spool ?: "", SPOOL_OUT, O_RDONLY);
	AUTO_FREE char *command = batch_job_show(job_spec, job);
	AUTO_FREE char *escaped = command ? text_escape(command) : NULL;
	int status = (int)end->status;
	/*
	 * GNU parallel logs the exit value -1 for a job that it has killed. We do the same, and
	 * also for a job that exited with 0 but left no result to publish.
	 */
	bool own_end = end->reason == REASON_DONE || (end->reason == REASON_FAILED && status);

	fprintf(log, "%" PRIu64 "\t:\t%.3f\t%10.3f\t0\t%jd\t%d\t%d\t%s\t%" PRIu64 "\t%" PRIu64 "\n",
		job->number, (double)job->started_at_ns / (double)SECOND_NS,
		(double)end->duration_ns / (double)SECOND_NS,
		(intmax_t)(out_fd < 0 ? 0 : lseek(out_fd, 0, SEEK_END)),
		own_end ? WEXITSTATUS(status) : -1, WTERMSIG(status), escaped ?: "",
		end->peak_bytes, job->stops);
	return fflush(log) ? last_error() : 0;
}
