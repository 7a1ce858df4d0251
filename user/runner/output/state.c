#include "runner/output/state.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "runner/output/recovery.h"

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

int state_create(const char *folder)
{
	AUTO_CLOSE int fd = file_make_folder(folder) ?: file_open_nameless(folder);

	return fd < 0 ? log_errno(fd, "--state: cannot write in the folder %s", folder) : 0;
}

/* This key names stored journals, so the function must never change. */
static uint64_t state_command_key(const struct job_spec *job_spec)
{
	uint64_t key = text_hash(TEXT_HASH_START, job_spec->output ?: "");

	for_each_string(word, &job_spec->command.words)
		key = text_hash(key, word);
	return key;
}

static char *state_key_path(const char *folder, uint64_t key, const char *suffix)
{
	return text_format("%s/%0*" PRIx64 "%s", folder, KEY_DIGITS, key, suffix);
}

char *state_journal_path(const char *folder, uint64_t key)
{
	return state_key_path(folder, key, ".db");
}

static char *state_path(const struct state_request *request, const char *suffix)
{
	return state_key_path(request->folder, state_command_key(request->job_spec), suffix);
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
	uint64_t key = state_command_key(request->job_spec);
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
	AUTO_FREE char *command = strings_join(&request->job_spec->command.words);
	int64_t run = journal_records_begin_run(state->journal, request->title ?: command,
						request->resume, &request->info);
	int err;

	if (run < 0)
		return (int)run;

	state->spool_folder = text_format("%s%" PRId64, prefix, run);
	err = state->spool_folder ? file_make_folder(state->spool_folder) : -ENOMEM;
	return err ? log_errno(err, "--state: cannot write in the folder %s", request->folder) : 0;
}

int state_open(const struct state_request *request, struct state *state, struct history *history)
{
	AUTO_FREE char *journal_path = state_path(request, ".db");
	AUTO_FREE char *prefix = state_path(request, ".");
	int alone = journal_path && prefix ? state_take_locks(request, state) :
					     log_errno(-ENOMEM, "--state");
	int result = alone < 0 ? alone : journal_open(journal_path, false, &state->journal);

	if (!result && alone)
		result = recovery_run(state->journal, prefix, request->resume);
	if (result < 0)
		return result;

	state->discarded_results = result;
	if (!request->resume)
		state_lock(state->lock_fd, state_command_key(request->job_spec), F_RDLCK, 1);

	return journal_read_history(state->journal, history) ?:
		       state_begin_run(request, state, prefix);
}

int state_read_history(const struct state_request *request, struct history *history)
{
	AUTO_FREE char *path = state_path(request, ".db");
	struct journal *journal = NULL;
	int err = 0;

	if (path && !access(path, F_OK))
		err = journal_open(path, true, &journal) ?: journal_read_history(journal, history);
	journal_close(journal);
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
	journal_close(state->journal);
	fd_close(&state->lock_fd);
}
