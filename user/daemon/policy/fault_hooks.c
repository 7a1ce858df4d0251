#include "daemon/policy/fault_hooks.h"

#define LINGER_NS (10 * SECOND_NS)
#define LONGEST_LINGER_NS (600 * SECOND_NS)

/* A steady host's MemAvailable moves by less than this. */
#define LEAST_STEP_BYTES (2 * MIB)

static void fault_hooks_keep(struct fault_hooks *hooks, uint64_t until_ns)
{
	hooks->needed_until_ns = MAX(hooks->needed_until_ns, until_ns);
}

uint64_t fault_hooks_step_bytes(const struct fault_hooks *hooks, uint64_t room_bytes)
{
	return MAX(MIN(room_bytes / 16, hooks->significant_bytes / 2), LEAST_STEP_BYTES);
}

/*
 * A host that is steady does without the hooks even next to the line. A sudden grower can then pass
 * the line by one tick's growth, so that much memory must be left beyond it.
 */
void fault_hooks_follow_room(struct fault_hooks *hooks, const struct fault_hooks_room *room)
{
	bool has_fallen = room->room_bytes + fault_hooks_step_bytes(hooks, room->room_bytes) <=
			  hooks->most_room_bytes;

	if (has_fallen || room->room_bytes > hooks->most_room_bytes)
		hooks->most_room_bytes = room->room_bytes;
	if (room->is_alert || room->free_bytes < hooks->tick_bytes ||
	    (has_fallen && room->room_bytes < hooks->reach_bytes))
		fault_hooks_keep(hooks, room->now_ns + LINGER_NS);
}

/*
 * The memory whose taker only the hooks can name: shmem, copies and the kernel's. The host's figure
 * for the last drifts with the per-CPU free lists, so the cgroups' figures are used if there are
 * any.
 */
static uint64_t fault_hooks_hidden_bytes(const struct scan *scan)
{
	uint64_t bytes = 0, kernel_bytes = 0;
	bool has_accounts = false;
	size_t top = 0;

	for (size_t i = 0; i < scan->cgroup_count; i++) {
		const struct cgroup_record *cgroup = &scan->cgroups[i];

		if (cgroup->is_boundary) {
			top = i;
		} else if (!top && !cgroup->parent && cgroup->raw.is_accounted) {
			has_accounts = true;
			kernel_bytes += cgroup->raw.pool_bytes[POOL_KERNEL];
		}
	}

	bytes = scan->cgroups[top].figures.usage_bytes + kernel_bytes;
	if (has_accounts)
		bytes = saturating_sub(bytes, scan->cgroups[top].raw.pool_bytes[POOL_KERNEL]);
	for (size_t i = 0; i < scan->process_count; i++)
		bytes = saturating_sub(bytes, scan->processes[i].raw.plain_bytes);
	return bytes;
}

/*
 * One rise on top of another may be a slow leak, so the hooks then stay until the next is overdue.
 */
void fault_hooks_follow_scan(struct fault_hooks *hooks, const struct scan *scan, uint64_t now_ns)
{
	uint64_t step_bytes = MAX(hooks->significant_bytes / 8, LEAST_STEP_BYTES);
	uint64_t bytes = fault_hooks_hidden_bytes(scan), linger_ns = LINGER_NS;

	if (!hooks->least_hidden_bytes || bytes < hooks->least_hidden_bytes)
		hooks->least_hidden_bytes = MAX(bytes, 1);
	if (bytes < hooks->least_hidden_bytes + step_bytes)
		return;

	if (hooks->risen_ns && bytes >= hooks->risen_bytes + step_bytes)
		linger_ns += MIN(2 * (now_ns - hooks->risen_ns), LONGEST_LINGER_NS);
	fault_hooks_keep(hooks, now_ns + linger_ns);
	hooks->risen_ns = now_ns;
	hooks->risen_bytes = hooks->least_hidden_bytes = bytes;
}

bool fault_hooks_are_needed(const struct fault_hooks *hooks, uint64_t now_ns)
{
	return now_ns < hooks->needed_until_ns;
}
