/* The runner's state, as a snapshot for status, top and --metrics. */
#include <inttypes.h>

#include "base/units.h"
#include "engine/loop.h"
#include "engine/messages.h"
#include "engine/policy/inspect.h"

#define METRICS_NS SECOND_NS

struct listing {
	const struct runner *runner;
	struct snapshot *snapshot;
};

static const char *const holds[REASONS] = {
	[REASON_PROJECTION] = "usage is projected to pass the budget",
	[REASON_RESERVATION] = "running jobs use or reserve too much of the budget (--budget)",
	[REASON_SWAP] = "running jobs reserve too much of the swap",
	[REASON_HUGETLB] = "running jobs reserve too many of the huge pages",
	[REASON_PACING] = "one starts at each poll, until some job has finished or levelled off",
	[REASON_ALONE] = "a job is to run alone",
	[REASON_OTHERS] = "other programs leave no room",
	[REASON_PEERS] = "other runs have the room, or are due it first",
	[REASON_SURVIVOR] = "a job has survived SIGKILL",
};

static void status_source_hold(const struct runner *runner, const struct inspection *seen,
			       struct snapshot_totals *totals)
{
	if (seen->hold == REASON_PRESSURE)
		SNAPSHOT_SAY(totals->hold, "memory pressure is %g%% (--pressure %g)",
			     (double)seen->pressure / 100,
			     (double)runner->config->policy.pressure / 100);
	else if (seen->hold)
		SNAPSHOT_SAY(totals->hold, "%s",
			     holds[seen->hold] ?: "a paused or stopped job waits for room");
}

static void status_source_why_queued(const struct listing *listing,
				     const struct inspected_job *seen, struct snapshot_job *job)
{
	const struct runner *runner = listing->runner;
	const char *hold = listing->snapshot->totals.hold;
	uint64_t slots = policy_settings(runner->policy)->slots;

	if (*hold && seen->need_bytes)
		SNAPSHOT_SAY(job->reason, "expects %s; %s", SIZE(seen->need_bytes), hold);
	else if (*hold)
		SNAPSHOT_SAY(job->reason, "%s", hold);
	else if (policy_totals(runner->policy)->active >= slots)
		SNAPSHOT_SAY(job->reason, "every slot is taken (--jobs %" PRIu64 ")", slots);
}

static void status_source_state(const struct listing *listing, const struct inspected_job *seen,
				struct snapshot_job *job)
{
	const struct snapshot_totals *totals = &listing->snapshot->totals;
	const struct runner *runner = listing->runner;
	struct action_message message;

	if (seen->state == INSPECTED_QUEUED) {
		job->state = SNAPSHOT_QUEUED;
		status_source_why_queued(listing, seen, job);
	} else if (seen->state == INSPECTED_PAUSED && seen->paged_bytes >= MIB) {
		job->state = SNAPSHOT_PAUSED;
		SNAPSHOT_SAY(job->reason, "is paged out, and has waited %s for room for its %s",
			     DURATION(seen->paused_ns), SIZE(seen->paged_bytes));
	} else if (seen->state == INSPECTED_PAUSED) {
		job->state = SNAPSHOT_PAUSED;
		SNAPSHOT_SAY(job->reason, "has waited %s for room to grow, with usage at %s",
			     DURATION(seen->paused_ns),
			     PART(totals->usage_bytes, totals->budget_bytes));
	} else if (seen->state == INSPECTED_STOPPING) {
		job->state = SNAPSHOT_STOPPING;
		messages_for_action(seen->stop, policy_settings(runner->policy), &runner->job_map,
				    &message);
		SNAPSHOT_SAY(job->reason, "%s", message.text);
	}
}

static uint64_t status_source_pid(const struct runner *runner, uint64_t job)
{
	for (uint64_t i = 0; i < runner->slot_count; i++) {
		if (runner->slots[i].job == job)
			return (uint64_t)runner->slots[i].command;
	}
	return (uint64_t)units_pid(runner->units, job);
}

static void status_source_job(void *context, const struct inspected_job *seen)
{
	const struct listing *listing = context;
	struct snapshot_job *job = snapshot_add(listing->snapshot);

	if (!job)
		return;

	job->id = seen->id;
	job->pid = status_source_pid(listing->runner, seen->id);
	job->attempt = seen->attempts;
	job->usage_bytes = seen->usage_bytes;
	job->peak_bytes = seen->peak_bytes;
	job->projected_bytes = seen->projected_bytes;
	job->cap_bytes = seen->cap_bytes;
	job->paged_bytes = seen->paged_bytes;
	job->rate_bytes_per_s = seen->rate_bytes_per_s;
	SNAPSHOT_SAY(job->name, "%s", job_map_name(&listing->runner->job_map, seen->id));
	status_source_state(listing, seen, job);
}

static void status_source_counts(const struct runner *runner, struct snapshot_totals *totals)
{
	const struct policy_totals *counted = policy_totals(runner->policy);
	uint64_t *in_state = totals->in_state;

	for (uint64_t i = 0; i < runner->slot_count; i++)
		in_state[SNAPSHOT_STOPPING] +=
			runner->slots[i].job && runner->slots[i].intent == SLOT_STOP;
	in_state[SNAPSHOT_PAUSED] = counted->paused;
	in_state[SNAPSHOT_RUNNING] =
		saturating_sub(counted->active, counted->paused + in_state[SNAPSHOT_STOPPING]);
	in_state[SNAPSHOT_QUEUED] = counted->queued + runner->waiting_jobs;

	totals->done = counted->done;
	totals->failed = counted->failed;
	totals->too_big = counted->too_big;
	totals->stops = counted->stops;
	totals->page_outs = counted->page_outs;
	totals->paged_out = counted->paged_out;
	totals->cpu_ns = counted->cpu_ns;
	totals->lost_cpu_ns = counted->lost_cpu_ns;
	totals->usage_bytes = counted->usage_bytes;
	totals->peak_bytes = MAX(counted->peak_bytes, counted->usage_bytes);
}

static void status_source_describe(void *context, struct snapshot_totals *totals)
{
	const struct runner *runner = context;
	const struct inspection seen = inspect_policy(runner->policy);
	const struct brake_counts brakes = sensor_brake_counts(runner->config->sensor);
	const struct sensor_losses losses = sensor_losses(runner->config->sensor);

	totals->poll_ns = runner->config->policy.poll_ns;
	totals->budget_bytes = seen.line_bytes;
	totals->projected_bytes = seen.projected_bytes;
	totals->reserve_bytes = runner->config->policy.reserve_bytes;
	totals->pressure = seen.pressure;
	totals->events_dropped = losses.samples + losses.alarms;
	totals->processes_untracked = losses.processes;
	totals->parks = brakes.parks;
	totals->freezes = brakes.freezes;
	totals->suspensions = brakes.suspensions;
	SNAPSHOT_SAY(totals->sensor, "%s", sensor_name(runner->config->sensor));
	status_source_counts(runner, totals);
	status_source_hold(runner, &seen, totals);
}

/* Only the runner's user and root can reach its socket. */
static void status_source_list(void *context, struct snapshot *snapshot, UNUSED uid_t viewer)
{
	const struct runner *runner = context;

	inspect_jobs(runner->policy, status_source_job, &(struct listing){ runner, snapshot });
}

int status_source_start(struct runner *runner)
{
	const struct status_server_config config = { .listen_fd = runner->config->listen_fd,
						     .metrics_path = runner->config->metrics_path,
						     .metrics_ns = METRICS_NS,
						     .describe = status_source_describe,
						     .list = status_source_list,
						     .context = runner };

	return status_server_open(&config, runner->loop, &runner->status_server);
}
