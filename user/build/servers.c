#include "build/servers.h"

#include <fnmatch.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "host/tree.h"

/* A build that is over by the first look has cost nothing. */
#define LOOK_INTERVAL_MS 200

/* From one look to the next. An idle JVM uses a tick now and then. */
#define BUSY_TICKS 4

/* A JVM's class path comes before its main class. */
#define COMMAND_BYTES (32 * KIB)
#define MAX_SERVERS 16
#define STACK_BYTES (512 * KIB)

#define SERVER_NAMES "@(java|bazel*|sccache)"

/* The patterns match a command line. */
static const struct server_kind {
	const char *server, *client;
	const char *self_reliant; /* a client that uses no running server */
	const char *name, *loss, *recipe;
} kinds[] = {
	{ "bazel(*)*-server.jar*", "?(*/)bazel*", "* --batch *", "Bazel's server",
	  "its actions are not counted", "run 'bazel shutdown' first, or give bazel --batch" },
	{ "*java *org.gradle.launcher.daemon.bootstrap.GradleDaemon*",
	  "*org.gradle.@(launcher|wrapper).Gradle*Main*", "* --no-daemon*", "Gradle's daemon",
	  "its tasks are not counted", "give gradle --no-daemon" },
	{ "?(*/)sccache?( )", "?(*/)sccache *", "* --show-stats*", "sccache's server",
	  "only those of its compiles that become steps are counted",
	  "run 'sccache --stop-server', and begin the build's command with 'sccache --start-server'" },
};

struct server {
	const struct server_kind *kind; /* NULL once there is no more to say */
	struct process last_seen;
	bool has_client;
};

struct server_watch {
	int proc_fd, end_fd;
	pthread_t thread;
	struct server servers[MAX_SERVERS];
	size_t count;
};

static void servers_read_command(int proc_fd, pid_t pid, char command[COMMAND_BYTES])
{
	char name[32];

	memset(command, 0, COMMAND_BYTES);
	snprintf(name, sizeof(name), "%d/cmdline", pid);
	file_read(proc_fd, name, command, COMMAND_BYTES - 1);
	for (char *end = strchr(command, '\0'); end[1]; end = strchr(end, '\0'))
		*end = ' ';
}

static void servers_consider(struct server_watch *watch, const struct process *process)
{
	char command[COMMAND_BYTES];

	servers_read_command(watch->proc_fd, process->pid, command);
	for (size_t i = 0; i < ARRAY_SIZE(kinds) && watch->count < MAX_SERVERS; i++) {
		if (!fnmatch(kinds[i].server, command, FNM_EXTMATCH))
			watch->servers[watch->count++] =
				(struct server){ .kind = &kinds[i], .last_seen = *process };
	}
}

/* Reading stat waits while a process is in exec, so the name is looked at first. */
static bool servers_has_likely_name(int proc_fd, pid_t pid)
{
	char file[32], name[32];

	snprintf(file, sizeof(file), "%d/comm", pid);
	return !file_read(proc_fd, file, name, sizeof(name)) &&
	       !fnmatch(SERVER_NAMES "\n", name, FNM_EXTMATCH);
}

/* A server that the build starts is an orphan within it, and counts like any other process. */
static void servers_find(struct server_watch *watch)
{
	AUTO_CLOSEDIR DIR *all = file_open_folder(watch->proc_fd, ".");
	const struct dirent *entry;
	struct process own, process;

	if (!all || process_read_pid(watch->proc_fd, getpid(), &own))
		return;

	while ((entry = readdir(all))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct stat folder;

		if (pid && servers_has_likely_name(watch->proc_fd, pid) &&
		    !fstatat(dirfd(all), entry->d_name, &folder, 0) && folder.st_uid == geteuid() &&
		    !process_read_pid(watch->proc_fd, pid, &process) &&
		    process.start_ticks <= own.start_ticks && process.threads > 1)
			servers_consider(watch, &process);
	}
}

static bool servers_has_client(const struct server_watch *watch, const struct server_kind *kind)
{
	CLEANUP(process_list_free) struct process_list build = { 0 };
	char command[COMMAND_BYTES];

	tree_list(watch->proc_fd, getpid(), &build);
	for (size_t i = 0; i < build.count; i++) {
		servers_read_command(watch->proc_fd, build.at[i].pid, command);
		if (!fnmatch(kind->client, command, FNM_EXTMATCH) &&
		    fnmatch(kind->self_reliant, command, 0))
			return true;
	}
	return false;
}

static void servers_report(struct server_watch *watch, const struct server *server)
{
	const struct server_kind *kind = server->kind;

	log_line(LOG_LEVEL_INFO, "%s (pid %d) works outside the build, so %s. To bring it in, %s",
		 kind->name, server->last_seen.pid, kind->loss, kind->recipe);
	for (size_t i = 0; i < watch->count; i++) {
		if (watch->servers[i].kind == kind)
			watch->servers[i].kind = NULL;
	}
}

/* Returns whether any server is left to watch. */
static bool servers_look(struct server_watch *watch)
{
	bool is_any_left = false;

	for (struct server *it = watch->servers; it < watch->servers + watch->count; it++) {
		struct process now;

		if (!it->kind || process_read_pid(watch->proc_fd, it->last_seen.pid, &now) ||
		    now.start_ticks != it->last_seen.start_ticks)
			continue;

		is_any_left = true;
		it->has_client = it->has_client || servers_has_client(watch, it->kind);
		if (it->has_client && now.cpu_ticks >= it->last_seen.cpu_ticks + BUSY_TICKS)
			servers_report(watch, it);
		it->last_seen = now;
	}
	return is_any_left;
}

/* Returns false if the watch has been ended. */
static bool servers_pause(const struct server_watch *watch)
{
	return !poll(&(struct pollfd){ .fd = watch->end_fd, .events = POLLIN }, 1,
		     LOOK_INTERVAL_MS);
}

static void *servers_main(void *context)
{
	struct server_watch *watch = context;
	bool goes_on = servers_pause(watch);

	if (goes_on)
		servers_find(watch);
	while (servers_look(watch) && goes_on)
		goes_on = servers_pause(watch);
	return NULL;
}

struct server_watch *servers_watch(int proc_fd)
{
	AUTO_FREE struct server_watch *watch = calloc(1, sizeof(*watch));
	AUTO_CLOSE int end_fd = eventfd(0, EFD_CLOEXEC);

	if (!watch || end_fd < 0)
		return NULL;

	watch->proc_fd = proc_fd;
	watch->end_fd = end_fd;
	if (thread_start(&watch->thread, STACK_BYTES, servers_main, watch))
		return NULL;

	fd_take(&end_fd);
	return TAKE(watch);
}

void servers_end_watch(struct server_watch *watch)
{
	if (!watch)
		return;

	eventfd_write(watch->end_fd, 1);
	pthread_join(watch->thread, NULL);
	close(watch->end_fd);
	free(watch);
}
