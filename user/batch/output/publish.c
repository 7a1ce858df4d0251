#include "batch/output/publish.h"

#include <string.h>

#include "base/clock.h"
#include "batch/output/draft.h"
#include "state/paths.h"

/* Whether publishing would destroy an input of the run, or one of its own files or folders. */
static bool publish_hits_own_file(const struct delivery *delivery, const struct stat *existing)
{
	const struct result_writer *result_writer = delivery->result_writer;
	const char *real_path = delivery->real_path;
	size_t length = strlen(real_path);

	for_each_string(own, &result_writer->own_paths) {
		if (!strncmp(own, real_path, length) && (!own[length] || own[length] == '/'))
			return true;
	}
	return !real_path[strspn(real_path, "./")] ||
	       (existing && items_find_file(result_writer->items, existing));
}

/* A path with {#} is unique within a run, so a file that is already there is an earlier run's. */
static bool publish_replaces_earlier(const struct job_spec *job_spec)
{
	return job_spec->chunk_items == 1 &&
	       template_uses(command_plain_template(&job_spec->command,
						    job_spec->output ?: job_spec->results),
			     NULL) &
		       TEMPLATE_JOB;
}

static int publish_claim_path(const struct delivery *delivery, const struct stat *existing)
{
	const struct result_writer *result_writer = delivery->result_writer;
	struct journal *journal = result_writer->state->journal;
	int claim = journal_claim_output(
		journal, delivery->real_path,
		existing && !publish_replaces_earlier(result_writer->job_spec));

	/* Without a journal, a file that was renamed during this run counts as another job's. */
	if (journal_is_gone(journal) && existing &&
	    clock_timespec_ns(existing->st_ctim) >= result_writer->began_at_ns)
		return JOURNAL_TAKEN_IN_RUN;

	return claim;
}

int publish_claim(struct delivery *delivery, const char *path)
{
	const char *flag = delivery->job->draft ? "--output" : "--results";
	struct stat status;
	const struct stat *existing = lstat(path, &status) ? NULL : &status;
	int claim;

	delivery->real_path = paths_resolve(delivery->result_writer->state->working_folder, path);
	if (!delivery->real_path) {
		delivery_fail(delivery, "cannot write %s: %s", path, strerror(errno));
		return 0;
	}
	if (publish_hits_own_file(delivery, existing)) {
		delivery_fail(delivery, "its result would replace %s, which this run needs", path);
		free(TAKE(delivery->real_path));
		return 0;
	}
	if (existing && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) &&
	    !S_ISLNK(status.st_mode)) {
		delivery_fail(delivery,
			      "%s would replace %s, which is a pipe, a socket or a device", flag,
			      path);
		free(TAKE(delivery->real_path));
		return 0;
	}

	claim = publish_claim_path(delivery, existing);
	if (claim == JOURNAL_TAKEN_IN_RUN)
		delivery_fail(delivery, "%s is another job's result. Make %s differ for each item",
			      path, flag);
	else if (claim == JOURNAL_TAKEN_EARLIER)
		delivery_fail(
			delivery,
			"%s is another job's result, from an earlier run. Make %s differ for each item, or delete it",
			path, flag);
	if (claim)
		free(TAKE(delivery->real_path));
	return MIN(claim, 0);
}

int publish_claim_draft(struct delivery *delivery)
{
	const struct batch_job *job = delivery->job;
	int err = draft_sync(job->draft);

	if (err == -ENOENT)
		delivery_fail(delivery, "it wrote nothing to {out}, so there is no %s", job->path);
	else if (err)
		delivery_fail(delivery, "cannot write %s: %s", job->path, strerror(-err));
	return err ? 0 : publish_claim(delivery, job->path);
}
