#include "batch/input/dry_run.h"

#include "base/log.h"

static int dry_run_print(void *context, const struct batch_job *job)
{
	const struct queue *queue = context;
	AUTO_FREE char *command = batch_job_show(queue->job_spec, job);
	AUTO_FREE char *tag = batch_job_tag(queue->job_spec, job);

	if (!command || printf("%s%s%s\n", tag ?: "", tag ? "\t" : "", command) < 0)
		return log_errno(last_error(), "cannot write to stdout");

	return 0;
}

int dry_run(struct queue *queue)
{
	int err = queue_visit_all(queue, dry_run_print, queue);

	resume_log_missing(&queue->resume);
	return err;
}
