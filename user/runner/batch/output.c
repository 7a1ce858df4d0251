#include "runner/batch/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "runner/input/template.h"

/* How much of a name's end the draft keeps, leaving room for the prefix within NAME_MAX. */
#define DRAFT_NAME_BYTES 180

int output_check_template(const char *template)
{
	AUTO_FREE char *fixed =
		text_format("%.*sx", (int)template_prefix_length(template), template);
	AUTO_FREE char *folder = fixed ? file_folder(fixed) : NULL;
	AUTO_CLOSE int fd = -1;

	if (!*template || template[strlen(template) - 1] == '/')
		return log_fail(-EINVAL, "--output '%s' names no file: try '%s{/}'", template,
				template);
	if (template_uses(template, false) & (TEMPLATE_OUT | TEMPLATE_SLOT))
		return log_fail(-EINVAL,
				"--output cannot use {out} or {%%}: a job's result has one name");

	fd = !folder ? -ENOMEM : file_make_folder(folder) ?: file_open_nameless(folder);
	return fd < 0 ? log_errno(fd, "--output: cannot write in the folder %s", folder ?: "") : 0;
}

char *output_draft_path(const char *path, uint64_t job, uint64_t attempt)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	return text_format("%.*s.highwater-%d-%" PRIu64 "-%" PRIu64 "-%s", (int)(name - path), path,
			   getpid(), job, attempt, name + less(strlen(name), DRAFT_NAME_BYTES));
}

static int output_compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

int output_publish(struct outputs *outputs, const char *name, const char *draft, const char *path)
{
	AUTO_FREE char *copy = strdup(path);

	if (faccessat(AT_FDCWD, draft, F_OK, AT_SYMLINK_NOFOLLOW))
		return log_fail(-ENOENT, "%s failed: it wrote nothing to {out}, so there is no %s",
				name, path);
	if (tfind(path, &outputs->published, output_compare))
		return log_fail(
			-EEXIST,
			"%s failed: %s is another job's result. Make --output differ for each item",
			name, path);
	if (!copy || rename(draft, path))
		return log_errno(last_error(), "%s failed: cannot publish %s", name, path);

	if (tsearch(copy, &outputs->published, output_compare))
		copy = NULL;
	return 0;
}

void outputs_free(struct outputs *outputs)
{
	tdestroy(TAKE(outputs->published), free);
}
