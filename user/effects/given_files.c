#include "effects/given_files.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* Only this many of a folder's files are watched, so that the attempt starts soon. */
#define MAX_FOLDER_FILES 4096

/* In the attempt, these paths name its own stdin, stdout and stderr, and not ours. */
static bool given_files_is_own_stream(const char *path)
{
	return *path == '/' &&
	       !fnmatch("/@(dev/std@(in|out|err)|@(dev|proc/self)/fd/[012])", path, FNM_EXTMATCH);
}

static bool given_files_has(const struct given_files *files, const char *path,
			    const struct stat *file, enum path_role role)
{
	for (const struct given_file *it = files->at; it < files->at + files->output_count; it++) {
		if (it->role == role && (file->st_mode ? stat_is_same_file(&it->before, file) :
							 !strcmp(it->path, path)))
			return true;
	}
	return false;
}

static bool given_files_is_from_earlier_attempt(const struct given_files *files, const char *path)
{
	uint64_t birth_ns = files->earlier.until_ns ? file_birth_ns(AT_FDCWD, path) : 0;

	return birth_ns && birth_ns >= files->earlier.from_ns &&
	       birth_ns <= files->earlier.until_ns;
}

static int given_files_append(struct given_files *files, const char *path, enum path_role role,
			      const struct stat *before)
{
	AUTO_FREE char *copy = strdup(path);
	struct given_file *at;
	size_t index;

	if (role == PATH_GIVEN && given_files_is_from_earlier_attempt(files, path))
		return 0;

	at = copy ? array_make_room(files->at, files->count, sizeof(*at)) : NULL;
	if (!at)
		return -ENOMEM;

	files->at = at;
	index = role == PATH_GIVEN ? files->count : files->output_count++;
	if (index < files->count)
		at[files->count] = at[index];
	at[index] = (struct given_file){ .path = TAKE(copy), .role = role, .before = *before };
	files->count++;
	return 0;
}

int given_files_add(void *context, const char *path, enum path_role role)
{
	struct given_files *files = context;
	struct stat file = { 0 };

	if (given_files_is_own_stream(path))
		return 0;

	stat(path, &file);
	if (given_files_has(files, path, &file, PATH_TRUNCATED))
		return 0;

	/* In `[ -e out ] || make >out`, a second attempt would accept half an output. */
	if (!file.st_mode && role != PATH_APPENDED &&
	    given_files_has(files, path, &file, PATH_TESTED))
		return role == PATH_TESTED ? 0 : given_files_append(files, path, PATH_GIVEN, &file);
	if (role == PATH_TESTED && file.st_mode)
		role = PATH_GIVEN;

	return role == PATH_GIVEN && !file.st_mode ? 0 :
						     given_files_append(files, path, role, &file);
}

static int given_files_add_unless_output(struct given_files *files, const char *path,
					 const struct stat *file)
{
	if (given_files_has(files, path, file, PATH_OUTPUT) ||
	    given_files_has(files, path, file, PATH_TRUNCATED))
		return 0;

	return given_files_append(files, path, PATH_GIVEN, file);
}

/* Breadth first: the list itself is the queue of folders. Links are not followed. */
static int given_files_add_folders(struct given_files *files, size_t first)
{
	int err = 0;

	for (size_t i = first; !err && i < files->count; i++) {
		AUTO_CLOSEDIR DIR *folder = S_ISDIR(files->at[i].before.st_mode) ?
						    file_open_folder(AT_FDCWD, files->at[i].path) :
						    NULL;
		const struct dirent *entry;

		while (!err && folder && files->count - first < MAX_FOLDER_FILES &&
		       (entry = readdir(folder))) {
			AUTO_FREE char *path =
				text_format("%s/%s", files->at[i].path, entry->d_name);
			struct stat file;

			/* Hidden files are the state of tools, highwater's among them. */
			if (path && *entry->d_name != '.' && !lstat(path, &file) &&
			    (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
				err = given_files_add_unless_output(files, path, &file);
		}
	}
	return err;
}

int given_files_add_item(struct given_files *files, const char *path)
{
	size_t first = files->count;
	struct stat file;

	if (stat(path, &file))
		return 0;

	return given_files_add_unless_output(files, path, &file) ?:
		       given_files_add_folders(files, first);
}

bool given_files_truncate(const struct given_files *files, const struct stat *file)
{
	for (const struct given_file *it = files->at; it < files->at + files->output_count; it++) {
		struct stat now;

		if (it->role == PATH_TRUNCATED && !stat(it->path, &now) &&
		    stat_is_same_file(&now, file))
			return true;
	}
	return false;
}

/* A folder changes with every output that is made in it, so only its removal counts. */
bool given_file_has_changed(const struct given_file *file)
{
	const struct stat *before = &file->before;
	struct stat now = { 0 };

	stat(file->path, &now);
	if (!before->st_mode)
		return file->role == PATH_APPENDED ? S_ISREG(now.st_mode) && now.st_size :
						     now.st_mode != 0;
	if (!S_ISREG(before->st_mode) && !S_ISDIR(before->st_mode))
		return false;
	if (!stat_is_same_file(before, &now))
		return true;

	return S_ISREG(now.st_mode) &&
	       (now.st_size != before->st_size ||
		clock_timespec_ns(now.st_ctim) != clock_timespec_ns(before->st_ctim));
}

void given_files_free(struct given_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		free(files->at[i].path);
	free(files->at);
	*files = (struct given_files){ 0 };
}

uint64_t given_files_newest_ns(const struct given_files *files)
{
	uint64_t newest_ns = 0;

	for (size_t i = 0; i < files->count; i++) {
		if (S_ISREG(files->at[i].before.st_mode))
			newest_ns = MAX(newest_ns, clock_timespec_ns(files->at[i].before.st_ctim));
	}
	return newest_ns;
}
