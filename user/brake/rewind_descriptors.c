/*
 * Gives the second run the descriptors that the first began with. The kernel does not say which
 * those were, so a file that the parent has open too counts as inherited.
 */
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"
#include "brake/rewind_plan.h"
#include "host/keyfile.h"

#define NULL_DEVICE makedev(1, 3)

struct open_descriptor {
	int number, flags;
	uint64_t offset;
	bool holds_lock, is_inherited;
	char path[PATH_MAX];
	struct stat file;
};

struct file_list {
	struct stat *at;
	size_t count;
};

/* As make and cargo name it: by two descriptors, or by a path. */
struct jobserver_name {
	int fds[2];
	char path[PATH_MAX];
};

static void rewind_descriptors_find_jobserver(const struct exec_image *image,
					      struct jobserver_name *name)
{
	static const char *const variables[] = { "CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS" };
	const char *value = NULL;
	char *rest;

	*name = (struct jobserver_name){ .fds = { -1, -1 } };
	for (size_t i = 0; i < ARRAY_SIZE(variables) && !value; i++) {
		for (const char *at = exec_image_variable(image, variables[i]);
		     at && (at = strstr(at, "--jobserver-")) && (at = strchr(at, '='));)
			value = ++at;
	}
	if (!value || sscanf(value, "fifo:%4095s", name->path) == 1)
		return;

	name->fds[0] = (int)strtol(value, &rest, 10);
	name->fds[1] = *rest == ',' ? (int)strtol(rest + 1, NULL, 10) : -1;
}

static int rewind_descriptors_list_files(int process_fd, struct file_list *list)
{
	AUTO_CLOSEDIR DIR *fds = file_open_folder(process_fd, "fd");
	const struct dirent *entry;

	while (fds && (entry = readdir(fds))) {
		struct stat *at = array_make_room(list->at, list->count, sizeof(*at));

		if (!at)
			return -ENOMEM;

		list->at = at;
		if (*entry->d_name != '.' &&
		    !fstatat(dirfd(fds), entry->d_name, &at[list->count], 0))
			list->count++;
	}
	return fds ? 0 : -EACCES;
}

static int rewind_descriptors_read(int process_fd, int number, const struct file_list *parents,
				   struct open_descriptor *fd)
{
	char name[32], info[KIB];
	const char *flags;

	*fd = (struct open_descriptor){ .number = number };
	snprintf(name, sizeof(name), "fd/%d", number);
	if (fstatat(process_fd, name, &fd->file, 0) ||
	    readlinkat(process_fd, name, fd->path, sizeof(fd->path) - 1) < 0)
		return last_error();

	snprintf(name, sizeof(name), "fdinfo/%d", number);
	flags = file_read(process_fd, name, info, sizeof(info)) ? NULL : strstr(info, "flags:");
	if (!flags)
		return -ENOENT;

	fd->flags = (int)strtol(flags + strlen("flags:"), NULL, 8);
	fd->offset = keyfile_value(info, "pos");
	fd->holds_lock = strstr(info, "\nlock:");
	for (size_t i = 0; i < parents->count; i++)
		fd->is_inherited |= stat_is_same_file(&parents->at[i], &fd->file);
	return 0;
}

static const char *rewind_descriptors_change(struct rewind_plan *plan, int number,
					     bool closes_on_exec)
{
	struct descriptor_change *changes =
		array_make_room(plan->changes, plan->change_count, sizeof(*changes));

	if (!changes)
		return REWIND_HIDDEN;

	plan->changes = changes;
	changes[plan->change_count++] = (struct descriptor_change){ number, closes_on_exec };
	return NULL;
}

/* A compiler uses no descriptor that its arguments do not name, so any file of its own may go. */
static const char *rewind_descriptors_check_compilers(struct rewind_plan *plan,
						      const struct open_descriptor *fd)
{
	bool is_written = (fd->flags & O_ACCMODE) != O_RDONLY && S_ISREG(fd->file.st_mode);

	if (fd->number <= STDERR_FILENO || fd->is_inherited)
		return NULL;
	if (S_ISSOCK(fd->file.st_mode) || (S_ISFIFO(fd->file.st_mode) && *fd->path == '/'))
		return "opened a socket or a named pipe";
	if (is_written && fd->flags & O_APPEND)
		return "appended to a file";
	if (is_written && plan->kind == REWINDABLE_RUSTC && !fd->holds_lock)
		return "begun to write its outputs";
	if (is_written && rewindable_is_temporary(fd->path) &&
	    strings_add(&plan->leftovers, fd->path))
		return REWIND_HIDDEN;
	if (fd->flags & O_CLOEXEC || !(S_ISREG(fd->file.st_mode) || S_ISDIR(fd->file.st_mode)))
		return NULL;

	/* `flock 9; exec cc` hands over a lock that nobody else holds. */
	return fd->holds_lock ? "a lock on a file" :
				rewind_descriptors_change(plan, fd->number, true);
}

/* rewind_check_work() has the rule that such a program must have written nothing. */
static const char *rewind_descriptors_check_others(const struct open_descriptor *fd)
{
	bool is_own = fd->flags & O_CLOEXEC && !fd->is_inherited;
	bool is_output = fd->number == STDOUT_FILENO || fd->number == STDERR_FILENO;

	if (is_output || (S_ISCHR(fd->file.st_mode) && fd->file.st_rdev == NULL_DEVICE))
		return NULL;
	if (is_own)
		return S_ISSOCK(fd->file.st_mode) ||
				       (S_ISFIFO(fd->file.st_mode) && *fd->path == '/') ?
			       "opened a socket or a named pipe" :
			       NULL;
	if (fd->number != STDIN_FILENO && !fd->is_inherited)
		return "a descriptor that may be its own or its caller's";

	/* The parent may have opened the same file by itself, and so may this process. */
	if (fd->flags & O_CLOEXEC && S_ISREG(fd->file.st_mode))
		return NULL;
	if (fd->flags & O_CLOEXEC)
		return "a descriptor that may be its own or its caller's";
	if ((fd->flags & O_ACCMODE) == O_WRONLY || (S_ISREG(fd->file.st_mode) && !fd->offset))
		return NULL;

	return "an input that it may have read from, and cannot read again";
}

static const char *rewind_descriptors_check_one(struct rewind_plan *plan,
						const struct jobserver_name *jobserver,
						const struct open_descriptor *fd)
{
	bool is_numbered = fd->is_inherited &&
			   (fd->number == jobserver->fds[0] || fd->number == jobserver->fds[1]);

	if (fd->number <= STDERR_FILENO && fd->flags & O_CLOEXEC)
		return "replaced its stdin, stdout or stderr";

	/* rustc marks the jobserver's descriptors close-on-exec. */
	if (plan->kind && S_ISFIFO(fd->file.st_mode) &&
	    (is_numbered || !strcmp(fd->path, jobserver->path))) {
		plan->has_jobserver = true;
		return is_numbered && fd->flags & O_CLOEXEC ?
			       rewind_descriptors_change(plan, fd->number, false) :
			       NULL;
	}
	if (plan->kind)
		return rewind_descriptors_check_compilers(plan, fd);
	if (S_ISREG(fd->file.st_mode) && (fd->flags & O_ACCMODE) != O_WRONLY &&
	    rewind_plan_saw_change(plan, &fd->file) && fd->flags & O_CLOEXEC)
		return "changed a file that it reads";

	return rewind_descriptors_check_others(fd);
}

const char *rewind_check_descriptors(struct rewind_plan *plan)
{
	AUTO_CLOSEDIR DIR *fds = file_open_folder(plan->process_fd, "fd");
	struct file_list parents = { 0 };
	struct jobserver_name jobserver;
	const struct dirent *entry;
	const char *deed = NULL;
	int standard = 0;

	if (!fds || rewind_descriptors_list_files(plan->parent_fd, &parents))
		deed = REWIND_HIDDEN;

	rewind_descriptors_find_jobserver(&plan->image, &jobserver);
	while (!deed && (entry = readdir(fds))) {
		struct open_descriptor fd;
		int err = *entry->d_name == '.' ?
				  -ENOENT :
				  rewind_descriptors_read(plan->process_fd,
							  (int)strtol(entry->d_name, NULL, 10),
							  &parents, &fd);

		if (err == -ENOENT)
			continue;

		deed = err ? REWIND_HIDDEN : rewind_descriptors_check_one(plan, &jobserver, &fd);
		standard += !err && fd.number <= STDERR_FILENO;
	}
	free(parents.at);
	return deed ?: standard == 3 ? NULL : "closed its stdin, stdout or stderr";
}
