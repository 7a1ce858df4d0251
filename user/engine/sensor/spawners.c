/*
 * Holds the root's processes that keep starting others. One with many children that has started
 * none lately, such as the controller of a pool of workers, runs on.
 */
#include <signal.h>

#include "base/clock.h"
#include "engine/sensor/source.h"
#include "host/tree.h"

/* A shell with a long pipeline has fewer. */
#define MANY_CHILDREN 8

/* When the hold begins, a child of this age still counts as new. */
#define LATELY_NS (200 * MS_NS)

#define LEAST_REST_NS (10 * MS_NS)
#define REST_FACTOR 16

static uint32_t spawners_group(const struct sensor *sensor)
{
	return sensor->config.slots;
}

static bool spawners_is_one(const struct sensor *sensor, const struct process *process)
{
	uint64_t tick_ns = SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);
	struct process child;

	return process->children >= MANY_CHILDREN && !process->traced && !process->stopped &&
	       !process_read_pid(sensor->config.proc_fd, process->last_child, &child) &&
	       child.start_ticks >= sensor->spawners.since_ns / tick_ns;
}

/* Where parking is refused, SIGSTOP does no harm to a process that only starts others. */
static void spawners_hold(struct sensor *sensor, const struct process *process)
{
	const struct parking_target target = { .group = spawners_group(sensor),
					       .even_if_asleep = true };

	if (sensor->parking_events[target.group] & EVENT_BIT(PARKING_REFUSED)) {
		if (!process_list_add(&sensor->spawners.suspended, process))
			process_signal(sensor->config.proc_fd, process, SIGSTOP);
		return;
	}

	brake_park_process(sensor, process, target);
}

void spawners_review(struct sensor *sensor)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	uint64_t cpu_ns;

	if (!sensor->spawners.since_ns || !sensor->root ||
	    clock_now_ns() < sensor->spawners.rest_until_ns)
		return;

	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	tree_list_except(sensor->config.proc_fd, sensor->root->reaper, &sensor->family->clients,
			 &list);
	for (size_t i = 0; i < list.count; i++) {
		if (spawners_is_one(sensor, &list.at[i]))
			spawners_hold(sensor, &list.at[i]);
	}

	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	sensor->spawners.rest_until_ns = clock_now_ns() + MAX(cpu_ns * REST_FACTOR, LEAST_REST_NS);
}

void sensor_hold_spawners(struct sensor *sensor, bool hold)
{
	struct spawners_state *spawners = &sensor->spawners;
	uint64_t now_ns = clock_read_ns(CLOCK_BOOTTIME);
	bool was_held = spawners->since_ns;

	spawners->since_ns = !hold ? 0 : was_held ? now_ns : now_ns - LATELY_NS;
	spawners->rest_until_ns = 0;
	if (was_held) {
		parking_release_group(sensor->parking, spawners_group(sensor));
		tree_continue(sensor->config.proc_fd, &spawners->suspended);
	} else {
		spawners_review(sensor);
	}
}
