#include "state/state.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "state/paths.h"

/* Retry a lock for 3 s, because a killed runner's keeper holds it until the jobs have ended. */
#define LOCK_TRIES 300
#define LOCK_PAUSE_US 10000

#define SHARD_PREFIX "shard-"
#define KEY_DIGITS 16

char *state_shard_folder(const char *folder, struct shard shard)
{
	return shard.count ? text_format("%s/" SHARD_PREFIX "%" PRIu64 "-of-%" PRIu64, folder,
					 shard.number, shard.count) :
			     strdup(folder);
}

bool state_parse_shard(const char *name, struct shard *shard)
{
	char *rest;

	if (fnmatch(SHARD_PREFIX "[1-9]*([0-9])-of-[1-9]*([0-9])", name, FNM_EXTMATCH))
		return false;

	shard->number = strtoull(name + strlen(SHARD_PREFIX), &rest, 10);
	shard->count = strtoull(rest + strlen("-of-"), NULL, 10);
	return shard->number <= shard->count;
}

bool state_parse_journal(const char *name, uint64_t *key)
{
	*key = strtoull(name, NULL, 16);
	return strspn(name, "0123456789abcdef") == KEY_DIGITS && !strcmp(name + KEY_DIGITS, ".db");
}

static bool state_trusts(uid_t owner)
{
	return !owner || owner == geteuid();
}

/* With --user root, the folder may be from the same person's earlier runs. */
static bool state_has_called_sudo(uid_t owner)
{
	const char *caller = getenv("SUDO_UID");

	return !geteuid() && caller && strtoul(caller, NULL, 10) == owner;
}

static int state_refuse_owner(const char *folder, const char *what, uid_t owner)
{
	const struct passwd *user = getpwuid(owner);
	AUTO_FREE char *name = user ? strdup(user->pw_name) : text_format("%u", owner);

	return log_fail(
		-EPERM,
		"--state: %s is a %s that belongs to %s. It must be the run's user's, or root's: choose another --state",
		folder, what, name ?: "");
}

/* Whoever owns a link to the folder chooses where this run writes. */
static int state_check_link(const char *folder)
{
	AUTO_FREE char *path = strdup(folder);
	size_t length = path ? strlen(path) : 0;
	struct stat status;

	while (length > 1 && (path[length - 1] == '/' || !strcmp(path + length - 2, "/.")))
		path[--length] = '\0';
	if (path && !lstat(path, &status) && S_ISLNK(status.st_mode) &&
	    !state_trusts(status.st_uid))
		return state_refuse_owner(folder, "link", status.st_uid);

	return 0;
}

/* git then leaves the folder out of `git status`, and out of `git clean` without -x. */
static void state_hide_from_git(const char *folder)
{
	AUTO_FREE char *path = text_format("%s/.gitignore", folder);
	AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;

	if (fd >= 0)
		file_write_all(fd, "*\n", 2);
}

int state_create(const char *folder)
{
	bool is_new = access(folder, F_OK);
	struct stat status, own_file;
	AUTO_CLOSE int fd = -1;
	int err = state_check_link(folder);

	if (err)
		return err;

	fd = file_make_folder(folder) ?: file_open_nameless(folder);
	if (fd < 0 || stat(folder, &status) || fstat(fd, &own_file))
		return log_errno(fd < 0 ? fd : last_error(),
				 "--state: cannot write in the folder %s", folder);

	/* Some file systems, such as NFS for root, give our own files to another user. */
	if (!state_trusts(status.st_uid) && status.st_uid != own_file.st_uid &&
	    !state_has_called_sudo(status.st_uid))
		return state_refuse_owner(folder, "folder", status.st_uid);

	if (is_new)
		state_hide_from_git(folder);
	return state_check_link(folder);
}

static char *state_key_path(const char *folder, uint64_t key, const char *suffix)
{
	return text_format("%s/%0*" PRIx64 "%s", folder, KEY_DIGITS, key, suffix);
}

char *state_journal_path(const char *folder, uint64_t key)
{
	return state_key_path(folder, key, ".db");
}

/* Each key locks one byte of a shared file, so lock files do not pile up. This works on NFS. */
static struct flock state_key_lock(uint64_t key, short type)
{
	return (struct flock){ .l_type = type, .l_start = (off_t)(key >> 2), .l_len = 1 };
}

static int state_lock(int fd, uint64_t key, short type, int tries)
{
	struct flock lock = state_key_lock(key, type);

	while (fcntl(fd, F_OFD_SETLK, &lock)) {
		if (errno != EAGAIN && errno != EACCES)
			return last_error();
		if (!--tries)
			return -EBUSY;
		usleep(LOCK_PAUSE_US);
	}
	return 0;
}

/*
 * Returns true if this is the command's only live run, which --resume requires, or a logged error.
 */
static int state_take_locks(const struct state_request *request, struct state *state)
{
	AUTO_FREE char *path = text_format("%s/lock", request->folder);
	uint64_t key = state->key;
	int err;

	state->lock_fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666) : -1;
	err = state->lock_fd < 0 ? last_error() :
				   state_lock(state->lock_fd, key ^ request->items_identity,
					      F_WRLCK, LOCK_TRIES);
	if (!err && !state_lock(state->lock_fd, key, F_WRLCK, request->resume ? LOCK_TRIES : 1))
		return true;

	err = err		      ?:
		      request->resume ? -EBUSY :
					state_lock(state->lock_fd, key, F_RDLCK, LOCK_TRIES);
	if (err == -EBUSY)
		return log_fail(
			err,
			"this command is already running with the state in %s: wait for it, or choose another --state",
			request->folder);

	return err ? log_errno(err, "--state: cannot lock %s", path ?: request->folder) : false;
}

static int state_begin_run(const struct state_request *request, struct state *state,
			   const char *prefix)
{
	int64_t run =
		records_begin_run(state->journal, request->title, request->resume, &request->info);
	int err;

	if (run < 0)
		return (int)run;

	state->spool_folder = text_format("%s%" PRId64, prefix, run);
	err = state->spool_folder ? file_make_folder(state->spool_folder) : -ENOMEM;
	return err ? log_errno(err, "--state: cannot write in the folder %s", request->folder) : 0;
}

/*
 * Opens the journal with state->key, unless read_only is set and there is none. If it belongs to
 * another working folder, *other is set to that folder.
 */
static int state_try_journal(const struct state_request *request, bool read_only,
			     const struct journal_folder *folder, struct state *state, char **other)
{
	AUTO_FREE char *path = request->is_temporary ?
				       strdup("") :
				       state_journal_path(request->folder, state->key);
	int err = path ? state_check_link(path) : log_errno(-ENOMEM, "--state");

	journal_close(TAKE(state->journal));
	if (err || (read_only && access(path, F_OK)))
		return err;

	err = journal_open(path, read_only, &state->journal);
	if (!err && !read_only)
		err = journal_adopt_folder(state->journal, folder);
	return err ?: journal_check_folder(state->journal, folder, other);
}

/* The same command does other work in another folder, so there it gets a journal of its own. */
static int state_open_journal(const struct state_request *request, bool read_only,
			      struct state *state)
{
	AUTO_FREE char *real_state = realpath(request->folder, NULL);
	AUTO_FREE char *relative = NULL;
	AUTO_FREE char *other = NULL;
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *unused = NULL;
	struct journal_folder folder;
	int err;

	state->working_folder = getcwd(NULL, 0) ?: strdup("/");
	relative = state->working_folder ?
			   paths_relative(real_state ?: "/", state->working_folder) :
			   NULL;
	if (!relative)
		return log_errno(-ENOMEM, "--state");

	folder = (struct journal_folder){ state->working_folder, relative };
	state->key = request->key;
	err = state_try_journal(request, read_only, &folder, state, &other);
	if (err || !other)
		return err;

	state->key = text_hash(state->key, relative);
	path = state_journal_path(request->folder, state->key);
	if (request->resume && path && access(path, F_OK))
		log_line(
			LOG_LEVEL_INFO,
			"--resume skips nothing: the state in %s knows this command only from another folder, %s",
			request->folder, other);
	return state_try_journal(request, read_only, &folder, state, &unused);
}

static bool state_output_is_gone(const char *path)
{
	struct stat status;

	return lstat(path, &status) && (errno == ENOENT || errno == ENOTDIR);
}

int state_open(const struct state_request *request, struct state *state, struct history *history)
{
	AUTO_FREE char *prefix = NULL;
	int result = state_open_journal(request, false, state) ?: state_take_locks(request, state);

	if (result < 0)
		return result;

	state->is_alone = result;
	state->is_temporary = request->is_temporary;
	prefix = state_key_path(request->folder, state->key, ".");
	if (!prefix)
		return log_errno(-ENOMEM, "--state");

	result = state->is_alone && request->recover ?
			 request->recover(request->context, state->journal, prefix) :
			 0;
	if (result < 0)
		return result;

	state->discarded_results = result;
	if (!request->resume)
		state_lock(state->lock_fd, state->key, F_RDLCK, 1);

	return journal_read_history(state->journal, request->resume ? state_output_is_gone : NULL, history) ?:
		       state_begin_run(request, state, prefix);
}

int state_read_history(const struct state_request *request, struct history *history)
{
	struct state state = { .lock_fd = -1 };
	int err = state_open_journal(request, true, &state);

	if (!err && state.journal)
		err = journal_read_history(state.journal, state_output_is_gone, history);
	state_close(&state);
	return err;
}

bool state_is_in_use(const char *folder, uint64_t key)
{
	AUTO_FREE char *path = text_format("%s/lock", folder);
	AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	struct flock lock = state_key_lock(key, F_WRLCK);

	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

void state_close(struct state *state)
{
	/* Keep the folder if it still holds output for a later --resume. */
	if (state->spool_folder && rmdir(state->spool_folder) && !state->undelivered)
		file_remove_tree(state->spool_folder);

	free(state->spool_folder);
	free(state->working_folder);
	journal_close(state->journal);
	fd_close(&state->lock_fd);
}
