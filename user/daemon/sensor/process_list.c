#include "daemon/sensor/process_list.h"

#include <string.h>

#include "daemon/policy/names.h"
#include "daemon/sensor/runners.h"

/* Small processes start to share records once the scan holds this many. */
#define CROWDED_PROCESSES 512

/* In a full scan, a byte of growth is worth this many bytes of size. */
#define GROWTH_WEIGHT 8

struct listing {
	struct process_lister *lister;
	struct scan *scan;
	size_t sharing_keys;
	uint64_t least_importance; /* no record of a full scan has less */
};

static bool process_list_matches(const regex_t *pattern, const char *name)
{
	return pattern && !regexec(pattern, name, 0, NULL, 0);
}

bool process_filters_ignore(const struct process_filters *filters, const char *name, uid_t uid)
{
	return (filters->ignores_root && !uid) || process_list_matches(filters->ignore, name);
}

static struct process_record process_list_make_record(const struct process_lister *lister,
						      const struct hw_process_info *info)
{
	const struct process_filters *filters = &lister->filters;
	uint64_t kernel_bytes = (uint64_t)(info->table_bytes + info->stack_bytes);
	uint64_t own_bytes = (uint64_t)MAX(info->own_bytes, 0) + kernel_bytes;
	struct process_record record = {
		.pid = info->pid,
		.start_ticks = info->start_ticks,
		.uid = info->uid,
		.parent_pid = info->parent,
		.reaper_pid = info->reaper,
		.weight =
			filters->ignores_oom_score ? 1000 : (uint64_t)(1000 + info->oom_score_adj),
		.figures.usage_bytes = (uint64_t)MAX(info->usage_bytes, 0) + kernel_bytes,
		.table_bytes = (uint64_t)info->table_bytes,
		.stack_bytes = (uint64_t)info->stack_bytes,
		.locked_bytes = (uint64_t)info->locked_bytes,
		.shared_bytes = (uint64_t)info->shared_bytes,
		.to_bound_bytes = (uint64_t)MAX(info->segment.size_bytes - info->segment.bytes, 0),
		.rate_bytes_per_s = (uint64_t)info->rate_bytes_per_s,
		.excluded = info->excluded,
		.ignored = process_filters_ignore(filters, info->name, info->uid),
		.preferred = process_list_matches(filters->prefer, info->name),
		.avoided = process_list_matches(filters->avoid, info->name),
		.has_terminal = info->has_terminal,
		.started_by_systemd = info->started_by_systemd,
		.is_fork = info->is_fork,
		.is_snapshot = info->kept_bytes > info->usage_bytes / 2,
		.is_init = info->is_init,
		.ending = info->stop,
		.raw = { .cgroup_id = info->cgroup_id,
			 .own_bytes = own_bytes,
			 .plain_bytes = (uint64_t)MAX(info->own_bytes - info->copied_bytes, 0),
			 .swapped_bytes = (uint64_t)info->swapped_bytes,
			 .fresh_bytes = info->age_ns <= lister->elapsed_ns ||
							info->idle_ns <= lister->elapsed_ns ?
						own_bytes :
						0,
			 .allocated_bytes = { (uint64_t)info->shmem_bytes,
					      (uint64_t)info->kernel_bytes },
			 .segment_id = info->segment.id,
			 .segment_bytes = (uint64_t)info->segment.bytes,
			 .age_ns = info->age_ns,
			 .idle_ns = info->idle_ns,
			 .pause_ns = info->pause_ns },
	};

	memcpy(record.name, info->name, sizeof(info->name));
	if (filters->needs_process_group && info->pid)
		record.process_group = (uint64_t)MAX(getpgid((pid_t)info->pid), 0);
	return record;
}

/* A subreaper keeps its own record, because a runner's job is known by the pid of its reaper. */
static bool process_list_may_share(const struct process_lister *lister,
				   const struct hw_process_info *info,
				   const struct process_record *record)
{
	return record->figures.usage_bytes < lister->small_bytes && !record->ending &&
	       !record->raw.allocated_bytes[POOL_SHMEM] && !record->raw.segment_id &&
	       !info->is_subreaper && !names_is_supervisor(record);
}

static bool process_list_are_alike(const struct process_record *a, const struct process_record *b)
{
	return a->raw.is_shared && a->parent_pid == b->parent_pid &&
	       a->raw.cgroup_id == b->raw.cgroup_id && a->uid == b->uid &&
	       a->process_group == b->process_group && a->excluded == b->excluded &&
	       !strcmp(a->name, b->name);
}

static void process_list_merge(struct process_record *shared, const struct process_record *record)
{
	shared->siblings++;
	shared->figures.usage_bytes += record->figures.usage_bytes;
	shared->table_bytes += record->table_bytes;
	shared->stack_bytes += record->stack_bytes;
	shared->raw.own_bytes += record->raw.own_bytes;
	shared->raw.plain_bytes += record->raw.plain_bytes;
	shared->raw.swapped_bytes += record->raw.swapped_bytes;
	shared->raw.fresh_bytes += record->raw.fresh_bytes;
	shared->raw.allocated_bytes[POOL_KERNEL] += record->raw.allocated_bytes[POOL_KERNEL];
	shared->raw.age_ns = MAX(shared->raw.age_ns, record->raw.age_ns);
	shared->raw.idle_ns = MIN(shared->raw.idle_ns, record->raw.idle_ns);
	shared->raw.pause_ns = MAX(shared->raw.pause_ns, record->raw.pause_ns);
}

static uint64_t process_list_importance(const struct process_record *record)
{
	return record->figures.usage_bytes + GROWTH_WEIGHT * record->raw.fresh_bytes +
	       record->raw.allocated_bytes[POOL_SHMEM] + record->raw.allocated_bytes[POOL_KERNEL];
}

/* In a full scan, a record replaces the least important one. Returns NULL if it is that itself. */
static struct process_record *process_list_store(struct listing *listing,
						 const struct process_record *record)
{
	struct process_record *least = scan_add_process(listing->scan, record);
	uint64_t importance = process_list_importance(record);

	if (least || importance <= listing->least_importance)
		return least;

	least = listing->scan->processes;
	for (size_t i = 1; i < SCAN_MAX_PROCESSES; i++) {
		if (process_list_importance(&listing->scan->processes[i]) <
		    process_list_importance(least))
			least = &listing->scan->processes[i];
	}
	listing->least_importance = process_list_importance(least);
	if (importance <= listing->least_importance)
		return NULL;

	*least = *record;
	return least;
}

static void process_list_add_small(struct listing *listing, struct process_record *record)
{
	struct id_map *by_key = &listing->lister->scratch;
	struct process_record *processes = listing->scan->processes, *stored;
	size_t index;

	record->raw.is_shared = true;
	index = id_map_get(by_key, scan_process_key(record));
	if (index != ID_MAP_NONE && process_list_are_alike(&processes[index], record)) {
		process_list_merge(&processes[index], record);
		return;
	}

	record->raw.is_shared = index == ID_MAP_NONE && listing->sharing_keys < ID_MAP_SLOTS / 2;
	stored = process_list_store(listing, record);
	if (stored && record->raw.is_shared) {
		id_map_set(by_key, scan_process_key(record), (size_t)(stored - processes));
		listing->sharing_keys++;
	}
}

static void process_list_visit(void *context, const struct hw_process_info *info)
{
	struct listing *listing = context;
	struct process_record record;

	if (info->outside || info->exiting)
		return;

	record = process_list_make_record(listing->lister, info);
	if (record.ignored && !info->stop)
		daemon_bpf_exempt(listing->lister->bpf, (pid_t)info->pid, info->start_ticks);

	if (listing->scan->process_count >= CROWDED_PROCESSES &&
	    process_list_may_share(listing->lister, info, &record))
		process_list_add_small(listing, &record);
	else
		process_list_store(listing, &record);
}

int process_list_read(struct process_lister *lister, struct scan *scan)
{
	memset(&lister->scratch, 0, sizeof(lister->scratch));
	return daemon_bpf_scan_processes(lister->bpf, process_list_visit,
					 &(struct listing){ .lister = lister, .scan = scan });
}

void process_list_check_reapers(struct process_lister *lister, struct scan *scan)
{
	struct id_map *is_real = &lister->scratch;

	memset(is_real, 0, sizeof(*is_real));
	for (size_t i = 0; i < scan->process_count; i++) {
		uint64_t reaper = scan->processes[i].reaper_pid;
		struct process runner;

		if (reaper && id_map_get(is_real, reaper) == ID_MAP_NONE)
			id_map_set(is_real, reaper,
				   !runners_find(lister->proc_fd, (pid_t)reaper, &runner));
		if (reaper && !id_map_get(is_real, reaper))
			scan->processes[i].reaper_pid = 0;
	}
}

const struct process_record *process_list_find(const struct process_lister *lister,
					       const struct scan *scan,
					       const struct hw_process_info *info)
{
	size_t index = scan_find_process(scan, info->pid);
	struct process_record record;

	if (index != ID_MAP_NONE && scan->processes[index].start_ticks == info->start_ticks)
		return &scan->processes[index];

	record = process_list_make_record(lister, info);
	for (size_t i = 0; i < scan->process_count; i++) {
		if (process_list_are_alike(&scan->processes[i], &record))
			return process_list_may_share(lister, info, &record) ? &scan->processes[i] :
									       NULL;
	}
	return NULL;
}
