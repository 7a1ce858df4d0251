/*
 * Files in memory count toward the root, since they outlive processes. While a process has one open
 * for writing, this moves it to that process, which becomes a unit if that makes it large. So the
 * writers of scratch files take turns, like processes that grow.
 */
#include "base/clock.h"
#include "engine/sensor/source.h"
#include "host/tree.h"

#define REST_FACTOR 8

static uint64_t unit_files_unmapped_bytes(const struct watch *unit)
{
	return saturating_sub(unit->files_bytes, unit->measure.quick.shmem_bytes);
}

void unit_files_move(struct sensor *sensor, const struct watch *watch, struct usage *usage)
{
	if (watch->unit.pid)
		usage->bytes += unit_files_unmapped_bytes(watch);

	/* A cgroup's figure is already without all that the units have in the ledger. */
	if (!watch->is_root || watch->cgroup_fd >= 0)
		return;

	for_each_watch(unit, sensor)
		usage->bytes = saturating_sub(usage->bytes, unit_files_unmapped_bytes(unit));
}

static void unit_files_set(struct sensor *sensor, pid_t pid, uint64_t bytes)
{
	for_each_watch(watch, sensor) {
		if (watch->unit.pid != pid || watch->files_bytes == bytes)
			continue;

		watch->files_bytes = bytes;
		watch->is_due = sensor->root->is_due = true;
	}
}

/* A file that several have open goes to the youngest, since a shell opens it for its child. */
void unit_files_review(struct sensor *sensor)
{
	struct watch *root = sensor->root;
	CLEANUP(process_list_free) struct process_list list = { 0 };
	CLEANUP(tmpfs_files_free) struct tmpfs_files files = { 0 };
	uint64_t left_bytes, cpu_ns;

	if (!root || clock_now_ns() < sensor->unit_files_rest_until_ns)
		return;

	if (root->cgroup_fd >= 0)
		measure_quickly(sensor, root);
	left_bytes = root->cgroup_fd >= 0 ? root->measure.quick.shmem_bytes : root->shmem.bytes;
	if (left_bytes < (uint64_t)sensor->unit_bytes) {
		for_each_watch(watch, sensor)
			unit_files_set(sensor, watch->unit.pid, 0);
		return;
	}

	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	files.since_ns = root->shmem.files.since_ns;
	watch_list_processes(sensor, root, &list);
	for (size_t i = list.count; i--;) {
		uint64_t bytes =
			tmpfs_files_add_open(&files, sensor->config.proc_fd, list.at[i].thread);

		bytes = MIN(bytes, left_bytes);
		left_bytes -= bytes;
		if (bytes >= (uint64_t)sensor->unit_bytes)
			units_note_large(sensor, list.at[i].pid);
		unit_files_set(sensor, list.at[i].pid, bytes);
	}
	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	sensor->unit_files_rest_until_ns = clock_now_ns() + cpu_ns * REST_FACTOR;
}
