/*
 * Decides when the BPF programs on the page-fault hooks are attached. They run at every fault on
 * the host, and are nearly all of highwater's cost. So the timer tick watches in their place for as
 * long as no growth could reach a line before they are back: see bpf/common/tick.h.
 */
#include "base/clock.h"
#include "engine/sensor/source.h"

/* The tick does not see copy-on-write. This many forks may copy a job before it is measured. */
#define MOST_COPIES 4

/* Without a cgroup, a job is charged only for the shmem that the hooks have seen it create. */
#define SHMEM_STEP_BYTES MIB

/* Attaching soon after detaching waits for an RCU grace period, so the hooks stay this long. */
#define LINGER_NS (2 * SECOND_NS)

static bool fault_hooks_can_reach(const struct sensor *sensor, int64_t room_bytes)
{
	const struct tick_limits *limits = &sensor->hooks.limits;

	return room_bytes < 0 || (uint64_t)room_bytes < (sensor->is_loading ? limits->load_bytes :
									      limits->reach_bytes);
}

static bool fault_hooks_suit_total(const struct sensor *sensor)
{
	const struct hw_total *total = sensor->total;

	return fault_hooks_can_reach(
		sensor, MIN(total->line_bytes - LEDGER_READ(total->usage_bytes),
			    total->followers_line_bytes - LEDGER_READ(total->followers_bytes)));
}

static bool fault_hooks_suit_job(const struct sensor *sensor, const struct watch *watch)
{
	const struct hw_job *job = watch_job(sensor, watch);
	int64_t copies = MIN(MAX(LEDGER_READ(job->forks), 0), MOST_COPIES);

	return job->paused ||
	       fault_hooks_can_reach(sensor, ledger_room_bytes(sensor, watch_slot(sensor, watch)) -
						     copies * (int64_t)ledger_usage_bytes(job));
}

static int fault_hooks_set(struct sensor *sensor, bool attached)
{
	int err = sensor->source->set_fault_hooks(sensor, attached);

	if (err)
		return err;

	LEDGER_WRITE(sensor->total->tick.has_fault_hooks, attached);
	return 0;
}

void fault_hooks_open(struct sensor *sensor)
{
	struct hw_tick *tick = &sensor->total->tick;

	tick->spare_step_bytes = (int64_t)(sensor->hooks.limits.reach_bytes / 4);
	tick->shmem_step_bytes = sensor->config.jobs_cgroup_fd < 0 ? (int64_t)SHMEM_STEP_BYTES :
								     tick->spare_step_bytes;
}

void fault_hooks_attach(struct sensor *sensor)
{
	loading_finish(sensor);
	sensor->hooks.needed_ns = clock_now_ns();
	if (!sensor_has_bpf(sensor) || sensor->total->tick.has_fault_hooks ||
	    fault_hooks_set(sensor, true))
		return;

	/* The tick has missed more than RSS, so every job is measured too. */
	sensor->source->catch_up(sensor);
	for_each_watch(watch, sensor) {
		watch->is_due = true;
		round_request(sensor, CAUSE_NONE);
	}
}

void fault_hooks_check(struct sensor *sensor, const struct watch *watch)
{
	if (fault_hooks_suit_total(sensor) || (watch && fault_hooks_suit_job(sensor, watch)))
		fault_hooks_attach(sensor);
}

void fault_hooks_review(struct sensor *sensor)
{
	if (!sensor_has_bpf(sensor))
		return;

	fault_hooks_check(sensor, NULL);
	for_each_watch(watch, sensor) {
		if (fault_hooks_suit_job(sensor, watch))
			fault_hooks_attach(sensor);
	}
	if (sensor->config.jobs_cgroup_fd < 0 && shmem_is_relevant(sensor))
		fault_hooks_attach(sensor);

	if (sensor->total->tick.has_fault_hooks &&
	    clock_now_ns() - sensor->hooks.needed_ns > LINGER_NS)
		fault_hooks_set(sensor, false);
}

void fault_hooks_catch_up(struct sensor *sensor)
{
	if (sensor_bpf_is_watching(sensor) && !sensor->total->tick.has_fault_hooks)
		sensor->source->catch_up(sensor);
}
