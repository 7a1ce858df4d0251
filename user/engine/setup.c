#include "engine/setup.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/host_memory.h"
#include "host/account.h"
#include "host/process.h"
#include "host/psi.h"
#include "status/metrics.h"

/* `highwater control` can raise -j to twice its first value, and at least to this. */
#define LEAST_MAX_SLOTS 256

/* Descriptors for the event loop, the workers, the journal, and files that are open briefly. */
#define LOOP_FDS 30

/*
 * BPF holds about 30 descriptors. Under a lower limit than this, it would leave hardly any slots.
 */
#define BPF_LEAST_FD_LIMIT 100
#define LATE_BPF_LEAST_FD_LIMIT 16384

#define ROOM_CHECK_US 200000

static uint64_t setup_fd_limit(void)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_max;
}

static bool setup_lacks_fds_for_bpf(const struct setup *setup)
{
	return setup->options.sensor == SENSOR_AUTO && setup_fd_limit() < BPF_LEAST_FD_LIMIT;
}

static int setup_read_host(struct setup *setup)
{
	return host_memory_open(setup->runner.keeper.proc_fd, &setup->memory, &setup->host);
}

/* Without cgroups, usage comes from the process tree. That is an error only with --cgroups on. */
static int setup_report_cgroups(const struct setup *setup, int err)
{
	const char *cost = setup->cgroups.scope_cost;
	const char *cause =
		err == -EWOULDBLOCK ? "another process keeps the lock on this cgroup" :
		err == -EOPNOTSUPP  ? "there is no cgroup v2 with the memory controller" :
				      strerror(-err);

	if (!err && cost)
		log_line(LOG_LEVEL_INFO,
			 "moved to a systemd scope, because a setting needs cgroups. There %s",
			 cost);
	else if (err && setup->options.cgroups == CGROUPS_ON)
		return log_fail(err, "--cgroups on: cannot create cgroups: %s", cause);
	else if (err == -ECANCELED)
		log_line(LOG_LEVEL_VERBOSE,
			 "usage comes from the process tree, because in a systemd scope %s", cost);
	else if (err && err != -EOPNOTSUPP)
		log_line(err == -EWOULDBLOCK ? LOG_LEVEL_INFO : LOG_LEVEL_VERBOSE,
			 "cannot create cgroups (%s), so usage comes from the process tree", cause);
	return 0;
}

static int setup_open_cgroups(struct setup *setup, uid_t owner)
{
	const struct run_cgroups_config config = {
		.owner = owner,
		.grace_ms =
			setup->options.policy.config.has_dependents ? LAUNCH_ORPHAN_GRACE_MS : 0,
		.hugetlb = setup->host.hugetlb_total_bytes,
		.fence = setup->options.limits.fences,
		.at_any_cost = setup->options.cgroups == CGROUPS_ON || setup->options.needs_cgroups
	};
	int proc_fd = setup->runner.keeper.proc_fd;
	char before[PATH_MAX], after[PATH_MAX];
	int err;

	if (setup->options.cgroups == CGROUPS_OFF)
		return 0;

	file_read(proc_fd, "self/cgroup", before, sizeof(before));
	err = setup_report_cgroups(setup, run_cgroups_open(proc_fd, &config, &setup->cgroups));
	if (err)
		return err;

	/* If we have moved to a systemd scope, other cgroups limit us now, so read them again. */
	file_read(proc_fd, "self/cgroup", after, sizeof(after));
	return strcmp(before, after) ? setup_read_host(setup) : 0;
}

/*
 * Descriptors are counted before the jobs start, so with few of them BPF must have its own by then.
 */
static uint64_t setup_guess_room_bytes(const struct setup *setup)
{
	const struct policy_config policy =
		policy_config_compute(&setup->options.policy, &setup->host);

	if (setup_fd_limit() < LATE_BPF_LEAST_FD_LIMIT)
		return 0;

	return MIN(MIN(policy.budget_bytes, policy_config_room_bytes(&policy)),
		   setup->options.policy.cap_bytes ?: UINT64_MAX);
}

static int setup_open_sensor(struct setup *setup)
{
	struct policy_config *policy = &setup->options.policy.config;
	const struct sensor_config config = { .kind = setup_lacks_fds_for_bpf(setup) ?
							      SENSOR_POLL :
							      setup->options.sensor,
					      .slots = (uint32_t)policy_config_max_active(policy),
					      .usual_slots = (uint32_t)policy->slots,
					      .poll_ns = policy->poll_ns,
					      .room_bytes = setup_guess_room_bytes(setup),
					      .poll_fixed = setup->options.poll_fixed,
					      .wake_only = setup->options.is_on_terminal,
					      .proc_fd = setup->runner.keeper.proc_fd,
					      .jobs_cgroup_fd = setup->cgroups.jobs_fd,
					      .memory = setup->memory };
	int err = sensor_open(&config, &setup->runner.sensor);

	if (!err)
		policy->has_brake = sensor_has_bpf(setup->runner.sensor);
	return err;
}

static struct enforceable setup_enforceable(const struct setup *setup)
{
	const struct run_cgroups *cgroups = &setup->cgroups;

	/*
	 * A host without huge pages needs no hugetlb controller: any request for them is refused.
	 */
	return (struct enforceable){ .swap = cgroups->limits_swap,
				     .hugetlb = cgroups->limits_hugetlb ||
						(cgroups->jobs_fd >= 0 &&
						 !setup->host.hugetlb_total_bytes),
				     .fences = cgroups->fenced };
}

int setup_check_writable(const char *flag, const char *path)
{
	int err = path ? file_check_writable(path) : 0;

	return err ? log_errno(err, "%s: cannot write %s", flag, path) : 0;
}

/* What other runs use is shared, so it counts as available. Returns the room. */
static uint64_t setup_compute_policy(struct setup *setup)
{
	setup->host.available_bytes += sharing_peers_bytes(&setup->runner.sharing, &setup->host);
	setup->runner.policy = policy_config_compute(&setup->options.policy, &setup->host);
	return policy_config_room_bytes(&setup->runner.policy);
}

/* A program takes a while to free its memory, so this also waits until the room stops rising. */
static void setup_await_room(struct setup *setup)
{
	const struct policy_config *policy = &setup->runner.policy;
	uint64_t deadline_ns = clock_now_ns() + policy->pressure_grace_ns, room_bytes = 0,
		 last_bytes;

	log_line(
		LOG_LEVEL_INFO,
		"waiting up to %s (--pressure-grace) for room: %s is available, and the reserve is %s",
		DURATION(policy->pressure_grace_ns), SIZE(policy->available_bytes),
		SIZE(policy->reserve_bytes));
	do {
		last_bytes = room_bytes;
		usleep(ROOM_CHECK_US);
		room_bytes =
			memory_read(setup->memory, &setup->host) ? 0 : setup_compute_policy(setup);
	} while ((last_bytes < MIB || room_bytes < MIB ||
		  room_bytes > last_bytes + last_bytes / 16) &&
		 clock_now_ns() < deadline_ns);
}

static int setup_configure_policy(struct setup *setup)
{
	struct policy_config *policy = &setup->runner.policy;

	if (setup_compute_policy(setup) < MIB && policy->reserve_bytes < setup->host.total_bytes)
		setup_await_room(setup);
	return policy_config_check_room(policy) ?:
		       limit_rules_make(&setup->options.limits, &setup->host,
					setup_enforceable(setup), policy, &setup->rules);
}

static uint64_t setup_count_free_fds(const struct setup *setup)
{
	AUTO_CLOSEDIR DIR *fds = file_open_folder(setup->runner.keeper.proc_fd, "self/fd");
	uint64_t used = LOOP_FDS;

	while (fds && readdir(fds))
		used++;
	return saturating_sub(setup_fd_limit(), used);
}

/* A slot holds its reaper's channel, and its attempt's cgroup. A unit holds a pidfd. */
static void setup_fit_slots_to_fds(struct setup *setup)
{
	struct policy_config *policy = &setup->options.policy.config;
	uint64_t slot_fds = 1 + (setup->cgroups.jobs_fd >= 0);
	uint64_t free_fds = setup_count_free_fds(setup);
	uint64_t most;

	policy->max_units = MIN(policy->max_units, free_fds / 4);
	free_fds -= policy->max_units;
	most = MAX(free_fds / slot_fds, 1);
	if (policy->slots > most)
		log_line(LOG_LEVEL_INFO,
			 "running %" PRIu64 " job%s at a time, not %" PRIu64
			 ": the limit of %" PRIu64 " open files (ulimit -Hn) allows no more",
			 most, text_plural(most), policy->slots, setup_fd_limit());
	policy->slots = MIN(policy->slots, most);
	policy->max_slots = MIN(policy->max_slots, most);
	setup->runner.spare_fds =
		saturating_sub(free_fds, policy_config_max_slots(policy) * slot_fds);
}

int setup_open(struct setup *setup, const struct setup_options *options)
{
	struct account account;
	int err;

	*setup = (struct setup){ .options = *options,
				 .cgroups = RUN_CGROUPS_NONE,
				 .registration = REGISTRATION_NONE,
				 .control = REGISTRATION_NONE,
				 .runner = {
					 .keeper = { .proc_fd = process_open_proc(),
						     .lock_fd = -1,
						     .in_foreground = options->manner.in_foreground,
						     .cgroups = &setup->cgroups },
					 .manner = options->manner,
					 .cpus = options->cpus,
					 .record_path = options->record_path,
					 .metrics_path = options->metrics_path } };
	if (options->quiet || options->verbose)
		log_set_level(options->quiet ? LOG_LEVEL_ERROR : LOG_LEVEL_VERBOSE);

	if (!options->policy.config.runs_once)
		setup->options.policy.config.max_slots = MIN(
			MAX(2 * options->policy.config.slots, LEAST_MAX_SLOTS), POLICY_MAX_SLOTS);

	err = MIN(setup->runner.keeper.proc_fd, 0);
	err = err ?: account_return();
	err = err ?: account_find(options->user, &account);
	err = err ?: setup_read_host(setup);
	err = err ?: setup_open_cgroups(setup, account.uid);
	err = err ?: setup_open_sensor(setup);
	if (!err && options->limits.manages_address_space)
		limit_rules_lift_address_space();

	err = err ?: account_switch(&account);
	if (!err) {
		setup_fit_slots_to_fds(setup);
		/* A batch whose descriptors allow only one slot has none to spare. */
		if (setup->options.policy.config.max_slots != 1)
			sharing_open(&setup->runner.sharing);
	}
	err = err ?: setup_configure_policy(setup);
	err = err ?: setup_check_writable("--summary", options->summary_path);
	err = err ?: metrics_check(options->metrics_path);
	return err ?: setup_check_writable("--record", options->record_path);
}

/* Registration is only for status and highwaterd, so a failure does not stop the run. */
static void setup_register(struct setup *setup)
{
	/* A batch whose descriptors allow only one slot has none to spare. */
	int err = setup->runner.policy.max_slots == 1 ?
			  -EMFILE :
			  registry_join(setup->runner.keeper.proc_fd, REGISTRY_RUNNER,
					&setup->registration);

	if (!err && !setup->runner.policy.runs_once)
		err = registry_join(setup->runner.keeper.proc_fd, REGISTRY_CONTROL,
				    &setup->control);
	setup->runner.listen_fd = setup->registration.listen_fd;
	setup->runner.control_fd = setup->control.listen_fd;
	if (err)
		log_line(
			LOG_LEVEL_VERBOSE,
			"cannot register in %s (%s), so status and highwaterd will not see this run",
			registry_folder_to_join(), strerror(-err));
}

static void setup_log_first_line(const struct setup *setup)
{
	const struct policy_config *policy = &setup->runner.policy;
	static const struct bpf_refusal few_fds = { .cause = "BPF needs a higher ulimit -Hn",
						    .fix = "raise it to 100 or more" };
	const struct bpf_refusal *refusal = setup_lacks_fds_for_bpf(setup) ?
						    &few_fds :
						    sensor_bpf_refusal(setup->runner.sensor);
	AUTO_FREE char *fallback = !refusal ? NULL :
				   refusal->is_usual && !log_wants(LOG_LEVEL_VERBOSE) ?
					      text_format(", since %s", refusal->cause) :
					      text_format(", which brakes later: %s; fix: %s",
							  refusal->cause, refusal->fix);
	AUTO_FREE char *budget =
		policy_config_describe_budget(&setup->options.policy, &setup->host, policy);
	AUTO_FREE char *jobs =
		text_format(", %" PRIu64 " %s%s at a time", policy->slots,
			    policy_config_job_noun(policy), text_plural(policy->slots));

	log_line(fallback ? setup->options.manner.first_line_without_bpf :
			    setup->options.manner.first_line,
		 "budget %s%s, %s%s", budget ?: "", jobs && !policy->runs_once ? jobs : "",
		 policy->has_brake ? "BPF sensor" : "poll sensor", fallback ?: "");
	if (setup->cgroups.jobs_fd < 0 && process_hides_others(setup->runner.keeper.proc_fd))
		log_line(
			LOG_LEVEL_INFO,
			"/proc hides other users' processes, so any part of a job that changes user cannot be seen");
}

static void setup_log_last_lines(const struct setup *setup)
{
	const struct runner_manner *manner = &setup->options.manner;
	const struct runner_result *result = &setup->result;
	const struct bpf_refusal *refusal = sensor_bpf_refusal(setup->runner.sensor);
	AUTO_FREE char *line = summary_line(&result->summary);
	enum log_level level =
		result->summary.totals.stops ? manner->last_line_after_stops : manner->last_line;

	if (refusal && refusal->is_usual)
		advice_log_late_brakes(&result->advice, level, refusal->fix);
	if (!result->signal && !result->summary.was_cancelled && !setup->runner.policy.runs_once)
		advice_log_needs(&result->advice, manner->last_line, &result->summary,
				 setup->runner.policy.slots);
	if (line)
		log_line(level, "%s", line);
}

static int setup_write_summary(const struct setup *setup, int status)
{
	const char *path = setup->options.summary_path;
	int fd = output_file_open(path, O_TRUNC);
	AUTO_FCLOSE FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int err;

	if (setup->result.signal)
		status = EXIT_SIGNALED + setup->result.signal;
	else if (status < 0)
		status = setup->options.error_status;

	err = MIN(fd, 0)  ?:
		      out ? summary_write_json(&setup->result.summary, status, out) :
			    last_error();
	return err ? output_file_log_error(err, "--summary", path) : 0;
}

int setup_run(struct setup *setup)
{
	const struct policy_config *policy = &setup->runner.policy;
	char share[24];
	int err;

	snprintf(share, sizeof(share), "%" PRIu64,
		 MIN(policy->budget_bytes, policy_config_room_bytes(policy)) / policy->slots);
	setenv(SHARE_VARIABLE, share, 1);

	setup->pressure_path =
		host_memory_find_pressure(setup->memory, policy->pressure && !policy->runs_once);
	if (setup->pressure_path)
		setenv(PSI_VARIABLE, setup->pressure_path, 1);
	if (policy->pressure)
		sensor_watch_pressure(setup->runner.sensor, setup->pressure_path);

	setup_log_first_line(setup);
	setup_register(setup);
	err = runner_run(&setup->runner, &setup->result);
	registry_leave(&setup->control);
	registry_leave(&setup->registration);
	setup->has_run = true;
	return err;
}

int setup_close(struct setup *setup, int status)
{
	if (setup->has_run && !setup->result.output_stalled)
		setup_log_last_lines(setup);
	if (setup->has_run && setup->options.summary_path)
		status = setup_write_summary(setup, status) ?: status;

	sharing_close(&setup->runner.sharing);
	sensor_close(setup->runner.sensor);
	run_cgroups_close(&setup->cgroups, !setup->result.survivors);
	memory_close(setup->memory);
	free(setup->pressure_path);
	fd_close(&setup->runner.keeper.proc_fd);
	if (setup->result.signal)
		signals_die_by(setup->result.signal);
	return status;
}
