#include "effects/open_files.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/strings.h"
#include "base/text.h"
#include "effects/given_files.h"
#include "host/keyfile.h"

#define COMMAND_LINE_BYTES (128 * KIB)

struct mentions {
	const struct stat *file;
	size_t count;
};

static int open_files_count_mention(void *context, const char *path, UNUSED enum path_role role)
{
	struct mentions *mentions = context;
	struct stat file;

	mentions->count += !stat(path, &file) && stat_is_same_file(&file, mentions->file);
	return 0;
}

/* A file that is named twice, or named once and is stdin too, is both an input and the output. */
static bool open_files_is_input(int process_fd, pid_t thread, const struct stat *file)
{
	AUTO_FREE char *folder = text_format("/proc/%d/cwd", thread);
	AUTO_CLOSE int fd = openat(process_fd, "cmdline", O_RDONLY | O_CLOEXEC);
	CLEANUP(strings_free) struct strings words = { .argz = calloc(1, COMMAND_LINE_BYTES + 1) };
	ssize_t size = words.argz ? read(fd, words.argz, COMMAND_LINE_BYTES) : 0;
	AUTO_FREE char **argv = NULL;
	size_t count = 0;
	struct stat input;

	words.size = (size_t)MAX(size, 0);
	words.size += words.size && words.argz[words.size - 1];
	argv = strings_vector(&words);
	if (!fstatat(process_fd, "fd/0", &input, 0) && stat_is_same_file(&input, file))
		return true;

	for (char **word = argv; argv && folder && *word; word++) {
		struct mentions mentions = { .file = file };

		command_paths_visit((char *[]){ *word, NULL }, folder, open_files_count_mention,
				    &mentions);
		count += mentions.count != 0;
	}
	return count > 1;
}

/* Returns the descriptor's flags, as for open(). */
static unsigned long open_files_read_info(int process_fd, const char *number, uint64_t *offset)
{
	char name[sizeof("fdinfo/") + NAME_MAX], text[128];
	const char *flags;

	snprintf(name, sizeof(name), "fdinfo/%s", number);
	file_read(process_fd, name, text, sizeof(text));
	*offset = keyfile_value(text, "pos");
	flags = strstr(text, "flags:");
	return flags ? strtoul(flags + strlen("flags:"), NULL, 8) : O_RDONLY;
}

void open_files_visit(int proc_fd, const struct process *process, uint64_t began_ns,
		      open_file_visitor *visitor, void *context)
{
	AUTO_CLOSE int process_fd = process_open(proc_fd, process->thread);
	AUTO_CLOSEDIR DIR *fds = file_open_folder(process_fd, "fd");
	const struct dirent *entry;

	while (fds && (entry = readdir(fds))) {
		struct open_file file;
		const struct stat *status = &file.status;
		unsigned long flags;
		uint64_t offset;
		ssize_t length;

		if (fstatat(dirfd(fds), entry->d_name, &file.status, 0) ||
		    !S_ISREG(status->st_mode) || !status->st_nlink ||
		    clock_timespec_ns(status->st_mtim) < began_ns)
			continue;

		flags = open_files_read_info(process_fd, entry->d_name, &offset);
		length = readlinkat(dirfd(fds), entry->d_name, file.path, sizeof(file.path) - 1);
		if ((flags & O_ACCMODE) == O_RDONLY || length < 0)
			continue;

		file.path[length] = '\0';
		file.has_appended = flags & O_APPEND && offset;
		file.is_rewritten = file_birth_ns(dirfd(fds), entry->d_name) < began_ns &&
				    open_files_is_input(process_fd, process->thread, status);
		if (visitor(context, &file))
			return;
	}
}

/* The mode of a descriptor's link shows how it was opened. */
bool open_files_writes(int proc_fd, pid_t pid, const struct stat *file)
{
	AUTO_CLOSE int process_fd = process_open(proc_fd, pid);
	AUTO_CLOSEDIR DIR *fds = file_open_folder(process_fd, "fd");
	const struct dirent *entry;
	struct stat link, target;

	while (fds && (entry = readdir(fds))) {
		if (!fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) &&
		    link.st_mode & S_IWUSR && !fstatat(dirfd(fds), entry->d_name, &target, 0) &&
		    stat_is_same_file(&target, file))
			return true;
	}
	return false;
}

bool open_files_anybody_writes(int proc_fd, const struct stat *file)
{
	AUTO_CLOSEDIR DIR *processes = file_open_folder(proc_fd, ".");
	const struct dirent *entry;

	while (processes && (entry = readdir(processes))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && open_files_writes(proc_fd, pid, file))
			return true;
	}
	return false;
}
