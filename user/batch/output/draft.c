#include "batch/output/draft.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/process/spool.h"
#include "state/paths.h"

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

const char *draft_refuse_path(struct template template, const char *path)
{
	size_t fixed = template_prefix_length(template);
	const char *slash = memrchr(template.text, '/', fixed);
	const char *name = basename(path);

	if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
		return "names no file";

	/* A template that starts with its placeholder has no folder of its own. */
	if (fixed && paths_climbs_out(path + (slash ? slash + 1 - template.text : 0)))
		return "is outside the folder that --output names";

	return NULL;
}

char *draft_path(const char *path, uint64_t job, uint64_t attempt)
{
	const char *name = basename(path);

	return text_format("%.*s" SPOOL_DRAFT_PREFIX "%" PRIx32 "-%" PRIu64 ".%" PRIu64 "-%s",
			   (int)(name - path), path, arc4random(), job, attempt,
			   name + saturating_sub(strlen(name), DRAFT_NAME_BYTES));
}

int draft_sync(const char *draft)
{
	AUTO_CLOSE int fd = open(draft, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? -ENOENT : 0;

	return fsync(fd) && errno != EINVAL ? last_error() : 0;
}

/* NFS has no RENAME_EXCHANGE. There, nothing is at path for a moment. */
static int draft_exchange(const char *draft, const char *path)
{
	AUTO_FREE char *aside = text_format("%s.old", draft);

	if (!renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE))
		return 0;
	if (errno != EINVAL || !aside || rename(path, aside) || rename(draft, path))
		return last_error();

	rename(aside, draft);
	return 0;
}

/* A second exchange would undo the first, so the spool notes the new folder's inode. */
int draft_publish(const char *stem, const char *draft, const char *path)
{
	AUTO_FREE char *note = text_format("%s" SPOOL_INODE, stem);
	char inode[24] = "";
	struct stat status;

	if (!note)
		return -ENOMEM;
	if (readlink(note, inode, sizeof(inode) - 1) > 0 && !lstat(path, &status) &&
	    status.st_ino == strtoull(inode, NULL, 10))
		return 0;

	if (!rename(draft, path))
		return 0;
	if ((errno != ENOTEMPTY && errno != EEXIST) || lstat(draft, &status))
		return last_error();

	/* If the state folder has been deleted, nothing will be recovered. */
	snprintf(inode, sizeof(inode), "%" PRIu64, (uint64_t)status.st_ino);
	if (symlink(inode, note) && errno != EEXIST && errno != ENOENT)
		return last_error();

	return draft_exchange(draft, path);
}
