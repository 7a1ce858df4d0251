/* highwaterd: finds what it is to guard, and reads its settings, at the start and at each SIGHUP.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/config.h"
#include "cli/daemon/command.h"
#include "cli/daemon/config.h"
#include "daemon/sensor/paused.h"
#include "host/process.h"
#include "version.h"

#define LOCK_FOLDER "/run/highwaterd"
#define CGROUP_MOUNT "/sys/fs/cgroup"

/* The inode of the initial pid namespace, which is fixed. */
#define HOST_PID_NAMESPACE 0xeffffffcU

struct daemon {
	int argc;
	char **argv;
	struct charter *first, *current; /* the first has the settings that no reload changes */
	struct memory *memory;
	char *cgroup;
	int proc_fd, lock_fd;
};

static const struct subcommand subcommand_daemon = {
	.program = "highwaterd",
	.scope = SCOPE_DAEMON,
	.about =
		"Guard the host, or one cgroup, against running out of memory, by stopping whatever causes it.\v"
		"Sizes are powers of 1024 (512M, 1.5G). Times take ms, s, m or h. SIGHUP reads the configuration file again.\n\n"
		"Exit status: 0 after SIGTERM, or 1 for an error.",
};

/* Returns 1 if it has printed the help. */
static int daemon_read_flags(const struct daemon *daemon, struct charter **charter)
{
	char **words;
	int result;

	*charter = calloc(1, sizeof(**charter));
	if (!*charter)
		return log_errno(-ENOMEM, "cannot read the options");

	result = options_parse(&subcommand_daemon, daemon->argc, daemon->argv,
			       &(*charter)->settings, &words);
	if (!result && *words)
		return log_fail(-EINVAL, "'%s' is no option. Try 'highwaterd --help'", *words);

	return result;
}

static void daemon_note_fixed(const char *name, const struct value *before, const struct value *now)
{
	if (strcmp(before->text ?: "", now->text ?: "") != 0)
		log_error("a change of %s takes a restart", name);
}

static int daemon_reload(void *context, struct guard_rules *rules)
{
	struct daemon *daemon = context;
	const struct daemon_settings *first = &daemon->first->settings.daemon, *now;
	struct charter *charter;
	int err = daemon_read_flags(daemon, &charter);

	err = err ?: config_load(&charter->settings);
	err = err ?: charter_draw_up(charter, daemon->memory);
	if (err) {
		charter_free(charter);
		return err;
	}

	now = &charter->settings.daemon;
	daemon_note_fixed("cgroup", &first->cgroup, &now->cgroup);
	daemon_note_fixed("record", &first->record, &now->record);
	daemon_note_fixed("record-limit", &first->record_limit, &now->record_limit);
	daemon_note_fixed("metrics", &first->metrics, &now->metrics);
	daemon_note_fixed("max-processes", &first->max_processes, &now->max_processes);

	charter_free(daemon->current);
	daemon->current = charter;
	*rules = charter->rules;
	return 0;
}

/* A cgroup may be given as /proc/PID/cgroup and systemctl show it, or as its folder. */
static int daemon_find_cgroup(struct daemon *daemon, const char *given, uint64_t *id)
{
	AUTO_FREE char *below = given ? text_format(CGROUP_MOUNT "/%s", given) : NULL;
	struct stat folder;
	int err;

	if (below) {
		daemon->cgroup = realpath(below, NULL) ?: realpath(given, NULL);
		if (!daemon->cgroup || stat(daemon->cgroup, &folder))
			return log_errno(last_error(), "--cgroup %s", given);
		*id = folder.st_ino;
	}

	err = memory_open_cgroup(daemon->proc_fd, daemon->cgroup, &daemon->memory);
	if (err == -EMEDIUMTYPE || (below && !S_ISDIR(folder.st_mode)))
		return log_fail(-EINVAL, "--cgroup %s is not a cgroup of the v2 hierarchy", given);

	return err ? log_errno(err, "cannot tell how much memory is available") : 0;
}

/* Two daemons would each take a victim. A dry run takes none. */
static int daemon_lock(struct daemon *daemon, uint64_t cgroup_id)
{
	AUTO_FREE char *path = text_format(LOCK_FOLDER "/%" PRIu64 ".lock", cgroup_id);

	mkdir(LOCK_FOLDER, 0700);
	daemon->lock_fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
	if (daemon->lock_fd < 0)
		return log_errno(last_error(), "cannot write in " LOCK_FOLDER);
	if (lockf(daemon->lock_fd, F_TLOCK, 0))
		return log_fail(-EBUSY, "another highwaterd is guarding %s",
				daemon->cgroup ?: "the host");

	return 0;
}

static int daemon_check_sight(int proc_fd)
{
	struct stat namespace;

	if (process_hides_others(proc_fd))
		return log_fail(
			-EPERM,
			"/proc hides other processes, so they could be neither stopped nor resumed. It takes CAP_SYS_PTRACE to see them");

	if (!fstatat(proc_fd, "self/ns/pid", &namespace, 0) &&
	    namespace.st_ino != HOST_PID_NAMESPACE)
		log_error(
			"this is a pid namespace: the processes outside it cannot be seen, and are never paused or stopped");
	return 0;
}

static int daemon_guard(struct daemon *daemon)
{
	struct settings *settings = &daemon->first->settings;
	struct guard_setup setup = { .reload = daemon_reload, .context = daemon };
	int err = config_load(settings);

	err = err   ?:
		      daemon_find_cgroup(daemon, settings->daemon.cgroup.text,
					 &setup.sentry.probe.cgroup_id);
	err = err ?: charter_draw_up(daemon->first, daemon->memory);
	if (!err && geteuid())
		return log_fail(-EPERM, "only root can guard a host");

	err = err ?: daemon_check_sight(daemon->proc_fd);
	if (!err && !settings->daemon.dry_run.given)
		err = daemon_lock(daemon, setup.sentry.probe.cgroup_id);
	if (err)
		return err;

	/* With a fair share of the CPU, it would be slowest when most processes run away. */
	if (setpriority(PRIO_PROCESS, 0, -20))
		log_errno(last_error(), "cannot raise the priority, and goes on without");

	setup.sentry.probe.proc_fd = daemon->proc_fd;
	setup.sentry.probe.max_processes = (uint32_t)settings->daemon.max_processes.number;
	setup.sentry.memory = daemon->memory;
	setup.sentry.cgroup = daemon->cgroup;
	setup.rules = daemon->first->rules;
	setup.record_path = settings->daemon.record.text;
	setup.record_limit_bytes = settings->daemon.record_limit.number;
	setup.metrics_path = settings->daemon.metrics.text;
	return guard_run(&setup);
}

static int daemon_dispatch(struct daemon *daemon)
{
	const struct settings *settings = &daemon->first->settings;

	if (settings->daemon.version.given)
		return puts("highwaterd " HIGHWATER_VERSION) < 0 ? last_error() : 0;
	if (settings->quiet.given || settings->verbose.given)
		log_set_level(settings->quiet.given ? LOG_LEVEL_ERROR : LOG_LEVEL_VERBOSE);

	daemon->proc_fd = process_open_proc();
	if (daemon->proc_fd < 0)
		return daemon->proc_fd;
	if (!settings->daemon.release.given)
		return daemon_guard(daemon);

	paused_release_orphans(daemon->proc_fd);
	return 0;
}

int daemon_command(int argc, char **argv)
{
	struct daemon daemon = { .argc = argc, .argv = argv, .proc_fd = -1, .lock_fd = -1 };
	int result = daemon_read_flags(&daemon, &daemon.first) ?: daemon_dispatch(&daemon);

	charter_free(daemon.first);
	charter_free(daemon.current);
	memory_close(daemon.memory);
	free(daemon.cgroup);
	fd_close(&daemon.proc_fd);
	fd_close(&daemon.lock_fd);
	return MIN(result, 0);
}
