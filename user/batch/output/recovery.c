#include "batch/output/recovery.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "batch/output/draft.h"
#include "batch/output/print.h"
#include "engine/process/spool.h"

struct recovery {
	struct journal *journal;
	bool deliver, prints;
	int discarded;
};

/* Each step is safe to repeat, so the next run can also recover from a crash in here. */
static int recovery_deliver(const char *stem, const char *path, const char *tag, bool prints)
{
	AUTO_FREE char *draft = spool_read_draft(stem);
	struct printout printout = PRINTOUT(stem);
	int err = draft && path ? draft_publish(stem, draft, path) : 0;

	if (err && err != -ENOENT)
		return log_errno(err, "cannot publish %s", path);

	printout.tag = tag;
	err = prints ? print_rest(&printout, true, true) : 0;
	return err ? log_errno(err, "cannot write to stdout") : 0;
}

static int recovery_visit_attempt(struct recovery *recovery, const char *folder, uint64_t run,
				  const char *name)
{
	AUTO_FREE char *stem =
		text_format("%s/%.*s", folder, (int)(strlen(name) - strlen(SPOOL_OUT)), name);
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *tag = NULL;
	char *rest;
	uint64_t job = strtoull(name, &rest, 10);
	int err = stem ? journal_find_success(recovery->journal, run, job,
					      strtoull(rest + 1, NULL, 10), &path, &tag) :
			 log_errno(-ENOMEM, "cannot read %s", folder);

	if (!err && recovery->deliver)
		err = recovery_deliver(stem, path, tag, recovery->prints);
	else if (!err)
		recovery->discarded++;

	if (err && err != -ENOENT)
		return err;

	spool_discard(stem);
	return 0;
}

/* Calls visit on the entries that match pattern, in numeric order. */
static int recovery_visit_all(struct recovery *recovery, const char *folder, uint64_t run,
			      const char *pattern,
			      int (*visit)(struct recovery *, const char *, uint64_t, const char *))
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, versionsort);
	int err = count < 0 ? log_errno(last_error(), "cannot read %s", folder) : 0;

	for (int i = 0; i < count; i++) {
		if (!err && !fnmatch(pattern, entries[i]->d_name, 0))
			err = visit(recovery, folder, run, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return err;
}

static int recovery_visit_run(struct recovery *recovery, const char *state, UNUSED uint64_t none,
			      const char *name)
{
	AUTO_FREE char *folder = text_format("%s/%s", state, name);
	uint64_t run = strtoull(strrchr(name, '.') + 1, NULL, 10);
	int err = folder ? recovery_visit_all(recovery, folder, run, "[0-9]*.*" SPOOL_OUT,
					      recovery_visit_attempt) :
			   -ENOMEM;

	if (!err)
		file_remove_tree(folder);
	return err;
}

int recovery_run(struct journal *journal, const char *prefix, bool deliver, bool prints)
{
	struct recovery recovery = { .journal = journal, .deliver = deliver, .prints = prints };
	AUTO_FREE char *pattern = text_format("%s[0-9]*", basename(prefix));
	AUTO_FREE char *state = file_folder(prefix);

	if (!pattern || !state)
		return log_errno(-ENOMEM, "cannot read the state");

	return recovery_visit_all(&recovery, state, 0, pattern, recovery_visit_run) ?:
		       recovery.discarded;
}
