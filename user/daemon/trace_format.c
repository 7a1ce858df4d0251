#include "daemon/trace_format.h"

#include <string.h>

#include "daemon/policy/names.h"

const char *const victim_kind_names[VICTIM_KINDS + 1] = {
	[VICTIM_PROCESS] = "process",	  [VICTIM_SERVICE] = "service", [VICTIM_JOB] = "job",
	[VICTIM_SLURM_JOB] = "slurm_job", [VICTIM_GROUP] = "group",
};

const char *const daemon_reason_names[DAEMON_REASONS + 1] = {
	[DAEMON_NO_REASON] = "none",	      [DAEMON_PROJECTION] = "projection",
	[DAEMON_RESERVE] = "reserve",	      [DAEMON_THRASHING] = "thrashing",
	[DAEMON_CRITICAL] = "critical",	      [DAEMON_GRACE] = "grace",
	[DAEMON_KILL_LINE] = "kill_line",     [DAEMON_SHMEM] = "shmem",
	[DAEMON_NO_VICTIM] = "no_victim",     [DAEMON_RUNNER] = "runner",
	[DAEMON_PROTECTED] = "protected",     [DAEMON_EXCUSED] = "excused",
	[DAEMON_UNACCOUNTED] = "unaccounted", [DAEMON_OWN_LIMIT] = "own_limit",
	[DAEMON_SNAPSHOT] = "snapshot",	      [DAEMON_TURNS] = "turns",
	[DAEMON_KERNEL] = "kernel",
};

const char *const victim_rule_names[VICTIM_RULES + 1] = {
	[RULE_NONE] = "none",	    [RULE_FIRST] = "first",
	[RULE_GROWTH] = "growth",   [RULE_RESERVATION] = "reservation",
	[RULE_EARLIER] = "earlier", [RULE_RISING] = "rising",
	[RULE_LARGEST] = "largest",
};

const char *const memory_kind_names[MEMORY_KINDS + 1] = {
	[MEMORY_ANONYMOUS] = "anonymous",
	[MEMORY_SNAPSHOT] = "snapshot",
	[MEMORY_SHMEM] = "shmem",
	[MEMORY_DELETED] = "deleted_files",
	[MEMORY_TABLES] = "page_tables",
	[MEMORY_STACKS] = "thread_stacks",
	[MEMORY_LOCKED] = "locked_files",
	[MEMORY_KERNEL] = "kernel",
	[MEMORY_UNACCOUNTED] = "unaccounted",
};

/* The kinds of line that make up the next DAEMON_SAW_SCAN. */
enum {
	LINE_CGROUP = DAEMON_OBSERVATION_KINDS,
	LINE_PROCESS,
	LINE_SUSPECT, /* in version 1, in place of the other two */
	LINE_KINDS,
};

static const char *const observation_names[LINE_KINDS + 1] = {
	[DAEMON_SAW_ROOM] = "room", [DAEMON_SAW_BRAKE] = "brake",     [DAEMON_SAW_SCAN] = "census",
	[DAEMON_SAW_KILL] = "kill", [DAEMON_SAW_SIGNALS] = "signals", [LINE_CGROUP] = "cgroup",
	[LINE_PROCESS] = "process", [LINE_SUSPECT] = "suspect",
};

static const char *const action_names[DAEMON_ACTION_KINDS + 1] = {
	[DAEMON_GRANT] = "grant",	[DAEMON_SCAN] = "census",
	[DAEMON_PAUSE] = "pause",	[DAEMON_RESUME] = "resume",
	[DAEMON_STOP] = "stop",		[DAEMON_KILL] = "kill",
	[DAEMON_GONE] = "gone",		[DAEMON_SURVIVOR] = "survivor",
	[DAEMON_SPARE] = "spare",	[DAEMON_RUNNER_UP] = "runner_up",
	[DAEMON_STOPPED] = "stopped",	[DAEMON_KILLED] = "killed",
	[DAEMON_NOT_SENT] = "not_sent", [DAEMON_REQUEUE] = "requeue",
	[DAEMON_YIELD] = "yield",	[DAEMON_ADMIT] = "admit",
	[DAEMON_REQUEUED] = "requeued",
};

static const char *const phase_names[PHASES + 1] = {
	[PHASE_WATCHING] = "watching",	 [PHASE_CHOOSING] = "choosing",
	[PHASE_STOPPING] = "stopping",	 [PHASE_KILLED] = "killed",
	[PHASE_REWINDING] = "rewinding",
};

static const char *const preference_names[PREFERENCES + 1] = {
	[PREFERENCE_NONE] = "none",
	[PREFERENCE_FIRST] = "first",
	[PREFERENCE_LAST] = "last",
	[PREFERENCE_NEVER] = "never",
};

/* The bodies all start at the union, so offsets count from there. */
#define NAMED(key, member, names)                                          \
	{                                                                  \
		key,                                                       \
			offsetof(struct daemon_record, member) -           \
				offsetof(struct daemon_record, header),    \
			sizeof(((struct daemon_record *)0)->member), names \
	}
#define IN(part, member) NAMED(#member, part.member, NULL)
#define CONFIG(member) IN(header.config, member)
#define STATE(member) IN(header.state, member)

#define ROOM(room)                                                                        \
	IN(room, available_bytes), IN(room, swap_free_bytes), IN(room, swap_total_bytes), \
		IN(room, shmem_bytes), IN(room, pressure)

#define OUTCOME(it) IN(it, sent), IN(it, failed), IN(it, error)

#define COST(it) IN(it, rewinds), IN(it, pauses), IN(it, holds), IN(it, lost_cpu_ns)
#define COMPILERS(member) NAMED("compilers_" #member, observation.seen.compilers.member, NULL)

#define CANDIDATE(it)                                                                         \
	NAMED("unit", it.kind, victim_kind_names), IN(it, group), IN(it, processes),          \
		IN(it, usage_bytes), IN(it, growth_bytes), IN(it, leak_bytes),                \
		IN(it, ahead_bytes), IN(it, bounded_bytes), IN(it, reserved_bytes),           \
		IN(it, usual_bytes), NAMED("memory", it.memory, memory_kind_names),           \
		NAMED("rule", it.rule, victim_rule_names), IN(it, score_bytes),               \
		IN(it, least_bytes), IN(it, pid), IN(it, start_ticks), IN(it, uid),           \
		IN(it, weight), IN(it, own_usage_bytes), IN(it, rate_bytes_per_s),            \
		IN(it, preferred), IN(it, avoided), NAMED("process", it.name, NULL),          \
		IN(it, cgroup), IN(it, mapped_bytes), IN(it, leaves_bytes), IN(it, main_pid), \
		IN(it, left_parent), IN(it, parent_name)

#define FIGURES(it)                                                                          \
	IN(it, usage_bytes), IN(it, frees_bytes), IN(it, joint_bytes), IN(it, growth_bytes), \
		IN(it, recent_bytes), IN(it, streak_bytes), IN(it, past_bytes),              \
		IN(it, leak_bytes), IN(it, projected_bytes), IN(it, suspected_bytes)

#define CGROUP(member) IN(observation.cgroup, member)
#define PROCESS(member) IN(observation.process, member)

static const struct field header_fields[] = {
	CONFIG(total_bytes),
	CONFIG(reserve_bytes),
	CONFIG(kill_reserve_bytes),
	CONFIG(swap_reserve_bytes),
	CONFIG(kill_swap_reserve_bytes),
	CONFIG(swap_reserve_part),
	CONFIG(kill_swap_reserve_part),
	CONFIG(margin_bytes),
	CONFIG(poll_ns),
	CONFIG(grace_ns),
	CONFIG(thrash_pressure),
	CONFIG(thrash_ns),
	CONFIG(thrash_available_bytes),
	CONFIG(dry_run),
	CONFIG(takes_process_group),
	CONFIG(requeues),
	IN(header, follows_gap),
	NAMED("phase", header.state.phase, phase_names),
	STATE(now_ns),
	NAMED("excused_bytes", header.state.lowered_bytes, NULL),
	STATE(window_ns),
	STATE(window_bytes),
	STATE(last_poll_bytes),
	STATE(armed_until_ns),
	STATE(short_ns),
	STATE(last_room_bytes),
	STATE(counted_bytes),
	STATE(thrashing_ns),
	STATE(rest_until_ns),
	STATE(scanned_bytes),
	STATE(paused_ns),
	STATE(stopped_ns),
	STATE(throttled_id),
	STATE(episode_ns),
	STATE(yielded_ns),
	STATE(waited_ns),
	STATE(killed_processes),
	IN(header.state.escalation, deadline_ns),
	IN(header.state.escalation, kill_bytes),
	IN(header.state.escalation, killed),
	NAMED("reason", header.state.reason, daemon_reason_names),
	NAMED("kill_reason", header.state.kill_reason, daemon_reason_names),
	CANDIDATE(header.state.victim),
	{ 0 },
};

/* A line holds only one of a candidate, a cgroup and a process, so those three share keys. */
static const struct field observation_fields[] = {
	NAMED("found", observation.seen.kind, observation_names),
	NAMED("cause", observation.seen.cause, cause_names),
	IN(observation.seen, time_ns),
	IN(observation.seen, grown_bytes),
	IN(observation.seen, parked),
	ROOM(observation.seen.room),
	OUTCOME(observation.seen.outcome),
	CANDIDATE(observation.seen.candidate),
	COMPILERS(working),
	COMPILERS(waiting),
	COMPILERS(rewinding),
	COMPILERS(paused),
	COMPILERS(may_yield),
	COMPILERS(usage_bytes),
	COMPILERS(ahead_bytes),
	COMPILERS(next_bytes),
	COST(observation.seen.compilers.cost),

	NAMED("folder", observation.cgroup.name, NULL),
	CGROUP(id),
	NAMED("parent_index", observation.cgroup.parent, NULL),
	CGROUP(owner_uid),
	FIGURES(observation.cgroup.figures),
	NAMED("configured", observation.cgroup.configured, preference_names),
	CGROUP(protection_bytes),
	CGROUP(limit_bytes),
	CGROUP(usual_bytes),
	CGROUP(pressure),
	CGROUP(is_at_limit),
	CGROUP(configured_whole),
	CGROUP(oom_group),
	CGROUP(oomd_avoid),
	CGROUP(oomd_omit),
	CGROUP(is_boundary),

	NAMED("process", observation.process.name, NULL),
	PROCESS(pid),
	PROCESS(start_ticks),
	PROCESS(uid),
	PROCESS(parent_pid),
	PROCESS(process_group),
	PROCESS(reaper_pid),
	NAMED("cgroup_index", observation.process.cgroup, NULL),
	PROCESS(siblings),
	PROCESS(weight),
	FIGURES(observation.process.figures),
	PROCESS(table_bytes),
	PROCESS(stack_bytes),
	PROCESS(shmem_bytes),
	PROCESS(kernel_bytes),
	PROCESS(locked_bytes),
	PROCESS(shared_bytes),
	PROCESS(file_bytes),
	PROCESS(adopted_bytes),
	PROCESS(bounded_bytes),
	PROCESS(to_bound_bytes),
	PROCESS(rate_bytes_per_s),
	PROCESS(excluded),
	PROCESS(ignored),
	PROCESS(preferred),
	PROCESS(avoided),
	PROCESS(has_terminal),
	PROCESS(started_by_systemd),
	PROCESS(is_fork),
	PROCESS(is_snapshot),
	PROCESS(is_init),
	PROCESS(ending),
	{ 0 },
};

static const struct field action_fields[] = {
	NAMED("did", action.kind, action_names),
	NAMED("reason", action.reason, daemon_reason_names),
	NAMED("limit_bytes", action.line_distance_bytes, NULL),
	IN(action, wake_bytes),
	IN(action, reserve_bytes),
	NAMED("duration_ns", action.since_stop_ns, NULL),
	IN(action, parked),
	ROOM(action.room),
	OUTCOME(action.outcome),
	COST(action.cost),
	CANDIDATE(action.candidate),
	{ 0 },
};

/* Every round ends with an action, so a daemon that is killed loses only its last round. */
static bool daemon_record_flushes(enum record_type type, UNUSED const void *body)
{
	return type == RECORD_ACTION;
}

const struct trace_format daemon_trace_format = {
	.name = "highwaterd-trace",
	.version = 3,
	.layouts = {
		[RECORD_HEADER] = { header_fields, sizeof(struct daemon_header) },
		[RECORD_OBSERVATION] = { observation_fields, sizeof(struct traced_observation) },
		[RECORD_ACTION] = { action_fields, sizeof(struct daemon_action) },
	},
	.max_ns = INT64_MAX, /* its times count from 1970 */
	.is_open_ended = true,
	.flushes_at = daemon_record_flushes,
};

static void daemon_record_write_scan(struct trace_writer *writer, const struct scan *scan)
{
	for (size_t i = 0; i < scan->cgroup_count; i++)
		trace_writer_add(writer, RECORD_OBSERVATION,
				 &(struct traced_observation){ .seen.kind = (int)LINE_CGROUP,
							       .cgroup = scan->cgroups[i] },
				 NULL);
	for (size_t i = 0; i < scan->process_count; i++)
		trace_writer_add(writer, RECORD_OBSERVATION,
				 &(struct traced_observation){ .seen.kind = (int)LINE_PROCESS,
							       .process = scan->processes[i] },
				 NULL);
}

void daemon_record_write(struct trace_writer *writer, const struct daemon_record *record)
{
	if (writer && record->type == RECORD_OBSERVATION && record->observation.seen.scan)
		daemon_record_write_scan(writer, record->observation.seen.scan);
	trace_writer_add(writer, record->type, &record->header, NULL);
}

int daemon_record_read(struct trace_reader *reader, struct daemon_record *record)
{
	struct process_record *process = &record->observation.process;
	struct trace_line line = { .body = &record->header };
	int err = trace_reader_next(reader, &line);

	record->type = line.type;

	/*
	 * Version 2 lacks frees_bytes. It shares its key with a cgroup's, which a line also fills.
	 */
	if (!err && line.version == 2 && line.type == RECORD_OBSERVATION &&
	    (int)record->observation.seen.kind == LINE_PROCESS)
		process->figures.frees_bytes = record->observation.cgroup.figures.frees_bytes =
			saturating_sub(process->figures.usage_bytes, process->shmem_bytes);
	return err;
}

/* Returns the index of the cgroup with this path, and adds what the scan lacks of it. */
static size_t daemon_record_add_path(struct scan *scan, const char *path, uint64_t id)
{
	struct cgroup_record cgroup = { 0 };

	if (!scan->cgroup_count)
		scan_add_cgroup(scan, &(struct cgroup_record){ .is_boundary = true });

	while (names_next(&path, cgroup.name)) {
		size_t at = 1;

		while (at < scan->cgroup_count &&
		       (scan->cgroups[at].parent != cgroup.parent ||
			strcmp(scan->cgroups[at].name, cgroup.name) != 0))
			at++;
		cgroup.id = *path ? 0 : id;
		if (at < scan->cgroup_count || scan_add_cgroup(scan, &cgroup))
			cgroup.parent = at;
	}
	return cgroup.parent;
}

/* Version 1 kept only the leading candidates of a scan. Each becomes one record of processes. */
static void daemon_record_add_suspect(struct scan *scan, const struct candidate *suspect)
{
	struct process_record process = {
		.pid = suspect->pid,
		.start_ticks = suspect->start_ticks,
		.uid = suspect->uid,
		.cgroup = daemon_record_add_path(scan, suspect->cgroup, suspect->group),
		.siblings = saturating_sub(suspect->processes, 1),
		.weight = suspect->weight,
		.figures = { .usage_bytes = suspect->usage_bytes,
			     .frees_bytes = suspect->usage_bytes,
			     .growth_bytes = suspect->growth_bytes,
			     .recent_bytes = suspect->growth_bytes },
		.rate_bytes_per_s = suspect->rate_bytes_per_s,
		.preferred = suspect->preferred,
		.avoided = suspect->avoided,
	};

	memcpy(process.name, suspect->name, sizeof(process.name));
	scan_add_process(scan, &process);
}

const struct daemon_observation *daemon_record_assemble(struct traced_observation *line,
							struct scan *scan)
{
	switch ((int)line->seen.kind) {
	case LINE_CGROUP:
		scan_add_cgroup(scan, &line->cgroup);
		return NULL;
	case LINE_PROCESS:
		scan_add_process(scan, &line->process);
		return NULL;
	case LINE_SUSPECT:
		daemon_record_add_suspect(scan, &line->seen.candidate);
		return NULL;
	case DAEMON_SAW_SCAN:
		scan_index_processes(scan);
		line->seen.scan = scan;
		return &line->seen;
	default:
		return &line->seen;
	}
}
