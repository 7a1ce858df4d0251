#include "runner/batch/results.h"

#include "base/file.h"
#include "base/log.h"

struct delivery {
	struct work work;
	struct results *results;
	char *name, *draft, *path;
	int out_fd, err_fd; /* closed here even if unprinted: freeing a large file takes time */
	bool prints_out, prints_err;
	bool succeeded;
};

static void results_free_delivery(struct delivery **delivery)
{
	if (!*delivery)
		return;

	fd_close(&(*delivery)->out_fd);
	fd_close(&(*delivery)->err_fd);
	free((*delivery)->name);
	free((*delivery)->draft);
	free((*delivery)->path);
	free(*delivery);
}

static int results_print(const struct delivery *delivery)
{
	struct results *results = delivery->results;
	int err = results->err;

	if (!err && delivery->prints_out && delivery->out_fd >= 0)
		err = file_copy(delivery->out_fd, STDOUT_FILENO);
	if (err && !results->err)
		results->err = log_errno(err, "cannot write to stdout");

	if (delivery->prints_err && delivery->err_fd >= 0)
		file_copy(delivery->err_fd, STDERR_FILENO);
	return err;
}

static void results_deliver(struct work *work)
{
	CLEANUP(results_free_delivery) struct delivery *delivery = (struct delivery *)work;
	struct results *results = delivery->results;
	int err = 0;

	if (delivery->draft && delivery->succeeded)
		err = output_publish(&results->outputs, delivery->name, delivery->draft,
				     delivery->path);
	if (delivery->draft && (err || !delivery->succeeded))
		file_remove_tree(delivery->draft);

	if ((results_print(delivery) || err) && delivery->succeeded)
		results->undelivered++;
}

int results_post(struct results *results, struct worker *printer, const struct result *result)
{
	CLEANUP(results_free_delivery) struct delivery *delivery = malloc(sizeof(*delivery));
	const struct action *action = result->action;
	bool whole = action->reason == REASON_DONE || action->reason == REASON_FAILED;
	/* The stderr of a job's last attempt may say what went wrong, even if that was stopped. */
	bool last = action->kind == ACTION_FINISH && action->reason != REASON_INTERRUPT;

	if (!delivery)
		return -ENOMEM;

	*delivery = (struct delivery){
		.work.run = results_deliver,
		.results = results,
		.name = strdup(result->name),
		.draft = result->draft ? strdup(result->draft) : NULL,
		.path = result->draft ? strdup(result->path) : NULL,
		.out_fd = fd_take(&result->spool_fds[0]),
		.err_fd = fd_take(&result->spool_fds[1]),
		.prints_out = whole,
		.prints_err = last,
		.succeeded = action->reason == REASON_DONE,
	};
	if (!delivery->name || (result->draft && !(delivery->draft && delivery->path)))
		return -ENOMEM;

	worker_post(printer, &TAKE(delivery)->work);
	return 0;
}
