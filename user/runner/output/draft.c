#include "runner/output/draft.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "runner/process/spool.h"

/* A draft's name keeps this much of the end of the final name, so that it fits in NAME_MAX. */
#define DRAFT_NAME_BYTES 180

int draft_check_template(struct template template)
{
	const char *text = template.text;
	AUTO_FREE char *fixed = text_format("%.*sx", (int)template_prefix_length(template), text);
	AUTO_FREE char *folder = fixed ? file_folder(fixed) : NULL;
	AUTO_CLOSE int fd = -1;

	if (text[strlen(text) - 1] == '/')
		return log_fail(-EINVAL, "--output '%s' names no file: try '%s{/}'", text, text);
	if (template_uses(template, NULL) & (TEMPLATE_OUT | TEMPLATE_SLOT))
		return log_fail(-EINVAL,
				"--output cannot use {out} or {%%}: a job's result has one name");

	fd = !folder ? -ENOMEM : file_make_folder(folder) ?: file_open_nameless(folder);
	return fd < 0 ? log_errno(fd, "--output: cannot write in the folder %s", folder ?: "") : 0;
}

char *draft_path(const char *path, uint64_t job, uint64_t attempt)
{
	const char *name = basename(path);

	return text_format("%.*s" SPOOL_DRAFT_PREFIX "%" PRIx32 "-%" PRIu64 ".%" PRIu64 "-%s",
			   (int)(name - path), path, arc4random(), job, attempt,
			   name + saturating_sub(strlen(name), DRAFT_NAME_BYTES));
}

int draft_sync(const char *name, const char *draft, const char *path)
{
	AUTO_CLOSE int fd = open(draft, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		return log_fail(-ENOENT, "%s failed: it wrote nothing to {out}, so there is no %s",
				name, path);
	if (fd >= 0 && fsync(fd) && errno != EINVAL)
		return log_errno(last_error(), "%s failed: cannot write %s", name, path);

	return 0;
}
