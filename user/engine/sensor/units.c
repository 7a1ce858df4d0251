/*
 * Finds the root's processes that have grown large, and watches each as a job of its own. A unit is
 * one process. Its children and its kernel memory stay with the root.
 */
#include "engine/sensor/source.h"

void sensor_find_units(struct sensor *sensor, sensor_unit_finder *finder)
{
	sensor->unit_finder = finder;
}

void units_note_large(struct sensor *sensor, pid_t pid)
{
	if (sensor->root && sensor->unit_finder && !pid_set_has(&sensor->family->units, pid) &&
	    !pid_set_has(&sensor->family->clients, pid))
		sensor->unit_finder(sensor->context, pid);
}

void units_find_by_scan(struct sensor *sensor)
{
	struct watch *root = sensor->root;
	uint64_t unit_bytes = (uint64_t)watch_job(sensor, root)->unit_bytes;
	const struct usage_scan *scan = &root->measure.scan;

	if (root->cgroup_fd >= 0 && root->measure.quick.bytes >= unit_bytes)
		measure_scan(sensor, root, &(struct usage){ 0 });
	if (!root->measure.scan_is_new)
		return;

	root->measure.scan_is_new = false;
	for (size_t i = 0; i < scan->count; i++) {
		if (scan->processes[i].own_bytes >= unit_bytes)
			units_note_large(sensor, scan->processes[i].process.pid);
	}
}

/* What the root's part of the ledger holds for the process. */
static uint64_t units_booked_bytes(struct sensor *sensor, const struct process *process)
{
	struct usage_scan scan = { .part.is_single = true };
	struct usage usage = { 0 };
	uint64_t bytes;

	if (!sensor_has_bpf(sensor)) {
		const struct scanned_process *seen =
			usage_scan_find(&sensor->root->measure.scan, process);

		return seen ? seen->own_bytes : 0;
	}

	usage_scan(sensor->config.proc_fd, process->pid, &scan, &usage);
	free(scan.processes);
	bytes = (uint64_t)watch_job(sensor, sensor->root)->unit_bytes;
	return process->forked ? MIN(usage.bytes, bytes) : usage.bytes;
}

/* If the brake has come on before the process was found, it stays on, but is now the unit's. */
void sensor_adopt_unit(struct sensor *sensor, uint32_t slot, uint64_t job,
		       const struct process *process)
{
	struct watch *watch = &sensor->watches[slot], *root = sensor->root;
	uint64_t bytes = units_booked_bytes(sensor, process);

	bytes = MIN(bytes, ledger_usage_bytes(watch_job(sensor, root)));
	watch->reaper = root->reaper;
	sensor_begin(
		sensor, slot,
		&(struct sensor_attempt){ .job = job, .unrepeatable = true, .unit = *process });
	pid_set_put(&sensor->family->units, process->pid, true);
	if (sensor->source->adopt_unit)
		sensor->source->adopt_unit(sensor, slot, process->pid, true);
	parking_regroup_process(sensor->parking, process->pid, slot);

	ledger_add(sensor, watch_slot(sensor, root), -(int64_t)bytes);
	ledger_add(sensor, slot, (int64_t)bytes);
	root->poll.quick_bytes = saturating_sub(root->poll.quick_bytes, bytes);
	root->measure.scan.own_bytes = saturating_sub(root->measure.scan.own_bytes, bytes);
	root->measure.quick.bytes = saturating_sub(root->measure.quick.bytes, bytes);
	measure_restart(root);
	watch->poll.quick_bytes = bytes;
}

void sensor_report_unit(struct sensor *sensor, uint32_t slot)
{
	round_report_sample(sensor, sensor->root);
	round_report_sample(sensor, &sensor->watches[slot]);
}

void sensor_disown_unit(struct sensor *sensor, uint32_t slot, pid_t pid)
{
	if (sensor->source->adopt_unit)
		sensor->source->adopt_unit(sensor, slot, pid, false);
	pid_set_put(&sensor->family->units, pid, false);
	if (sensor->root)
		sensor->root->measure.measured_ns = 0;
}

uint64_t units_ledger_bytes(struct sensor *sensor)
{
	uint64_t total_bytes = 0;

	for_each_watch(watch, sensor)
		total_bytes += watch->unit.pid ? ledger_usage_bytes(watch_job(sensor, watch)) : 0;
	return total_bytes;
}
