#include "daemon/policy/fake_host.h"

#include <string.h>

#define BYTES(mib) ((uint64_t)(int64_t)((mib) * (double)MIB))

struct fake_host *fake_host_new(uint64_t available_mib)
{
	static struct fake_host host;

	memset(&host, 0, sizeof(host));
	host.policy.config = (struct daemon_config){ .total_bytes = 1000 * MIB,
						     .reserve_bytes = 100 * MIB,
						     .kill_reserve_bytes = 50 * MIB,
						     .swap_reserve_bytes = 100 * MIB,
						     .kill_swap_reserve_bytes = 50 * MIB,
						     .swap_reserve_part = LINES_WHOLE / 2,
						     .kill_swap_reserve_part = LINES_WHOLE / 4,
						     .margin_bytes = 25 * MIB,
						     .poll_ns = 100 * MS_NS,
						     .grace_ns = 2 * SECOND_NS,
						     .thrash_pressure = 3000,
						     .thrash_ns = 10 * SECOND_NS,
						     .thrash_available_bytes = 100 * MIB };
	host.room.available_bytes = available_mib * MIB;
	host.now_ns = 1000 * SECOND_NS;
	host.outcome.sent = 1;
	host.cgroups[host.cgroup_count++] =
		(struct cgroup_record){ .id = 1, .is_boundary = true, .raw.is_accounted = true };
	return &host;
}

struct cgroup_record *fake_cgroup(struct fake_host *host, const char *path)
{
	size_t at = 0;

	while (*(path += strspn(path, "/"))) {
		struct cgroup_record child = { .id = host->cgroup_count + 1,
					       .parent = at,
					       .raw.is_accounted = true };

		path += snprintf(child.name, sizeof(child.name), "%.*s", (int)strcspn(path, "/"),
				 path);
		for (at = 1; at < host->cgroup_count; at++) {
			if (host->cgroups[at].parent == child.parent &&
			    !strcmp(host->cgroups[at].name, child.name))
				break;
		}
		assert_in_range(at, 1, FAKE_MAX_CGROUPS - 1);
		if (at == host->cgroup_count)
			host->cgroups[host->cgroup_count++] = child;
	}
	return &host->cgroups[at];
}

/* Sizes wrap around, so a negative one subtracts. */
static void fake_charge(struct fake_host *host, size_t cgroup, uint64_t anonymous_bytes,
			uint64_t shmem_bytes, uint64_t kernel_bytes)
{
	for (bool is_done = false; !is_done; cgroup = host->cgroups[cgroup].parent) {
		host->cgroups[cgroup].figures.usage_bytes +=
			anonymous_bytes + shmem_bytes + kernel_bytes;
		host->cgroups[cgroup].figures.frees_bytes += anonymous_bytes + kernel_bytes;
		host->cgroups[cgroup].raw.pool_bytes[POOL_SHMEM] += shmem_bytes;
		host->cgroups[cgroup].raw.pool_bytes[POOL_KERNEL] += kernel_bytes;
		is_done = !cgroup;
	}
}

static void fake_take(struct fake_host *host, struct fake_process *process, double mib)
{
	/* Past this point the kernel's OOM killer would have run. */
	assert_true((double)host->room.available_bytes >= mib * MIB);
	host->room.available_bytes -= BYTES(mib);
	if (process && mib > 0) {
		uint64_t waited_ns = host->now_ns - process->grew_ns;

		process->record.raw.pause_ns = waited_ns > 10 * SECOND_NS ? 0 : waited_ns;
		process->grew_ns = host->now_ns;
	}
}

struct fake_process *fake_start(struct fake_host *host, const char *cgroup, const char *name,
				const struct fake_process *parent, double mib)
{
	struct fake_process *process = &host->processes[host->process_count++];

	assert_in_range(host->process_count, 1, FAKE_MAX_PROCESSES);
	*process = (struct fake_process){
		.record = { .pid = 100 + host->process_count,
			    .start_ticks = host->process_count,
			    .parent_pid = parent ? parent->record.pid : 1,
			    .cgroup = (uint64_t)(fake_cgroup(host, cgroup) - host->cgroups),
			    .weight = 1000,
			    .figures.usage_bytes = BYTES(mib) },
		.started_ns = host->scanned_ns ? host->now_ns : 0,
		.is_alive = true,
	};
	snprintf(process->record.name, sizeof(process->record.name), "%s", name);
	fake_charge(host, process->record.cgroup, BYTES(mib), 0, 0);
	return process;
}

void fake_exit(struct fake_host *host, struct fake_process *process)
{
	const struct process_record *record = &process->record;

	process->is_alive = false;
	host->room.available_bytes += record->figures.usage_bytes;
	fake_charge(host, record->cgroup, -record->figures.usage_bytes, 0, 0);
	for (int pool = 0; record->parent_pid > 1 && pool < POOLS; pool++) {
		struct fake_process *parent = &host->processes[record->parent_pid - 101];

		parent->record.raw.allocated_bytes[pool] += record->raw.allocated_bytes[pool];
		if (record->raw.allocated_bytes[pool])
			parent->grew_ns = host->now_ns;
	}
	for (size_t i = 0; i < host->file_count; i++) {
		struct holding *file = &host->files[i];

		if (&host->processes[file->holder] != process || file->writer == ID_MAP_NONE)
			continue;

		host->room.available_bytes += file->bytes;
		fake_charge(host, file->writer, 0, -file->bytes, 0);
	}
}

struct holding *fake_hold(struct fake_host *host, const struct fake_process *process, uint64_t id,
			  const char *writer)
{
	assert_in_range(host->file_count, 0, FAKE_MAX_FILES - 1);
	host->files[host->file_count] = (struct holding){
		.id = id,
		.holder = (uint16_t)(process - host->processes),
		.writer =
			writer ? (uint16_t)(fake_cgroup(host, writer) - host->cgroups) : ID_MAP_NONE
	};
	return &host->files[host->file_count++];
}

void fake_grow(struct fake_host *host, struct fake_process *process, double mib)
{
	struct process_record *record = &process->record;

	if (!process->is_alive)
		return;

	record->figures.usage_bytes += BYTES(mib);
	record->raw.own_bytes = record->figures.usage_bytes;
	host->grown_bytes += BYTES(MAX(mib, 0));
	fake_take(host, process, mib);
	fake_charge(host, record->cgroup, BYTES(mib), 0, 0);
}

void fake_write_shmem(struct fake_host *host, struct fake_process *process, double mib)
{
	process->record.raw.allocated_bytes[POOL_SHMEM] += BYTES(mib);
	host->room.shmem_bytes += BYTES(mib);
	fake_take(host, process, mib);
	fake_charge(host, process->record.cgroup, 0, BYTES(mib), 0);
}

void fake_fill_sockets(struct fake_host *host, const char *cgroup, struct fake_process *sender,
		       double mib)
{
	if (sender)
		sender->record.raw.allocated_bytes[POOL_KERNEL] += BYTES(mib);
	fake_take(host, sender, mib);
	fake_charge(host, (size_t)(fake_cgroup(host, cgroup) - host->cgroups), 0, 0, BYTES(mib));
}

static void fake_scan(struct fake_host *host)
{
	scan_clear(&host->scan);
	for (size_t i = 0; i < host->cgroup_count; i++)
		scan_add_cgroup(&host->scan, &host->cgroups[i]);
	for (size_t i = 0; i < host->process_count; i++) {
		struct fake_process *process = &host->processes[i];
		struct process_record record = process->record;

		record.ending = process->was_stopped;
		memset(process->record.raw.allocated_bytes, 0, sizeof(record.raw.allocated_bytes));
		record.raw.own_bytes = record.raw.fresh_bytes = record.figures.usage_bytes;
		record.raw.age_ns = host->now_ns - process->started_ns;
		record.raw.idle_ns = host->now_ns - process->grew_ns + 1;
		if (process->is_alive)
			scan_add_process(&host->scan, &record);
	}
	scan_index_processes(&host->scan);

	growth_update(&host->growth, &host->scan, host->now_ns,
		      lines_significant_bytes(&host->policy.config));
	forecasts_update(
		&host->forecasts, &host->history, &host->scan,
		(struct history_update){ .now_ns = host->now_ns,
					 .total_bytes = host->policy.config.total_bytes,
					 .room_bytes = lines_room_bytes(&host->policy, &host->room),
					 .warn_after_ns = 7200 * SECOND_NS },
		lines_significant_bytes(&host->policy.config));
	for (size_t i = 0; i < host->file_count; i++) {
		struct holding file = host->files[i];

		file.holder = (uint16_t)scan_find_process(&host->scan,
							  host->processes[file.holder].record.pid);
		if (file.holder != ID_MAP_NONE)
			holdings_add(&host->holdings, &host->scan, file);
	}
	holdings_book(&host->holdings, &host->scan);
	for (size_t i = 0; i < host->forecasts.count; i++) {
		host->warnings += host->forecasts.all[i].is_new_warning;
		if (host->forecasts.all[i].is_new_warning)
			host->last_warning = host->forecasts.all[i];
	}
	host->scanned_ns = host->now_ns;
	host->scanned_bytes = host->room.available_bytes;
}

static void fake_signal_victim(struct fake_host *host)
{
	for (size_t i = 0; host->outcome.sent && i < host->scan.process_count; i++) {
		struct fake_process *process = &host->processes[host->scan.processes[i].pid - 101];

		if (!host->policy.choice.chosen[host->scan.cgroup_count + i])
			continue;

		process->was_stopped = true;
		if (!host->victims_linger)
			fake_exit(host, process);
	}
}

void fake_see(struct fake_host *host, struct daemon_observation seen)
{
	const struct daemon_policy *policy = &host->policy;
	bool has_signalled = true;

	seen.time_ns = host->now_ns;
	seen.room = host->room;
	while (has_signalled) {
		has_signalled = false;
		daemon_policy_step(&host->policy, &seen);
		assert_in_range(policy->action_count, 0, DAEMON_MAX_ACTIONS);
		for (size_t i = 0; i < policy->action_count; i++) {
			enum daemon_action_kind kind = policy->actions[i].kind;

			host->counts[kind]++;
			host->last[kind] = policy->actions[i];
			has_signalled |= kind == DAEMON_STOP || kind == DAEMON_KILL;
			if (kind == DAEMON_STOP)
				fake_signal_victim(host);
		}
		seen = (struct daemon_observation){ .kind = DAEMON_SAW_SIGNALS,
						    .time_ns = seen.time_ns,
						    .room = seen.room,
						    .outcome = host->outcome };
	}
}

void fake_wake(struct fake_host *host, uint64_t then_ms)
{
	uint64_t moved_bytes =
		(uint64_t)llabs((int64_t)(host->scanned_bytes - host->room.available_bytes));

	fake_see(host,
		 (struct daemon_observation){ .grown_bytes = host->grown_bytes,
					      .candidate = { .processes = host->victims_linger,
							     .usage_bytes = host->left_bytes } });
	host->grown_bytes = 0;
	if (host->policy.state.phase == PHASE_CHOOSING) {
		fake_scan(host);
		fake_see(host, (struct daemon_observation){ .kind = DAEMON_SAW_SCAN,
							    .scan = &host->scan });
	} else if (host->now_ns - host->scanned_ns >= 3 * SECOND_NS ||
		   moved_bytes >= lines_significant_bytes(&host->policy.config) / 2) {
		fake_scan(host);
	}
	host->now_ns += then_ms * MS_NS;
}

void fake_wait(struct fake_host *host, uint64_t ms)
{
	for (; ms; ms -= 100)
		fake_wake(host, 100);
}

struct candidate fake_run_away(struct fake_host *host, struct fake_process *process, double mib)
{
	uint64_t stops = host->counts[DAEMON_STOP];

	while (host->counts[DAEMON_STOP] == stops) {
		assert_true(process->is_alive);
		fake_grow(host, process, mib);
		fake_wake(host, 20);
	}
	return host->last[DAEMON_STOP].candidate;
}

void fake_restart_daemon(struct fake_host *host, bool keeps_history)
{
	host->policy.state = (struct daemon_state){ 0 };
	memset(&host->growth, 0, sizeof(host->growth));
	if (!keeps_history)
		memset(&host->history, 0, sizeof(host->history));
	fake_scan(host);
}
