#include "engine/process/spawn.h"

#include <envz.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "engine/process/spool.h"

/* As in the shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int spawn_fail(struct message *ended, int err, const char *what, const char *path)
{
	snprintf(ended->error, sizeof(ended->error), "cannot %s %.150s: %s", what, path,
		 strerror(-err));
	ended->status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
	return err;
}

static int spawn_open_spool(const struct launch *launch, struct relay *relay)
{
	const char *stem = launch_text(launch, LAUNCH_SPOOL);
	const char *draft = launch_text(launch, LAUNCH_DRAFT);
	int err = relay_add(relay, STDERR_FILENO, -1);

	relay->spool = stem;
	if (!err && !launch->options.stdout_is_draft)
		err = relay_add(relay, STDOUT_FILENO, -1);
	return err || !draft ? err : relay_create_spool(relay) ?: spool_note_draft(stem, draft);
}

static int spawn_open_file(struct relay *relay, int standard_fd, const char *path)
{
	int flags = standard_fd == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
	int fd = open(path, flags | O_CLOEXEC, 0666);

	if (fd < 0)
		return last_error();

	/* A draft takes the place of the spool for stdout. */
	fd_close(&relay->streams[standard_fd].file_fd);
	return relay_add(relay, standard_fd, fd);
}

static int spawn_prepare_draft(const struct launch *launch, struct relay *relay,
			       struct message *ended)
{
	const char *draft = launch_text(launch, LAUNCH_DRAFT);
	AUTO_FREE char *folder = file_folder(draft);
	int err = folder ? file_make_folder(folder) : -ENOMEM;

	if (err)
		return spawn_fail(ended, err, "create the folder", folder ?: draft);

	if (launch->options.stdout_is_draft)
		err = spawn_open_file(relay, STDOUT_FILENO, draft);
	return err ? spawn_fail(ended, err, "write", draft) : 0;
}

static int spawn_prepare_files(const struct launch *launch, struct relay *relay,
			       struct message *ended)
{
	const char *refusal = launch_text(launch, LAUNCH_REFUSAL);
	const char *workdir = launch_text(launch, LAUNCH_WORKDIR);
	const char *input = launch_text(launch, LAUNCH_STDIN);
	int err = spawn_open_spool(launch, relay);

	ended->error_is_ours = err;
	if (err)
		return spawn_fail(ended, err, "spool output at", launch_text(launch, LAUNCH_SPOOL));

	if (refusal) {
		snprintf(ended->error, sizeof(ended->error), "%s", refusal);
		ended->status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
		return -EINVAL;
	}

	err = input ? spawn_open_file(relay, STDIN_FILENO, input) : 0;
	if (err)
		return spawn_fail(ended, err, "read its input from", input);

	err = workdir ? file_make_folder(workdir) : 0;
	if (err)
		return spawn_fail(ended, err, "create the folder", workdir);

	err = launch_text(launch, LAUNCH_DRAFT) ? spawn_prepare_draft(launch, relay, ended) : 0;
	if (!err && !launch->options.stdout_is_draft)
		relay_print(relay, STDOUT_FILENO, launch_text(launch, LAUNCH_FIRST_STDOUT) ?: "");
	return err;
}

void spawn_note_output(const struct launch *launch, const struct relay *relay,
		       struct message *ended)
{
	const struct relay_stream *in = &relay->streams[STDIN_FILENO];
	const struct relay_stream *out = &relay->streams[STDOUT_FILENO];
	const struct relay_stream *err = &relay->streams[STDERR_FILENO];
	bool to_draft = launch->options.stdout_is_draft;
	int spool_err = err->err ?: to_draft ? 0 : out->err;

	ended->error_is_ours |= spool_err || in->err;
	if (spool_err)
		spawn_fail(ended, spool_err, "spool output at", launch_text(launch, LAUNCH_SPOOL));
	else if (in->err)
		spawn_fail(ended, in->err, "read its input from",
			   launch_text(launch, LAUNCH_STDIN));
	else if (out->err)
		spawn_fail(ended, out->err, "write", launch_text(launch, LAUNCH_DRAFT));

	if (launch->options.must_read_stdin && !ended->status && in->file_fd >= 0 &&
	    in->offset < lseek(in->file_fd, 0, SEEK_END))
		ended->status = W_EXITCODE(0, SIGPIPE);

	ended->has_second_fd = out->offset && !to_draft && err->file_fd >= 0;
	ended->has_fd = ended->has_second_fd || (err->offset && err->file_fd >= 0);
	ended->fd = err->file_fd;
	ended->second_fd = out->file_fd;
}

static int spawn_redirect(const struct relay *relay)
{
	for (int i = 0; i < RELAY_STREAMS; i++) {
		if (relay->streams[i].attempt_fd >= 0 && dup2(relay->streams[i].attempt_fd, i) < 0)
			return last_error();
	}
	return setsid() < 0 ? last_error() : 0;
}

/* What the child needs. It is all allocated before the fork. */
struct child {
	const struct keeper_config *config;
	const struct launch *launch;
	const struct relay *relay;
	char **argv, **environment;
};

/*
 * Runs in the child, which after vfork() shares the reaper's memory. Returns only on failure, with
 * the exit status.
 */
static int spawn_execute(const struct child *child)
{
	const struct launch_options *options = &child->launch->options;
	struct rlimit address_space = { options->limits.pvmem_bytes, options->limits.pvmem_bytes };
	const char *workdir = launch_text(child->launch, LAUNCH_WORKDIR);
	int err;

	if (!child->config->in_foreground && spawn_redirect(child->relay))
		return EXIT_CANNOT_RUN;

	/*
	 * Ends the command even if the runner, the keeper and the reaper are all killed at once.
	 */
	prctl(PR_SET_PDEATHSIG, launch_orphan_signal(options));

	if (address_space.rlim_cur && setrlimit(RLIMIT_AS, &address_space))
		return log_fail(EXIT_CANNOT_RUN, "cannot set pvmem: %s", strerror(errno));

	if (options->niceness && setpriority(PRIO_PROCESS, 0, options->niceness))
		return log_fail(EXIT_CANNOT_RUN, "cannot set --nice: %s", strerror(errno));
	if (workdir && chdir(workdir))
		return log_fail(EXIT_CANNOT_RUN, "cannot enter %s: %s", workdir, strerror(errno));

	sigprocmask(SIG_SETMASK, &child->config->job_signal_mask, NULL);
	execvpe(child->argv[0], child->argv, child->environment);

	err = log_errno(last_error(), "cannot run '%s'", child->argv[0]);
	return err == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/*
 * Uses vfork() where it can, because copying the reaper's address space is a fifth of the cost of a
 * short job. glibc cannot vfork into a cgroup. A job in the foreground cannot use it either: it is
 * in the caller's process group, so Ctrl-Z could suspend the child and leave the reaper blocked.
 */
static pid_t spawn_fork(const struct child *child, const struct attempt_cgroup *cgroup)
{
	bool use_vfork = cgroup->fd < 0 && !child->config->in_foreground;
	/* NOLINTNEXTLINE: the reaper has one thread and no signal handlers */
	pid_t pid = use_vfork ? vfork() : attempt_cgroup_fork(cgroup);

	if (!pid)
		_exit(spawn_execute(child)); /* NOLINT: as above */

	return pid < 0 ? last_error() : pid;
}

/* setenv() would leak each value, and a reaper may run millions of jobs. */
static char **spawn_make_environment(const struct strings *added)
{
	size_t count = strings_count(added), inherited = 0;
	char **environment;

	while (environ[inherited])
		inherited++;
	environment = calloc(count + inherited + 1, sizeof(*environment));
	if (!environment)
		return NULL;

	argz_extract(added->argz, added->size, environment);
	for (size_t i = 0; i < inherited; i++) {
		if (!envz_entry(added->argz, added->size, environ[i]))
			environment[count++] = environ[i];
	}
	return environment;
}

static pid_t spawn_command(struct child *child, struct launch *launch,
			   const struct attempt_cgroup *cgroup)
{
	AUTO_FREE char **argv = strings_vector(&launch->argv);
	AUTO_FREE char **environment = NULL;
	char attempt[48];

	snprintf(attempt, sizeof(attempt), "HIGHWATER_ATTEMPT=%" PRIu64, launch->options.attempt);
	if (!strings_add(&launch->environment, attempt))
		environment = spawn_make_environment(&launch->environment);
	if (!argv || !environment)
		return -ENOMEM;

	child->argv = argv;
	child->environment = environment;
	return spawn_fork(child, cgroup);
}

static pid_t spawn_prepared(struct child *child, struct launch *launch,
			    struct attempt_cgroup *cgroup, struct message *ended)
{
	const struct attempt_cgroup_limits limits = launch_cgroup_limits(&launch->options);
	int err = attempt_cgroup_create(cgroup, &limits);
	pid_t pid;

	if (err)
		return spawn_fail(ended, err, "set up the cgroup", cgroup->name);

	pid = spawn_command(child, launch, cgroup);
	return pid < 0 ? spawn_fail(ended, pid, "fork for", launch->argv.argz) : pid;
}

static int spawn_watch(const struct launch *launch, struct effects *effects, struct message *ended)
{
	AUTO_FREE char **argv = strings_vector(&launch->texts[LAUNCH_WATCHED_COMMAND]);

	if (!argv)
		return spawn_fail(ended, -ENOMEM, "watch", "the command");

	if (*argv)
		effects_begin(effects, &(struct effects_command){
					       .argv = argv,
					       .earlier = launch->options.earlier,
					       .items = &launch->texts[LAUNCH_ITEMS],
					       .folder = launch_text(launch, LAUNCH_WORKDIR),
					       .draft = launch_text(launch, LAUNCH_DRAFT) });
	return 0;
}

pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct relay *relay, struct supervisor *supervisor)
{
	struct child child = { .config = config, .launch = launch, .relay = relay };
	struct message *ended = &supervisor->ended;
	pid_t result = launch_unpack(launch_fd, launch);

	if (result)
		return spawn_fail(ended, result, "read", "the command");

	if (launch_text(launch, LAUNCH_SPOOL))
		result = spawn_prepare_files(launch, relay, ended);
	result = result ?: spawn_watch(launch, &supervisor->effects, ended);

	/* After the fork, the command could change its files before the reaper next gets a CPU. */
	if (!result && effects_has_files_at_risk(&supervisor->effects))
		channel_send(supervisor->channel_fd, &(struct message){ .kind = MESSAGE_AT_RISK });
	result = result ?: spawn_prepared(&child, launch, &supervisor->cgroup, ended);
	relay_hand_over(relay);
	return result;
}
