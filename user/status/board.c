#include "status/board.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "status/registry.h"

#define BOARD_VERSION 1
#define SHARED_FOLDER "/dev/shm"
#define PREFIX "highwater-claim."
#define NAME_BYTES (sizeof(PREFIX) + 16)

/* A flood of files must not stall a run's loop, or push the other users off the board. */
#define MAX_FILES_SEEN 8192
#define MAX_RUNS_OF_OTHER_USER 64

/* An entry is stale after this long and three of its polls. */
#define STALE_NS SECOND_NS
#define MAX_POLL_NS (10 * SECOND_NS)

/* A run locks its file a moment after it has created it. */
#define ABANDONED_NS (60 * SECOND_NS)

#define MAX_BYTES (UINT64_C(1) << 46)

struct board {
	int folder_fd, own_fd;
	uint64_t own_id;
	char own_name[NAME_BYTES];
	struct board_run runs[SHARES_MAX_RUNS - 1];
	size_t count;
};

struct board *board_open(void)
{
	AUTO_CLOSE int fd = registry_chosen_folder() ? registry_open_chosen() :
						       file_open_folder_fd(AT_FDCWD, SHARED_FOLDER);
	struct board *board = fd < 0 ? NULL : calloc(1, sizeof(*board));

	if (board) {
		board->folder_fd = fd_take(&fd);
		board->own_fd = -1;
	}
	return board;
}

static void board_leave(struct board *board)
{
	if (board->own_fd >= 0)
		unlinkat(board->folder_fd, board->own_name, 0);
	fd_close(&board->own_fd);
}

void board_close(struct board *board)
{
	if (!board)
		return;

	board_leave(board);
	close(board->folder_fd);
	free(board);
}

/* The lock is the process's own, so no child keeps it. Only the file's owner can take one. */
static void board_join(struct board *board)
{
	struct stat status;

	snprintf(board->own_name, NAME_BYTES, PREFIX "%08x%08x", arc4random(), arc4random());
	board->own_fd = openat(board->folder_fd, board->own_name,
			       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fcntl(board->own_fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) ||
	    fchmod(board->own_fd, 0644) || fstat(board->own_fd, &status))
		board_leave(board);
	else
		board->own_id = status.st_ino;
}

uint64_t board_publish(struct board *board, struct board_entry entry)
{
	struct stat status;

	if (!board)
		return 0;

	/* logind empties a user's part of /dev/shm when the last session ends. */
	if (fstat(board->own_fd, &status) || !status.st_nlink) {
		board_leave(board);
		board_join(board);
	}
	entry.version = BOARD_VERSION;
	entry.pid = (uint64_t)getpid();
	if (pwrite(board->own_fd, &entry, sizeof(entry), 0) < 0)
		board_leave(board);
	return board->own_id;
}

static bool board_is_locked(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return !fcntl(fd, F_GETLK, &lock) && lock.l_type == F_WRLCK;
}

static uint64_t board_age_ns(const struct stat *status)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
	uint64_t written_ns =
		(uint64_t)status->st_ctim.tv_sec * SECOND_NS + (uint64_t)status->st_ctim.tv_nsec;

	return MAX(now_ns, written_ns) - MIN(now_ns, written_ns);
}

static void board_bound(struct board_entry *entry)
{
	struct claim *claim = &entry->claim;
	uint64_t *figures[] = { &entry->room_bytes,   &entry->share_bytes,
				&claim->usage_bytes,  &claim->committed_bytes,
				&claim->demand_bytes, &claim->next_bytes,
				&entry->pid,	      &entry->waits_for_pid };

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		*figures[i] = MIN(*figures[i], MAX_BYTES);
}

static bool board_has_place_for(const struct board *board, uid_t uid)
{
	size_t count = 0;

	for (size_t i = 0; i < board->count; i++)
		count += board->runs[i].uid == uid;
	return uid == geteuid() || count < MAX_RUNS_OF_OTHER_USER;
}

/* O_NONBLOCK keeps a named pipe or a lease from blocking the open. */
static bool board_read_run(const struct board *board, const char *name, struct board_run *run)
{
	AUTO_CLOSE int fd =
		openat(board->folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1)
		return false;

	if (!board_is_locked(fd)) {
		if (board_age_ns(&status) > ABANDONED_NS)
			unlinkat(board->folder_fd, name, 0);
		return false;
	}

	*run = (struct board_run){ .id = status.st_ino, .uid = status.st_uid };
	if (read(fd, &run->entry, sizeof(run->entry)) != sizeof(run->entry))
		return false;

	board_bound(&run->entry);
	return run->entry.version == BOARD_VERSION && board_has_place_for(board, status.st_uid) &&
	       board_age_ns(&status) < STALE_NS + 3 * MIN(run->entry.poll_ns, MAX_POLL_NS);
}

/* Closing any descriptor of its own entry would release this process's lock, so that is skipped. */
size_t board_read(struct board *board, const struct board_run **runs)
{
	AUTO_CLOSEDIR DIR *folder = board ? file_open_folder(board->folder_fd, ".") : NULL;
	const struct dirent *file;

	if (!folder)
		return 0;

	board->count = 0;
	for (int seen = 0; seen < MAX_FILES_SEEN && board->count < ARRAY_SIZE(board->runs) &&
			   (file = readdir(folder));
	     seen++) {
		if (text_starts_with(file->d_name, PREFIX) &&
		    strcmp(file->d_name, board->own_name) != 0)
			board->count +=
				board_read_run(board, file->d_name, &board->runs[board->count]);
	}
	*runs = board->runs;
	return board->count;
}
