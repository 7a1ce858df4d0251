#include "runner/setup.h"

#include <inttypes.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "runner/limit_rules.h"
#include "runner/policy_config.h"
#include "host/account.h"
#include "host/process.h"
#include "host/psi.h"
#include "status/metrics.h"

static int live_read_host(struct live *live)
{
	return plan_open_host(live->runner.keeper.proc_fd, &live->memory, &live->host);
}

/* Without cgroups the process tree serves, so failing to get them is no error. */
static int live_open_cgroups(struct live *live, uid_t owner)
{
	const struct run_cgroups_config wish = { .owner = owner,
						 .hugetlb = live->host.hugetlb_total_bytes,
						 .fence = live->settings->mem_fences.number };
	int proc_fd = live->runner.keeper.proc_fd;
	char before[PATH_MAX], after[PATH_MAX];
	int err;

	file_read(proc_fd, "self/cgroup", before, sizeof(before));
	err = run_cgroups_open(proc_fd, &wish, &live->cgroups);
	if (err && err != -EOPNOTSUPP)
		log_line(LOG_LEVEL_VERBOSE,
			 "cannot create cgroups (%s), so usage comes from the process tree",
			 strerror(-err));

	/* A new scope has other ancestors. */
	file_read(proc_fd, "self/cgroup", after, sizeof(after));
	return strcmp(before, after) ? live_read_host(live) : 0;
}

static int live_open_sensor(struct live *live)
{
	struct policy_config *policy = &live->runner.policy;
	const struct settings *settings = live->settings;
	const struct sensor_config config = { .kind = (enum sensor_kind)settings->sensor.number,
					      .slots = (uint32_t)policy->slots,
					      .poll_ns = settings->poll.number,
					      .poll_fixed = settings->poll.given,
					      .wake_only = policy->never_pause,
					      .proc_fd = live->runner.keeper.proc_fd,
					      .jobs_cgroup_fd = live->cgroups.jobs_fd,
					      .memory = live->memory };
	int err = sensor_open(&config, &live->runner.sensor);

	if (!err)
		policy->has_brake = sensor_has_brake(live->runner.sensor);
	return err;
}

static struct enforceable live_enforceable(const struct live *live)
{
	const struct run_cgroups *cgroups = &live->cgroups;

	/* With no huge pages there is no need for the controller, and no request fits anyway. */
	return (struct enforceable){ .swap = cgroups->limits_swap,
				     .hugetlb = cgroups->limits_hugetlb ||
						(cgroups->jobs_fd >= 0 &&
						 !live->host.hugetlb_total_bytes),
				     .fences = cgroups->fenced };
}

int live_check_file(const char *flag, const char *path)
{
	int err = path ? file_check_writable(path) : 0;

	return err ? log_errno(err, "%s: cannot write %s", flag, path) : 0;
}

int live_open(struct live *live, const struct settings *settings, struct policy_config policy)
{
	struct account account;
	int err;

	*live = (struct live){ .settings = settings,
			       .cgroups = RUN_CGROUPS_NONE,
			       .registration = REGISTRATION_NONE,
			       .runner = { .policy = policy,
					   .keeper = { .proc_fd = process_open_proc(),
						       .lock_fd = -1,
						       .is_exec = policy.is_exec,
						       .cgroups = &live->cgroups },
					   .record_path = settings->record.text,
					   .metrics_path = settings->metrics.text } };
	if (settings->quiet.given || settings->verbose.given)
		log_set_level(settings->quiet.given ? LOG_LEVEL_ERROR : LOG_LEVEL_VERBOSE);

	err = MIN(live->runner.keeper.proc_fd, 0);
	err = err ?: account_find(settings->user.text, &account);
	err = err ?: live_read_host(live);
	err = err ?: live_open_cgroups(live, account.uid);
	err = err ?: live_open_sensor(live);
	if (!err)
		rules_lift_address_space(settings);

	registry_prepare();
	err = err ?: account_switch(&account);
	err = err ?: plan_make(settings, &live->host, &live->runner.policy);
	if (policy.is_exec && !settings->pressure.given)
		live->runner.policy.pressure = 0;
	err = err   ?:
		      rules_make(settings, &live->host, live_enforceable(live),
				 &live->runner.policy, &live->rules);
	err = err ?: live_check_file("--summary", settings->summary.text);
	err = err ?: metrics_check(settings->metrics.text);
	return err ?: live_check_file("--record", settings->record.text);
}

/* The jobs are guarded as well without it. */
static void live_register(struct live *live)
{
	int err = registry_join(live->runner.keeper.proc_fd, REGISTRY_RUNNER, &live->registration);

	live->runner.listen_fd = live->registration.listen_fd;
	if (err)
		log_line(
			LOG_LEVEL_VERBOSE,
			"cannot register in %s (%s), so status and highwaterd will not see this run",
			registry_folder(), strerror(-err));
}

static void live_announce(const struct live *live)
{
	const struct policy_config *policy = &live->runner.policy;
	const char *fallback = sensor_fallback_reason(live->runner.sensor);
	AUTO_FREE char *budget = plan_describe_budget(live->settings, &live->host, policy);
	AUTO_FREE char *jobs = text_format(", %" PRIu64 " job%s at a time", policy->slots,
					   text_plural(policy->slots));

	/* exec leaves stderr to its command, unless it guards less well than the user may think. */
	log_line(policy->is_exec && !fallback ? LOG_LEVEL_VERBOSE : LOG_LEVEL_INFO, "%s%s, %s%s%s",
		 budget ?: "", jobs && !policy->is_exec ? jobs : "",
		 policy->has_brake ? "BPF sensor" : "poll sensor",
		 fallback ? " with no brake: " : "", fallback ?: "");
	if (live->cgroups.jobs_fd < 0 && process_hides_others(live->runner.keeper.proc_fd))
		log_line(
			LOG_LEVEL_INFO,
			"/proc hides other users' processes, so any part of a job that changes user cannot be seen");
}

static int live_report(const struct live *live)
{
	const char *path = live->settings->summary.text;
	AUTO_FREE char *line = summary_line(&live->result.summary);
	AUTO_FCLOSE FILE *out = NULL;
	int err;

	if (line && !live->result.output_stalled)
		log_line(live->runner.policy.is_exec ? LOG_LEVEL_VERBOSE : LOG_LEVEL_INFO, "%s",
			 line);
	if (!path)
		return 0;

	out = fopen(path, "we");
	err = out ? summary_write_json(&live->result.summary, out) : last_error();
	return err ? log_errno(err, "--summary: cannot write %s", path) : 0;
}

int live_run(struct live *live)
{
	const struct policy_config *policy = &live->runner.policy;
	char share[24];
	int err;

	snprintf(share, sizeof(share), "%" PRIu64,
		 MIN(policy->budget_bytes, plan_room_bytes(policy)) / policy->slots);
	setenv("HIGHWATER_SHARE_BYTES", share, 1);

	live->pressure_path = policy->is_exec ? psi_find_source(live->memory, PSI_HOST_PATH) :
						plan_find_pressure(live->settings, live->memory);
	if (live->pressure_path)
		setenv(PSI_VARIABLE, live->pressure_path, 1);
	if (policy->pressure)
		sensor_watch_pressure(live->runner.sensor, live->pressure_path);

	live_announce(live);
	live_register(live);
	err = runner_run(&live->runner, &live->result);
	registry_leave(&live->registration);
	return live_report(live) ?: err;
}

void live_close(struct live *live)
{
	sigset_t ending;

	sensor_close(live->runner.sensor);
	run_cgroups_close(&live->cgroups, !live->result.survivors);
	memory_close(live->memory);
	free(live->pressure_path);
	fd_close(&live->runner.keeper.proc_fd);
	if (!live->result.signal)
		return;

	/* SIGQUIT would dump core. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(live->result.signal, SIG_DFL);
	raise(live->result.signal);
	sigemptyset(&ending);
	sigaddset(&ending, live->result.signal);
	sigprocmask(SIG_UNBLOCK, &ending, NULL);
}
