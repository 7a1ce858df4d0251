/* highwaterd: finds what to guard, and reads the settings at the start and at each SIGHUP. */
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
#include "daemon/state/incident_file.h"
#include "daemon/unmatched.h"
#include "host/process.h"
#include "version.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

/* The inode of the initial pid namespace, which is fixed. */
#define HOST_PID_NAMESPACE 0xeffffffcU

struct command {
	int argc;
	char **argv;
	struct loaded_config *first; /* has the settings that no reload changes */
	struct loaded_config *current;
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
static int command_read_flags(const struct command *command, struct loaded_config **loaded)
{
	char **words;
	int result;

	*loaded = calloc(1, sizeof(**loaded));
	if (!*loaded)
		return log_errno(-ENOMEM, "cannot read the options");

	result = options_parse(&subcommand_daemon, command->argc, command->argv,
			       &(*loaded)->settings, &words);
	if (!result && *words)
		return log_fail(-EINVAL, "'%s' is no option. Try 'highwaterd --help'", *words);

	return result;
}

static void command_note_fixed(const char *name, const struct value *before,
			       const struct value *now)
{
	if (strcmp(before->text ?: "", now->text ?: "") != 0)
		log_error("the change of %s takes effect only after a restart", name);
}

static void command_report_file(const struct daemon_settings *settings)
{
	CLEANUP(strings_free) struct strings notices = { 0 };

	for_each_string(problem, &settings->skipped)
		log_error("error: %s", problem);
	unmatched_describe(&settings->cgroup_rules, &notices);
	for_each_string(notice, &notices)
		log_line(LOG_LEVEL_INFO, "%s", notice);
}

static int command_reload(void *context, struct daemon_rules *rules)
{
	struct command *command = context;
	const struct daemon_settings *first = &command->first->settings.daemon, *now;
	struct loaded_config *loaded;
	int err = command_read_flags(command, &loaded);

	err = err ?: config_load(&loaded->settings);
	err = err ?: loaded_config_resolve(loaded, command->memory);
	if (err) {
		loaded_config_free(loaded);
		return err;
	}

	now = &loaded->settings.daemon;
	command_report_file(now);
	command_note_fixed("cgroup", &first->cgroup, &now->cgroup);
	command_note_fixed("state", &first->state, &now->state);
	command_note_fixed("record", &first->record, &now->record);
	command_note_fixed("record-limit", &first->record_limit, &now->record_limit);
	command_note_fixed("metrics", &first->metrics, &now->metrics);
	command_note_fixed("max-processes", &first->max_processes, &now->max_processes);

	loaded_config_free(command->current);
	command->current = loaded;
	*rules = loaded->rules;
	return 0;
}

/* A cgroup may be given as /proc/PID/cgroup and systemctl show it, or as its folder. */
static int command_find_cgroup(struct command *command, const char *given, uint64_t *id)
{
	AUTO_FREE char *below = given ? text_format(CGROUP_MOUNT "/%s", given) : NULL;
	struct stat folder;
	int err;

	if (below) {
		command->cgroup = realpath(below, NULL) ?: realpath(given, NULL);
		if (!command->cgroup || stat(command->cgroup, &folder))
			return log_errno(last_error(), "--cgroup %s", given);
		*id = folder.st_ino;
	}

	err = memory_open_cgroup(command->proc_fd, command->cgroup, &command->memory);
	if (err == -EMEDIUMTYPE || (below && !S_ISDIR(folder.st_mode)))
		return log_fail(-EINVAL, "--cgroup %s is not a cgroup of the v2 hierarchy", given);

	return err ? log_errno(err, "cannot tell how much memory is available") : 0;
}

/* Two daemons would each stop a victim for one shortage. */
static int command_lock(struct command *command, uint64_t cgroup_id)
{
	AUTO_FREE char *path = text_format(DAEMON_RUN_FOLDER "/%" PRIu64 ".lock", cgroup_id);

	mkdir(DAEMON_RUN_FOLDER, 0755);
	command->lock_fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
	if (command->lock_fd < 0)
		return log_errno(last_error(), "cannot write in " DAEMON_RUN_FOLDER);
	if (lockf(command->lock_fd, F_TLOCK, 0))
		return log_fail(-EBUSY, "another highwaterd is guarding %s",
				command->cgroup ?: "the host");

	return 0;
}

static int command_check_sight(int proc_fd)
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

static int command_guard(struct command *command)
{
	struct settings *settings = &command->first->settings;
	struct daemon_setup setup = { .reload = command_reload, .context = command };
	int err = config_load_leniently(settings);

	err = err   ?:
		      command_find_cgroup(command, settings->daemon.cgroup.text,
					  &setup.sensor.bpf.cgroup_id);
	err = err ?: loaded_config_drop_large_reserve(command->first, command->memory);
	err = err ?: loaded_config_resolve(command->first, command->memory);
	command_report_file(&settings->daemon);
	if (!err && geteuid())
		return log_fail(-EPERM, "only root can guard a host");

	err = err ?: command_check_sight(command->proc_fd);
	if (!err && !settings->daemon.dry_run.given)
		err = command_lock(command, setup.sensor.bpf.cgroup_id);
	if (err)
		return err;

	/* At normal priority, the daemon would be slowest when the most processes grow. */
	if (setpriority(PRIO_PROCESS, 0, -20))
		log_errno(last_error(), "going on at normal priority, since it cannot be raised");

	setup.sensor.bpf.proc_fd = command->proc_fd;
	setup.sensor.bpf.max_processes = (uint32_t)settings->daemon.max_processes.number;
	setup.sensor.memory = command->memory;
	setup.sensor.cgroup = command->cgroup;
	setup.rules = command->first->rules;
	setup.state_path = settings->daemon.state.text;
	setup.uses_syslog = settings->daemon.syslog.given;
	setup.record_path = settings->daemon.record.text;
	setup.record_limit_bytes = settings->daemon.record_limit.number;
	setup.metrics_path = settings->daemon.metrics.text;
	return daemon_run(&setup);
}

static int command_dispatch(struct command *command)
{
	const struct settings *settings = &command->first->settings;

	if (settings->daemon.version.given)
		return puts("highwaterd " HIGHWATER_VERSION) < 0 ? last_error() : 0;
	if (settings->quiet.given || settings->verbose.given)
		log_set_level(settings->quiet.given ? LOG_LEVEL_ERROR : LOG_LEVEL_VERBOSE);

	command->proc_fd = process_open_proc();
	if (command->proc_fd < 0)
		return command->proc_fd;
	if (!settings->daemon.release.given)
		return command_guard(command);

	paused_release_orphans(command->proc_fd);
	return 0;
}

int daemon_command(int argc, char **argv)
{
	struct command command = { .argc = argc, .argv = argv, .proc_fd = -1, .lock_fd = -1 };
	int result = command_read_flags(&command, &command.first) ?: command_dispatch(&command);

	loaded_config_free(command.first);
	loaded_config_free(command.current);
	memory_close(command.memory);
	free(command.cgroup);
	fd_close(&command.proc_fd);
	fd_close(&command.lock_fd);
	return MIN(result, 0);
}
