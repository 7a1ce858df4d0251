#include "daemon/policy/history.h"

#include "daemon/policy/names.h"

/* A node gets an entry once it uses this part of the memory. */
#define CGROUP_DIVISOR 512
#define PROCESS_DIVISOR 64

#define RISE_BYTES (64 * KIB)
#define RISE_DELAY_NS (2 * SECOND_NS) /* memory.stat can lag by this much */
#define PROJECTION_NS (600 * SECOND_NS)

/* Without a history, a node is suspected of leaking after this much evidence. */
#define SUSPECT_RISES 2
#define SUSPECT_NS (2 * SECOND_NS)
#define SUSPECT_BYTES (512 * KIB)

/* A warning is due when the time left is less than this part of the rise's duration. */
#define WARNING_RATIO 0.6

struct pass {
	struct history *history;
	const struct history_update *update;
	bool seen[HISTORY_MAX_ENTRIES];
	uint64_t fastest_bytes; /* for history.fastest_bytes */
};

/* When the table is full, a node takes the entry of one that is less than half its size. */
static struct history_entry *history_find_entry(struct pass *pass, uint64_t key,
						uint64_t usage_bytes, uint64_t divisor)
{
	struct history *history = pass->history;
	struct history_entry *entry = history->entries;

	for (size_t i = 0; i < history->count; i++) {
		if (history->entries[i].key == key)
			return &history->entries[i];
		if (history->entries[i].usage_bytes < entry->usage_bytes)
			entry = &history->entries[i];
	}
	if (usage_bytes < pass->update->total_bytes / divisor)
		return NULL;
	if (history->count < HISTORY_MAX_ENTRIES)
		entry = &history->entries[history->count++];
	else if (entry->usage_bytes >= usage_bytes / 2)
		return NULL;

	*entry = (struct history_entry){ .key = key,
					 .first_ns = pass->update->now_ns,
					 .first_bytes = usage_bytes,
					 .mark_bytes = usage_bytes,
					 .rose_ns = pass->update->now_ns };
	return entry;
}

static void history_sample(struct history_entry *entry, uint64_t now_ns, uint64_t usage_bytes)
{
	series_add(&entry->series, now_ns, usage_bytes);
	entry->usage_bytes = usage_bytes;
	entry->mark_bytes = MIN(entry->mark_bytes, usage_bytes);
	if (usage_bytes < entry->warned_bytes / 2)
		entry->warned_bytes = 0;
	if (usage_bytes < entry->mark_bytes + RISE_BYTES)
		return;

	entry->gap_ns = MAX(saturating_sub(now_ns, entry->rose_ns), entry->gap_ns / 4 * 3);
	entry->mark_bytes = usage_bytes;
	entry->rose_ns = now_ns;
	entry->rises++;
}

/* Only for a node that was already there when the history began, which was a short time ago. */
static uint64_t history_suspect(const struct history *history, const struct history_entry *entry)
{
	const struct trend rise = { saturating_sub(entry->usage_bytes, entry->first_bytes),
				    entry->rose_ns - entry->first_ns, false };

	if (entry->first_ns != history->began_ns || entry->rises < SUSPECT_RISES ||
	    rise.duration_ns < SUSPECT_NS || rise.duration_ns > PROJECTION_NS ||
	    rise.rise_bytes < SUSPECT_BYTES ||
	    entry->usage_bytes + RISE_BYTES < series_highest_bytes(&entry->series, PROJECTION_NS))
		return 0;

	return MIN(trend_bytes_in(&rise, PROJECTION_NS), entry->usage_bytes);
}

/* Takes a sample, and fills in the leak figures. */
static struct trend history_follow(struct pass *pass, struct history_entry *entry,
				   struct figures *figures)
{
	uint64_t now_ns = pass->update->now_ns;
	struct trend trend;

	pass->seen[entry - pass->history->entries] = true;
	history_sample(entry, now_ns, figures->usage_bytes);

	/* A node that has not risen in twice its usual time has levelled off. */
	if (!entry->rises ||
	    saturating_sub(now_ns, entry->rose_ns) > 2 * entry->gap_ns + RISE_DELAY_NS)
		return (struct trend){ 0 };

	trend = series_find_trend(&entry->series);
	figures->leak_bytes = MIN(trend.rise_bytes, figures->usage_bytes);
	figures->projected_bytes = trend_bytes_in(&trend, PROJECTION_NS);
	figures->suspected_bytes = history_suspect(pass->history, entry);
	return trend;
}

/*
 * The room is the most that there has been lately, so that a passing backup causes no warning. Once
 * a leak has taken most of the room, any slow rise would reach the reserve, and gets no warning.
 */
static void history_forecast(struct pass *pass, struct history_entry *entry,
			     struct forecast forecast)
{
	const struct history_update *update = pass->update;
	const struct trend *trend = &forecast.trend;
	uint64_t span_ns = trend->duration_ns / 4;
	uint64_t room_bytes =
		MAX(saturating_sub(series_highest_bytes(&pass->history->room, span_ns),
				   trend_bytes_in(trend, span_ns)),
		    update->room_bytes);
	double left = trend->rise_bytes ? (double)room_bytes / (double)trend->rise_bytes : 0;
	bool is_lasting = update->warn_after_ns && trend->duration_ns >= update->warn_after_ns &&
			  !trend->is_slowing;
	uint64_t projected_bytes = trend_bytes_in(trend, PROJECTION_NS);

	if (is_lasting && (entry->warned_bytes || left <= WARNING_RATIO))
		pass->fastest_bytes = MAX(pass->fastest_bytes, projected_bytes);
	forecast.usage_bytes = entry->usage_bytes;
	forecast.reserve_in_ns =
		(uint64_t)MIN(left * (double)trend->duration_ns, (double)INT64_MAX);
	forecast.is_new_warning = is_lasting && !entry->warned_bytes && left <= WARNING_RATIO &&
				  2 * projected_bytes >= pass->history->fastest_bytes;
	if (forecast.is_new_warning)
		entry->warned_bytes = entry->usage_bytes;
	forecast.is_warning = entry->warned_bytes && trend->rise_bytes;
	if (update->on_forecast)
		update->on_forecast(update->context, &forecast);
}

static void history_drop_unseen(struct pass *pass)
{
	struct history *history = pass->history;

	for (size_t i = history->count; i--;) {
		if (!pass->seen[i])
			history->entries[i] = history->entries[--history->count];
	}
}

/* Sets in_service for each cgroup that is a service, or part of one. */
static void history_follow_cgroups(struct pass *pass, struct scan *scan, bool *in_service)
{
	for (size_t i = 1; i < scan->cgroup_count; i++) {
		struct cgroup_record *cgroup = &scan->cgroups[i];
		struct forecast forecast = { .cgroup = cgroup };
		char path[CGROUP_PATH_BYTES];
		struct history_entry *entry;
		enum cgroup_role role;

		in_service[i] = in_service[cgroup->parent];
		if (cgroup->is_boundary || !cgroup->figures.usage_bytes)
			continue;

		scan_cgroup_path(scan, i, path);
		role = names_cgroup_role(path);
		in_service[i] |= role == ROLE_SERVICE || role == ROLE_SLURM_JOB;
		entry = role == ROLE_SLICE ?
				NULL :
				history_find_entry(pass, scan_cgroup_key(cgroup),
						   cgroup->figures.usage_bytes, CGROUP_DIVISOR);
		if (entry)
			forecast.trend = history_follow(pass, entry, &cgroup->figures);
		cgroup->raw.leak_ns = forecast.trend.duration_ns;
		if (!in_service[i] || in_service[cgroup->parent])
			continue;

		usual_follow(&pass->history->usual, cgroup, path, pass->update->now_ns);
		if (entry)
			history_forecast(pass, entry, forecast);
	}
}

void history_update(struct history *history, struct scan *scan, const struct history_update *update)
{
	struct pass pass = { .history = history, .update = update };
	bool in_service[SCAN_MAX_CGROUPS] = { false };

	history->began_ns = history->began_ns ?: update->now_ns;
	series_add(&history->room, update->now_ns, update->room_bytes);
	history_follow_cgroups(&pass, scan, in_service);

	for (size_t i = 0; i < scan->process_count; i++) {
		struct process_record *process = &scan->processes[i];
		struct forecast forecast = { .cgroup = &scan->cgroups[process->cgroup],
					     .process = process };
		struct history_entry *entry =
			history_find_entry(&pass, scan_process_key(process),
					   process->figures.usage_bytes, PROCESS_DIVISOR);

		/* A small process that started during its cgroup's leak is part of that leak. */
		if ((!entry || process->raw.is_shared) &&
		    process->raw.age_ns < forecast.cgroup->raw.leak_ns)
			process->figures.growth_bytes = process->figures.usage_bytes;
		if (!entry)
			continue;

		forecast.trend = history_follow(&pass, entry, &process->figures);
		if (!in_service[process->cgroup])
			history_forecast(&pass, entry, forecast);
	}
	history_drop_unseen(&pass);
	history->fastest_bytes = pass.fastest_bytes;
}
