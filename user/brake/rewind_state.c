/* What exec would carry over to the second run: credentials, filters, signals, children, folder. */
#include <fcntl.h>
#include <signal.h>

#include "base/file.h"
#include "base/text.h"
#include "brake/rewind_plan.h"
#include "host/keyfile.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define HARMLESS_SIGNALS \
	(SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

/* key has the newline before it, and its colon. */
static const char *rewind_state_field(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? line + strlen(key) : "";
}

static bool rewind_state_is_same(const char *status, const char *other, const char *key)
{
	const char *value = rewind_state_field(status, key);

	return *value && !strncmp(value, rewind_state_field(other, key), strcspn(value, "\n") + 1);
}

/* Translates an id from the process's user namespace into ours. */
static uint64_t rewind_state_map_id(int process_fd, const char *map_name, uint64_t id)
{
	struct stat ours, theirs;
	char map[KEYFILE_BYTES], *at = map;

	if (stat("/proc/self/ns/user", &ours) || fstatat(process_fd, "ns/user", &theirs, 0) ||
	    ours.st_ino == theirs.st_ino || file_read(process_fd, map_name, map, sizeof(map)))
		return id;

	for (;;) {
		uint64_t inside = strtoull(at, &at, 10);
		uint64_t outside = strtoull(at, &at, 10);
		uint64_t count = strtoull(at, &at, 10);

		if (!count)
			return UINT64_MAX;
		if (id >= inside && id - inside < count)
			return outside + id - inside;
	}
}

/* ids is the line of status. An id that the namespace does not map cannot have been changed. */
static bool rewind_state_has_ids(int process_fd, const char *map_name, const char *ids,
				 uint64_t real, uint64_t effective)
{
	const uint64_t at_exec[] = { real, effective };

	for (size_t i = 0; i < ARRAY_SIZE(at_exec); i++) {
		uint64_t expected = rewind_state_map_id(process_fd, map_name, at_exec[i]);

		if (strtoull(ids, (char **)&ids, 10) != expected && expected != UINT64_MAX)
			return false;
	}
	return true;
}

static bool rewind_state_has_same_link(const struct rewind_plan *plan, const char *name)
{
	struct stat own, parents;

	return !fstatat(plan->process_fd, name, &own, 0) &&
	       !fstatat(plan->parent_fd, name, &parents, 0) && stat_is_same_file(&own, &parents);
}

/* A parent that has passed on its own $PWD unchanged does not keep that variable up to date. */
static bool rewind_state_is_in_first_folder(const struct rewind_plan *plan)
{
	CLEANUP(exec_image_free) struct exec_image parent = { 0 };
	const char *given = exec_image_variable(&plan->image, "PWD");
	struct stat named, actual;
	struct process process;

	if (!process_read(plan->parent_fd, &process))
		exec_image_read(plan->parent_fd, &process, &parent);
	if (!given || !strcmp(given, exec_image_variable(&parent, "PWD") ?: ""))
		return rewind_state_has_same_link(plan, "cwd");

	return !exec_image_stat_path(plan->process_fd, given, &named) &&
	       !fstatat(plan->process_fd, "cwd", &actual, 0) && stat_is_same_file(&named, &actual);
}

static const char *rewind_state_check_untrusted(const struct rewind_plan *plan, const char *status,
						const char *parent)
{
	static const char *const links[] = { "root", "ns/mnt", "ns/user", "ns/net" };
	char ours[KEYFILE_BYTES];

	/* Only such a program is made to call getitimer(), which a sandbox may not expect. */
	if (file_read(AT_FDCWD, "/proc/self/status", ours, sizeof(ours)) ||
	    keyfile_value(status, "Seccomp_filters") != keyfile_value(ours, "Seccomp_filters"))
		return "a seccomp filter of its own";
	if (!rewind_state_is_same(status, parent, "\nCapPrm:") ||
	    !rewind_state_is_same(status, parent, "\nGroups:") ||
	    !rewind_state_is_same(status, parent, "\nUmask:"))
		return "changed its credentials";

	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		if (!rewind_state_has_same_link(plan, links[i]))
			return "changed its root or a namespace";
	}
	return rewind_state_is_in_first_folder(plan) ? NULL : "changed its folder";
}

static bool rewind_state_has_children(const struct rewind_plan *plan)
{
	AUTO_CLOSEDIR DIR *threads = file_open_folder(plan->process_fd, "task");
	const struct dirent *entry;

	while (threads && (entry = readdir(threads))) {
		char name[NAME_MAX + sizeof("/children")], first[2];

		snprintf(name, sizeof(name), "%s/children", entry->d_name);
		if (*entry->d_name != '.' &&
		    !file_read(dirfd(threads), name, first, sizeof(first)) && *first)
			return true;
	}
	return !threads;
}

/*
 * A signal that the program ignores stays ignored, which the second run would soon have asked for
 * too. A handler is lost, so a pending signal would end the second run.
 */
const char *rewind_check_state(const struct rewind_plan *plan)
{
	const struct exec_image *image = &plan->image;
	char status[KEYFILE_BYTES], parent[KEYFILE_BYTES];

	if (file_read(plan->process_fd, "status", status, sizeof(status)) ||
	    file_read(plan->parent_fd, "status", parent, sizeof(parent)))
		return REWIND_HIDDEN;
	if (image->is_secure ||
	    !rewind_state_has_ids(plan->process_fd, "uid_map", rewind_state_field(status, "\nUid:"),
				  image->uid, image->euid) ||
	    !rewind_state_has_ids(plan->process_fd, "gid_map", rewind_state_field(status, "\nGid:"),
				  image->gid, image->egid))
		return "changed its credentials";

	/* The filters that its parent has too have let it exec, and load its program, before. */
	if (keyfile_value(status, "Seccomp") &&
	    !(rewind_state_is_same(status, parent, "\nSeccomp:") &&
	      rewind_state_is_same(status, parent, "\nSeccomp_filters:")))
		return "a seccomp filter of its own";

	/* A linker reads its umask by setting it to 0 for a moment. */
	if (!strtoul(rewind_state_field(status, "\nUmask:"), NULL, 8) &&
	    !rewind_state_is_same(status, parent, "\nUmask:"))
		return "changed its umask";
	if ((strtoull(rewind_state_field(status, "\nSigPnd:"), NULL, 16) |
	     strtoull(rewind_state_field(status, "\nShdPnd:"), NULL, 16)) &
	    ~HARMLESS_SIGNALS)
		return "a signal pending";
	if (plan->process.stopped)
		return "been suspended";
	if (rewind_state_has_children(plan))
		return "started another process";

	return plan->kind ? NULL : rewind_state_check_untrusted(plan, status, parent);
}
