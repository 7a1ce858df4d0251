#include "runner/input/dry_run.h"

#include "base/log.h"

/* Frees the job. */
static int dry_run_print(const struct job_spec *job_spec, struct batch_job *job, bool tag)
{
	AUTO_FREE char *command = batch_job_show(job_spec, job);
	AUTO_FREE char *label = tag ? batch_job_tag(job) : NULL;

	batch_job_free(job);
	if (!command || printf("%s%s%s\n", label ?: "", tag ? "\t" : "", command) < 0)
		return log_errno(last_error(), "cannot write to stdout");

	return 0;
}

int dry_run(struct queue *queue, bool tag)
{
	int err;

	do {
		struct batch_job *job;

		err = queue_next(queue, queue->job_spec->chunk_items, &job) ?:
			      dry_run_print(queue->job_spec, job, tag);
		if (err == -EAGAIN) {
			fflush(stdout);
			lines_wait(queue->items->lines);
		}
	} while (!err || err == -EAGAIN || err == -EINTR);

	return err == -ENODATA ? 0 : err;
}
