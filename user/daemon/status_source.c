/* The daemon's state, as a snapshot for status, top and --metrics. */
#include "base/log.h"
#include "daemon/loop.h"
#include "daemon/messages.h"
#include "daemon/policy/lines.h"
#include "rules/projection.h"
#include "status/metrics.h"
#include "status/registry.h"
#include "status/server.h"

/* Not shorter, because each rewrite of the metrics wakes the writer's thread. */
#define METRICS_NS (10 * SECOND_NS)

#define LISTED_PROCESSES 16

struct status_source {
	struct registration registration;
	struct status_server *status_server;
	uint64_t peak_bytes;
};

struct shortlist {
	uid_t viewer;
	uint64_t *in_state;
	size_t count;
	struct hw_process_info infos[LISTED_PROCESSES + 1];
};

static uint64_t status_source_usage_bytes(const struct daemon *daemon)
{
	return saturating_sub(daemon->policy.config.total_bytes,
			      daemon->sensor.meter.room.available_bytes);
}

/* Every user can see this text, so it names no process. */
static const char *status_source_alert(const struct daemon_policy *policy)
{
	const struct daemon_state *state = &policy->state;

	if (state->episode_ns && !daemon_policy_is_stopping(policy))
		return "memory is short, so compilers take turns";
	if (state->phase != PHASE_WATCHING)
		return state->reason == DAEMON_THRASHING ?
			       "memory is thrashing, and the cause is being stopped" :
			       "the reserve has been reached, and the cause is being stopped";
	if (state->lowered_bytes)
		return "the reserve is lowered, because memory is short and nothing is to blame";
	if (state->short_ns)
		return "the reserve has been reached";
	if (state->now_ns < state->armed_until_ns)
		return "usage is projected to reach the reserve, so the brake is armed";

	return state->thrashing_ns ? "memory is thrashing" : "";
}

/* A name that had to be cut, or a second cgroup of one container, would repeat a metric's label. */
static void status_source_add_unit(struct snapshot_totals *totals,
				   const struct unit_forecast *forecast)
{
	struct snapshot_unit unit = { .uid = forecast->uid,
				      .is_process = forecast->pid != 0,
				      .usage_bytes = forecast->usage_bytes,
				      .growth_bytes_per_hour =
					      trend_bytes_in(&forecast->trend, 3600 * SECOND_NS),
				      .reserve_in_ns = forecast->reserve_in_ns };
	char warning[WARNING_BYTES] = "";

	if (forecast->is_warning)
		daemon_message_warning(forecast, warning);
	SNAPSHOT_SAY(unit.warning, "%s", warning);
	SNAPSHOT_SAY(unit.name, "%s", forecast->name);
	for (uint64_t i = 0; i < totals->unit_count; i++) {
		if (!strcmp(totals->units[i].name, unit.name))
			return;
	}
	if (totals->unit_count < SNAPSHOT_MAX_UNITS)
		totals->units[totals->unit_count++] = unit;
}

/* Anybody can list the cgroups, but /proc may hide other users' processes. */
static void status_source_hide_units(struct snapshot_totals *totals, uid_t viewer)
{
	uint64_t kept = 0;

	for (uint64_t i = 0; i < totals->unit_count; i++) {
		if (!viewer || !totals->units[i].is_process || totals->units[i].uid == viewer)
			totals->units[kept++] = totals->units[i];
	}
	memset(totals->units + kept, 0, (SNAPSHOT_MAX_UNITS - kept) * sizeof(*totals->units));
	totals->unit_count = kept;
}

static void status_source_count_stops(const struct daemon *daemon, struct snapshot_totals *totals)
{
	_Static_assert(VICTIM_RULES - 1 == SNAPSHOT_RULES, "each rule but RULE_NONE is counted");

	totals->stops = 0;
	for (size_t i = 0; i < SNAPSHOT_RULES; i++) {
		SNAPSHOT_SAY(totals->rules[i].name, "%s", victim_rule_names[i + 1]);
		totals->rules[i].stops = daemon->stops_by_rule[i + 1];
		totals->stops += totals->rules[i].stops;
	}
	totals->dry_stops = daemon->dry_stops;
	totals->kernel_kills = daemon->kernel_kills;
	totals->incidents_unsaved = store_unsaved_incidents(daemon->store);
}

static void status_source_describe(void *context, struct snapshot_totals *totals)
{
	const struct daemon *daemon = context;
	const struct daemon_policy *policy = &daemon->policy;
	const struct hw_host *host = daemon_bpf_host(daemon->sensor.bpf);

	totals->is_daemon = true;
	totals->poll_ns = policy->config.poll_ns;
	totals->usage_bytes = status_source_usage_bytes(daemon);
	totals->projected_bytes =
		projection_bytes(totals->usage_bytes, policy->state.last_poll_bytes);
	totals->peak_bytes = MAX(daemon->status_source->peak_bytes, totals->usage_bytes);
	totals->reserve_bytes = lines_reserve_bytes(policy);
	totals->budget_bytes = saturating_sub(policy->config.total_bytes, totals->reserve_bytes);
	totals->pressure = daemon->sensor.meter.room.pressure;
	status_source_count_stops(daemon, totals);
	totals->parks = daemon_brake_parks(&daemon->sensor.brake);
	totals->paused_ns = daemon->sensor.brake.paused_ns;
	totals->suspensions = host->suspensions;
	totals->events_dropped = host->alarms_dropped;
	totals->processes_untracked = host->updates_untracked;
	SNAPSHOT_SAY(totals->error, "%s", daemon->rules.config_error ?: "");
	SNAPSHOT_SAY(totals->sensor, "bpf");
	SNAPSHOT_SAY(totals->hold, "%s", status_source_alert(policy));
	for (size_t i = 0; i < daemon->sensor.scanner->forecasts.count; i++)
		status_source_add_unit(totals, &daemon->sensor.scanner->forecasts.all[i]);
}

static enum snapshot_state status_source_state(const struct hw_process_info *info)
{
	if (info->stop)
		return SNAPSHOT_STOPPING;

	return info->paused || info->is_parked ? SNAPSHOT_PAUSED : SNAPSHOT_RUNNING;
}

static uint64_t status_source_process_bytes(const struct hw_process_info *info)
{
	return (uint64_t)MAX(info->usage_bytes + info->mapped_shmem_bytes, 0);
}

/* A second's growth counts for much more than size, as growth does in the choice of a victim. */
static uint64_t status_source_rank(const struct hw_process_info *info)
{
	if (status_source_state(info) != SNAPSHOT_RUNNING)
		return UINT64_MAX;

	return status_source_process_bytes(info) / 8 + (uint64_t)MAX(info->rate_bytes_per_s, 0);
}

static void status_source_consider(void *context, const struct hw_process_info *info)
{
	struct shortlist *list = context;
	size_t place = list->count;

	if (info->outside || !info->pid || (list->viewer && info->uid != list->viewer))
		return;

	list->in_state[status_source_state(info)]++;
	for (; place && status_source_rank(&list->infos[place - 1]) < status_source_rank(info);
	     place--)
		list->infos[place] = list->infos[place - 1];
	list->infos[place] = *info;
	list->count = MIN(list->count + 1, LISTED_PROCESSES);
}

static void status_source_process(struct snapshot *snapshot, const struct hw_process_info *info)
{
	double ahead_s = POLLS_AHEAD * (double)snapshot->totals.poll_ns / (double)SECOND_NS;
	struct snapshot_job *job = snapshot_add(snapshot);

	job->pid = info->pid;
	job->state = status_source_state(info);
	job->usage_bytes = status_source_process_bytes(info);
	job->rate_bytes_per_s = info->rate_bytes_per_s;
	job->projected_bytes = job->usage_bytes;
	SNAPSHOT_SAY(job->name, "%s", info->name);
	if (job->state == SNAPSHOT_PAUSED)
		SNAPSHOT_SAY(job->reason, info->paused ?
						  "it was growing when the reserve was reached" :
						  "it is a compiler, and waits for its turn");
	else if (job->state == SNAPSHOT_STOPPING)
		SNAPSHOT_SAY(job->reason, "it is being stopped: the log has the figures");
	else
		job->projected_bytes += (uint64_t)((double)MAX(job->rate_bytes_per_s, 0) * ahead_s);
}

/* Runs on the status server's thread, so it may use only BPF, and none of the loop's state. */
static void status_source_list(void *context, struct snapshot *snapshot, uid_t viewer)
{
	const struct daemon *daemon = context;
	struct shortlist list = { .viewer = viewer, .in_state = snapshot->totals.in_state };

	status_source_hide_units(&snapshot->totals, viewer);
	daemon_bpf_for_each_process(daemon->sensor.bpf, status_source_consider, &list);
	for (size_t i = 0; i < list.count; i++)
		status_source_process(snapshot, &list.infos[i]);
}

int status_source_open(struct daemon *daemon)
{
	struct status_server_config config = { .metrics_path = daemon->setup->metrics_path,
					       .metrics_ns = METRICS_NS,
					       .describe = status_source_describe,
					       .list = status_source_list,
					       .list_is_slow = true,
					       .is_shared = true,
					       .context = daemon };
	struct status_source *new = calloc(1, sizeof(*new));
	int err;

	daemon->status_source = new;
	if (!new)
		return log_errno(-ENOMEM, "cannot set up the daemon");

	err = registry_join(daemon->setup->sensor.bpf.proc_fd, REGISTRY_DAEMON, &new->registration);
	if (err)
		log_line(LOG_LEVEL_INFO,
			 "cannot register in %s (%s), so status will not see the daemon",
			 registry_folder(), strerror(-err));

	config.listen_fd = new->registration.listen_fd;
	err = metrics_check(config.metrics_path);
	if (err)
		return err;

	err = status_server_open(&config, daemon->loop, &new->status_server);
	return err ? log_errno(err, "cannot set up the daemon") : 0;
}

void status_source_tick(struct daemon *daemon)
{
	struct status_source *status_source = daemon->status_source;

	status_source->peak_bytes =
		MAX(status_source->peak_bytes, status_source_usage_bytes(daemon));
	status_server_tick(status_source->status_server);
}

void status_source_close(struct daemon *daemon)
{
	if (!daemon->status_source)
		return;

	status_server_close(daemon->status_source->status_server);
	registry_leave(&daemon->status_source->registration);
	free(TAKE(daemon->status_source));
}
