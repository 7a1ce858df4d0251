#include "effects/inherited.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "effects/given_files.h"

static bool inherited_watch(struct inherited *inherited, int fd, uint32_t events)
{
	char path[32];

	if (inherited->inotify_fd < 0)
		inherited->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return inotify_add_watch(inherited->inotify_fd, path, events | IN_MASK_ADD) >= 0;
}

static void inherited_add(struct inherited *inherited, int fd)
{
	struct inherited_fd *at = array_make_room(inherited->at, inherited->count, sizeof(*at));
	int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
	uint32_t events = (mode == O_WRONLY ? 0 : IN_ACCESS) |
			  (mode == O_RDONLY || fd == STDIN_FILENO ? 0 : IN_MODIFY);
	struct stat file;

	inherited->at = at ?: inherited->at;
	if (!at || fstat(fd, &file)) {
		inherited->is_unknown = true;
		return;
	}

	at += inherited->count++;
	*at = (struct inherited_fd){ .fd = fd, .file = file, .is_readable = mode != O_WRONLY };
	if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || isatty(fd))
		at->is_unseen = !inherited_watch(inherited, fd, events) || S_ISSOCK(file.st_mode);
}

static bool inherited_is_replaced(const int *replaced, int fd)
{
	while (*replaced >= 0 && *replaced != fd)
		replaced++;
	return *replaced >= 0;
}

void inherited_open(struct inherited *inherited, int proc_fd, const int *replaced)
{
	AUTO_CLOSEDIR DIR *fds = file_open_folder(proc_fd, "self/fd");
	const struct dirent *entry;

	*inherited = (struct inherited){ .inotify_fd = -1, .is_unknown = !fds };
	while (fds && (entry = readdir(fds))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && !fcntl(fd, F_GETFD) &&
		    !inherited_is_replaced(replaced, fd))
			inherited_add(inherited, fd);
	}
	if (isatty(STDIN_FILENO))
		inherited_add(inherited, STDIN_FILENO);
}

static enum inherited_use inherited_read_events(const struct inherited *inherited)
{
	enum inherited_use use = INHERITED_UNUSED;
	struct inotify_event events[64];
	ssize_t size;

	/* Only a watch on a folder adds a name to its events, so these all have the same size. */
	while (inherited->inotify_fd >= 0 &&
	       (size = read(inherited->inotify_fd, events, sizeof(events))) > 0) {
		for (size_t i = 0; i < (size_t)size / sizeof(*events); i++)
			use = MAX(use,
				  events[i].mask == IN_MODIFY ? INHERITED_WRITTEN : INHERITED_READ);
	}
	return use;
}

enum inherited_use inherited_find_use(struct inherited *inherited)
{
	enum inherited_use use = inherited_read_events(inherited);

	for (struct inherited_fd *it = inherited->at; it < inherited->at + inherited->count; it++) {
		off_t offset = S_ISREG(it->file.st_mode) ? lseek(it->fd, 0, SEEK_CUR) : 0;

		if (offset != it->offset)
			use = MAX(use, it->is_readable ? INHERITED_READ : INHERITED_WRITTEN);
		it->offset = offset;
	}
	return inherited->is_unknown ? INHERITED_READ : use;
}

bool inherited_names_unseen(const struct inherited *inherited, const char *word)
{
	for (size_t i = 0; i < inherited->count; i++) {
		char number[16];

		snprintf(number, sizeof(number), "%d", inherited->at[i].fd);
		if (inherited->at[i].is_unseen && inherited->at[i].fd != STDIN_FILENO &&
		    !strcmp(basename(word), number))
			return true;
	}
	return false;
}

bool inherited_has_file(const struct inherited *inherited, const struct stat *file)
{
	for (size_t i = 0; i < inherited->count; i++) {
		if (stat_is_same_file(&inherited->at[i].file, file))
			return true;
	}
	return false;
}

void inherited_close(struct inherited *inherited)
{
	fd_close(&inherited->inotify_fd);
	free(TAKE(inherited->at));
	inherited->count = 0;
}
