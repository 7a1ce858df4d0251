#include "daemon/trace_format.h"

const char *const victim_kind_names[VICTIM_KINDS + 1] = {
	[VICTIM_PROCESS] = "process",
	[VICTIM_SERVICE] = "service",
	[VICTIM_JOB] = "job",
	[VICTIM_SLURM_JOB] = "slurm_job",
};

const char *const daemon_reason_names[DAEMON_REASONS + 1] = {
	[DAEMON_NO_REASON] = "none",	  [DAEMON_PROJECTION] = "projection",
	[DAEMON_RESERVE] = "reserve",	  [DAEMON_THRASHING] = "thrashing",
	[DAEMON_CRITICAL] = "critical",	  [DAEMON_GRACE] = "grace",
	[DAEMON_KILL_LINE] = "kill_line", [DAEMON_SHMEM] = "shmem",
	[DAEMON_NO_VICTIM] = "no_victim", [DAEMON_RUNNER] = "runner",
};

static const char *const observation_names[DAEMON_OBSERVATION_KINDS + 1] = {
	[DAEMON_SAW_ROOM] = "room",	    [DAEMON_SAW_BRAKE] = "brake",
	[DAEMON_SAW_CANDIDATE] = "suspect", [DAEMON_SAW_SCAN] = "census",
	[DAEMON_SAW_KILL] = "kill",
};

static const char *const action_names[DAEMON_ACTION_KINDS + 1] = {
	[DAEMON_GRANT] = "grant",   [DAEMON_SCAN] = "census",	    [DAEMON_PAUSE] = "pause",
	[DAEMON_RESUME] = "resume", [DAEMON_STOP] = "stop",	    [DAEMON_KILL] = "kill",
	[DAEMON_GONE] = "gone",	    [DAEMON_SURVIVOR] = "survivor", [DAEMON_SPARE] = "spare",
};

static const char *const phase_names[PHASES + 1] = {
	[PHASE_WATCHING] = "watching",
	[PHASE_CHOOSING] = "choosing",
	[PHASE_STOPPING] = "stopping",
	[PHASE_KILLED] = "killed",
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

#define CANDIDATE(it)                                                                        \
	NAMED("unit", it.unit, victim_kind_names), IN(it, group), IN(it, processes),         \
		IN(it, usage_bytes), IN(it, growth_bytes), IN(it, pid), IN(it, start_ticks), \
		IN(it, uid), IN(it, own_usage_bytes), IN(it, own_growth_bytes),              \
		IN(it, own_shmem_bytes), IN(it, rate_bytes_per_s), IN(it, weight),           \
		IN(it, preferred), IN(it, avoided), NAMED("process", it.name, NULL),         \
		IN(it, cgroup)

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
	NAMED("phase", header.state.phase, phase_names),
	STATE(now_ns),
	STATE(excused_bytes),
	STATE(window_ns),
	STATE(window_bytes),
	STATE(last_poll_bytes),
	STATE(armed_until_ns),
	STATE(short_ns),
	STATE(thrashing_ns),
	STATE(rest_until_ns),
	STATE(paused_ns),
	STATE(stopped_ns),
	IN(header.state.escalation, deadline_ns),
	IN(header.state.escalation, kill_bytes),
	IN(header.state.escalation, killed),
	NAMED("reason", header.state.reason, daemon_reason_names),
	CANDIDATE(header.state.victim),
	{ 0 },
};

static const struct field observation_fields[] = {
	NAMED("found", observation.kind, observation_names),
	NAMED("cause", observation.cause, cause_names),
	IN(observation, time_ns),
	IN(observation, grown_bytes),
	ROOM(observation.room),
	CANDIDATE(observation.candidate),
	{ 0 },
};

static const struct field action_fields[] = {
	NAMED("did", action.kind, action_names),
	NAMED("reason", action.reason, daemon_reason_names),
	IN(action, limit_bytes),
	IN(action, wake_bytes),
	IN(action, reserve_bytes),
	IN(action, duration_ns),
	ROOM(action.room),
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
	.version = 1,
	.layouts = {
		[RECORD_HEADER] = { header_fields, sizeof(struct daemon_header) },
		[RECORD_OBSERVATION] = { observation_fields, sizeof(struct daemon_observation) },
		[RECORD_ACTION] = { action_fields, sizeof(struct daemon_action) },
	},
	.max_ns = INT64_MAX, /* its times count from 1970 */
	.is_open_ended = true,
	.flushes_at = daemon_record_flushes,
};

void daemon_record_write(struct trace_writer *writer, const struct daemon_record *record)
{
	trace_writer_add(writer, record->type, &record->header, NULL);
}

int daemon_record_read(struct trace_reader *reader, struct daemon_record *record)
{
	struct trace_line line = { .body = &record->header };
	int err = trace_reader_next(reader, &line);

	record->type = line.type;
	return err;
}
