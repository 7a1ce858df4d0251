#include "state/build_folder.h"

#include <inttypes.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "host/account.h"
#include "rules/arguments.h"

#define BELOW_STATE_HOME "/highwater/builds/"
#define NAME_PATTERN "*-????????????????"

/* The tree of such a folder has probably gone, and if not, only its steps' peaks are lost. */
#define UNUSED_SECONDS (90L * 24 * 60 * 60)

/* The working folder's last part is there for people, and the hash for highwater. */
static char *build_folder_name(void)
{
	AUTO_FREE char *folder = getcwd(NULL, 0) ?: strdup("");

	return folder ? text_format("%.64s-%016" PRIx64, basename(folder),
				    text_hash(TEXT_HASH_START, folder)) :
			NULL;
}

static int build_folder_add_below(struct strings *folders, const char *home, const char *below,
				  const char *name)
{
	AUTO_FREE char *path = NULL;

	if (!home || *home != '/')
		return 0;

	path = text_format("%s%s%s", home, below, name);
	return strings_add(folders, path);
}

/* The last is for a user with no home, as in many containers. */
static int build_folder_list_choices(const char *home, uid_t uid, struct strings *folders)
{
	AUTO_FREE char *name = build_folder_name();
	AUTO_FREE char *homeless = text_format("/highwater-build.%u.", uid);

	if (!name || !homeless)
		return -ENOMEM;

	return build_folder_add_below(folders, getenv("XDG_STATE_HOME"), BELOW_STATE_HOME, name) ?:
		       build_folder_add_below(folders, home, "/.local/state" BELOW_STATE_HOME, name) ?:
		       build_folder_add_below(folders, "/var/tmp", homeless, name);
}

/* Every build makes and removes a folder in its state folder, which renews that one's time. */
static void build_folder_remove_unused_siblings(const char *path)
{
	AUTO_FREE char *parent = file_folder(path);
	AUTO_CLOSEDIR DIR *siblings = parent ? opendir(parent) : NULL;
	const struct dirent *entry;

	while (siblings && (entry = readdir(siblings))) {
		AUTO_FREE char *sibling = text_format("%s/%s", parent, entry->d_name);
		struct stat folder;

		if (sibling && arguments_match(NAME_PATTERN, entry->d_name) &&
		    !lstat(sibling, &folder) && S_ISDIR(folder.st_mode) &&
		    folder.st_mtime < time(NULL) - UNUSED_SECONDS)
			file_remove_tree(sibling);
	}
}

/* Root must not leave folders of its own in the home of a user who has kept $HOME for it. */
static bool build_folder_is_in_others_home(const char *path)
{
	AUTO_FREE char *above = strdup(path);
	struct stat folder;

	while (above && *above && stat(above, &folder))
		*strrchr(above, '/') = '\0';
	return above && *above && folder.st_uid && folder.st_uid != geteuid();
}

/* The names of a build's files are nobody else's business. */
static bool build_folder_make(const char *path)
{
	mode_t mask = umask(S_IRWXG | S_IRWXO);
	int err = build_folder_is_in_others_home(path) ? -EPERM : file_make_folder(path);

	umask(mask);
	return !err && !access(path, W_OK);
}

char *build_folder_create(void)
{
	CLEANUP(strings_free) struct strings choices = { 0 };
	const char *chosen = NULL;

	if (build_folder_list_choices(getenv("HOME"), geteuid(), &choices))
		return NULL;

	for_each_string(path, &choices) {
		bool is_new = access(path, F_OK);

		chosen = path;
		if (!build_folder_make(path))
			continue;
		if (is_new && strstr(path, BELOW_STATE_HOME))
			build_folder_remove_unused_siblings(path);
		break;
	}
	return chosen ? strdup(chosen) : NULL;
}

static bool build_folder_is_listed(const struct strings *folders, const char *path)
{
	for_each_string(folder, folders) {
		if (!strcmp(folder, path))
			return true;
	}
	return false;
}

int build_folder_list(struct strings *folders)
{
	CLEANUP(strings_free) struct strings choices = { 0 };
	struct account caller;
	int err = account_find(NULL, &caller);

	err = err ?: build_folder_list_choices(getenv("HOME"), geteuid(), &choices);
	if (!err && caller.uid != geteuid())
		err = build_folder_list_choices(caller.entry ? caller.entry->pw_dir : NULL,
						caller.uid, &choices);

	for_each_string(path, &choices) {
		struct stat folder;

		if (!err && !lstat(path, &folder) && !build_folder_is_listed(folders, path) &&
		    (folder.st_uid == geteuid() || folder.st_uid == caller.uid))
			err = strings_add(folders, path);
	}
	return err;
}
