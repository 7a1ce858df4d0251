#include "status/registry.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/text.h"

#define SHARED_FOLDER "/run/highwater"
#define SHARED_MODE 0755
#define CHOSEN_MODE 01777
#define PRIVATE_FOLDER "/tmp/highwater."

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG 32

/* Anybody may connect to the daemon, so a flood must not keep its queue full for long. */
#define DAEMON_BACKLOG 1024
#define DAEMON_CONNECT_S 1

static const char *const role_names[] = {
	[REGISTRY_RUNNER] = "runner",
	[REGISTRY_DAEMON] = "daemon",
	[REGISTRY_CONTROL] = "control",
};

const char *registry_chosen_folder(void)
{
	const char *chosen = getenv(REGISTRY_VARIABLE);

	return chosen && *chosen ? chosen : NULL;
}

const char *registry_folder(void)
{
	return registry_chosen_folder() ?: SHARED_FOLDER;
}

const char *registry_folder_to_join(void)
{
	return registry_chosen_folder() ?: geteuid() ? "/tmp" : SHARED_FOLDER;
}

/* Changing the umask is safe here, because no other thread has started yet. */
int registry_open_chosen(void)
{
	mode_t mask = umask(0);

	mkdir(registry_chosen_folder(), CHOSEN_MODE);
	umask(mask);
	return file_open_folder_fd(AT_FDCWD, registry_chosen_folder());
}

/* Refuses a link, and another user's folder. A new or an older folder gets this mode. */
static int registry_open_own(const char *path, mode_t mode)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return last_error();
	if (status.st_uid != geteuid())
		return -EPERM;

	return fchmod(fd, mode) ? last_error() : fd_take(&fd);
}

/* If another user has taken the folder's name, this finds or makes one with a random suffix. */
static int registry_open_private(void)
{
	CLEANUP(globfree) glob_t others = { 0 };
	char path[48];
	int fd;

	snprintf(path, sizeof(path), PRIVATE_FOLDER "%u", geteuid());
	mkdir(path, 0700);
	fd = registry_open_own(path, 0700);
	if (fd >= 0)
		return fd;

	snprintf(path, sizeof(path), PRIVATE_FOLDER "%u.??????", geteuid());
	glob(path, 0, NULL, &others);
	for (size_t i = 0; fd < 0 && i < others.gl_pathc; i++)
		fd = registry_open_own(others.gl_pathv[i], 0700);
	if (fd >= 0)
		return fd;

	snprintf(path, sizeof(path), PRIVATE_FOLDER "%u.XXXXXX", geteuid());
	return mkdtemp(path) ? registry_open_own(path, 0700) : last_error();
}

static int registry_open_for_writing(void)
{
	int fd = -EPERM;

	if (registry_chosen_folder())
		return registry_open_chosen();

	if (!geteuid()) {
		mkdir(SHARED_FOLDER, SHARED_MODE);
		fd = registry_open_own(SHARED_FOLDER, SHARED_MODE);
	}
	return fd < 0 ? registry_open_private() : fd;
}

static void registry_name(enum registry_role role, const struct process *process,
			  struct registration *entry)
{
	snprintf(entry->name, sizeof(entry->name), "%s.%d.%" PRIu64, role_names[role], process->pid,
		 process->start_ticks);
}

static bool registry_parse_name(const char *name, enum registry_role *role, struct process *process)
{
	const char *dot = strchr(name, '.');
	struct registration expected;
	char *end;

	if (!dot)
		return false;

	*role = ARRAY_SIZE(role_names) - 1;
	while (*role && *name != *role_names[*role])
		--*role;
	*process = (struct process){ .pid = (pid_t)strtol(dot + 1, &end, 10) };
	process->start_ticks = *end ? strtoull(end + 1, NULL, 10) : 0;
	registry_name(*role, process, &expected);
	return text_starts_with(name, expected.name) && strchr(".", name[strlen(expected.name)]);
}

/* Connects through /proc/self/fd, which follows no symlink and avoids sun_path's length limit. */
static int registry_connect(int folder_fd, const char *name, uid_t *owner)
{
	AUTO_CLOSE int entry_fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (entry_fd < 0 || fstat(entry_fd, &status))
		return last_error();
	if (!S_ISSOCK(status.st_mode))
		return -ENOTSOCK;

	*owner = status.st_uid;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", entry_fd);
	fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	if (fd < 0)
		return last_error();

	/* Wait for the daemon's backlog. Only an entry of root's can cause a wait. */
	if (!status.st_uid && *name == *role_names[REGISTRY_DAEMON]) {
		fcntl(fd, F_SETFL, 0);
		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO,
			   &(struct timeval){ .tv_sec = DAEMON_CONNECT_S }, sizeof(struct timeval));
	}
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    fcntl(fd, F_SETFL, O_NONBLOCK))
		return last_error();

	return fd_take(&fd);
}

/*
 * An entry whose process is in /proc is live. One that is not may belong to another pid namespace,
 * so it is stale only if its socket refuses a connection.
 */
static bool registry_is_stale(int proc_fd, int folder_fd, const char *name)
{
	struct process named, now = { 0 };
	enum registry_role role;
	AUTO_CLOSE int fd = -1;
	uid_t owner;

	if (!registry_parse_name(name, &role, &named) ||
	    (!process_read_pid(proc_fd, named.pid, &now) && now.start_ticks == named.start_ticks))
		return false;

	fd = registry_connect(folder_fd, name, &owner);
	return fd == -ECONNREFUSED;
}

static void registry_remove_stale(int proc_fd, int folder_fd)
{
	AUTO_CLOSEDIR DIR *folder = file_open_folder(folder_fd, ".");
	const struct dirent *entry;

	while (folder && (entry = readdir(folder))) {
		if (registry_is_stale(proc_fd, folder_fd, entry->d_name))
			unlinkat(folder_fd, entry->d_name, 0);
	}
}

static int registry_listen(struct registration *entry, enum registry_role role)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
		 entry->folder_fd, entry->name);
	/* An existing entry with our name is left from an earlier boot, or is forged. */
	unlinkat(entry->folder_fd, entry->name, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return last_error();

	entry->listen_fd = fd_take(&fd);
	if (fchmodat(entry->folder_fd, entry->name, role == REGISTRY_DAEMON ? 0666 : 0600,
		     AT_SYMLINK_NOFOLLOW) ||
	    listen(entry->listen_fd, role == REGISTRY_DAEMON ? DAEMON_BACKLOG : BACKLOG))
		return last_error();

	return 0;
}

int registry_join(int proc_fd, enum registry_role role, struct registration *registration)
{
	struct process self = { 0 };
	int err;

	*registration = REGISTRATION_NONE;
	registration->folder_fd = registry_open_for_writing();
	err = MIN(registration->folder_fd, 0) ?: process_read_pid(proc_fd, getpid(), &self);
	if (!err) {
		registry_remove_stale(proc_fd, registration->folder_fd);
		registry_name(role, &self, registration);
		err = registry_listen(registration, role);
	}
	if (err == -EADDRINUSE) {
		size_t length = strlen(registration->name);

		snprintf(registration->name + length, sizeof(registration->name) - length,
			 ".%08x%08x", arc4random(), arc4random());
		err = registry_listen(registration, role);
	}
	if (err)
		registry_leave(registration);
	return err;
}

void registry_leave(struct registration *registration)
{
	if (registration->listen_fd >= 0)
		unlinkat(registration->folder_fd, registration->name, 0);
	fd_close(&registration->listen_fd);
	fd_close(&registration->folder_fd);
}

bool registry_has_runner(const struct process *process, uid_t uid)
{
	AUTO_CLOSE int folder_fd = file_open_folder_fd(AT_FDCWD, registry_folder());
	struct registration entry;
	struct stat status;

	registry_name(REGISTRY_RUNNER, process, &entry);
	return folder_fd >= 0 && !fstatat(folder_fd, entry.name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISSOCK(status.st_mode) && status.st_uid == uid;
}

/*
 * Checks the entry's name and owner against SO_PEERCRED, which gives pid 0 for a listener outside
 * our pid namespace.
 */
static bool registry_is_genuine(const struct registry_peer *peer)
{
	struct ucred listener;
	socklen_t size = sizeof(listener);

	if (peer->role == REGISTRY_DAEMON ? peer->uid : geteuid() && peer->uid != geteuid())
		return false;
	if (peer->fd < 0)
		return peer->fd == -EAGAIN;

	return !getsockopt(peer->fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) &&
	       listener.pid == peer->pid && listener.uid == peer->uid;
}

static int registry_visit_folder(int folder_fd, bool control, registry_visitor *visitor,
				 void *context)
{
	AUTO_CLOSEDIR DIR *folder = folder_fd < 0 ? NULL : file_open_folder(folder_fd, ".");
	const struct dirent *entry;
	int err = 0;

	while (!err && folder && (entry = readdir(folder))) {
		struct registry_peer peer = { 0 };
		struct process named;

		if (!registry_parse_name(entry->d_name, &peer.role, &named) ||
		    (peer.role == REGISTRY_CONTROL) != control)
			continue;

		peer.pid = named.pid;
		peer.fd = registry_connect(folder_fd, entry->d_name, &peer.uid);
		if (registry_is_genuine(&peer))
			err = visitor(context, &peer);
		else
			fd_close(&peer.fd);
	}
	return err;
}

static int registry_visit_all(bool control, registry_visitor *visitor, void *context)
{
	AUTO_CLOSE int shared_fd = file_open_folder_fd(AT_FDCWD, registry_folder());
	CLEANUP(globfree) glob_t private = { 0 };
	int err;

	if (shared_fd < 0 && shared_fd != -ENOENT)
		return shared_fd;
	if (!registry_chosen_folder())
		glob(PRIVATE_FOLDER "[0-9]*", 0, NULL, &private);

	err = registry_visit_folder(shared_fd, control, visitor, context);
	for (size_t i = 0; !err && i < private.gl_pathc; i++) {
		AUTO_CLOSE int fd =
			open(private.gl_pathv[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		err = registry_visit_folder(fd, control, visitor, context);
	}
	return err;
}

int registry_for_each(registry_visitor *visitor, void *context)
{
	return registry_visit_all(false, visitor, context);
}

int registry_for_each_control(registry_visitor *visitor, void *context)
{
	return registry_visit_all(true, visitor, context);
}
