/* The keys and names of the daemon's trace. */
#include "trace/fields.h"

const char *const guard_unit_names[UNITS + 1] = {
	[UNIT_PROCESS] = "process",
	[UNIT_SERVICE] = "service",
	[UNIT_JOB] = "job",
	[UNIT_SLURM_JOB] = "slurm_job",
};

const char *const guard_reason_names[GUARD_REASONS + 1] = {
	[GUARD_NO_REASON] = "none",	 [GUARD_PROJECTION] = "projection",
	[GUARD_RESERVE] = "reserve",	 [GUARD_THRASHING] = "thrashing",
	[GUARD_CRITICAL] = "critical",	 [GUARD_GRACE] = "grace",
	[GUARD_KILL_LINE] = "kill_line", [GUARD_SHMEM] = "shmem",
	[GUARD_NO_VICTIM] = "no_victim", [GUARD_RUNNER] = "runner",
};

static const char *const observation_names[GUARD_OBSERVATION_KINDS + 1] = {
	[GUARD_SAW_ROOM] = "room",     [GUARD_SAW_BRAKE] = "brake", [GUARD_SAW_SUSPECT] = "suspect",
	[GUARD_SAW_CENSUS] = "census", [GUARD_SAW_KILL] = "kill",
};

static const char *const action_names[GUARD_ACTION_KINDS + 1] = {
	[GUARD_GRANT] = "grant",   [GUARD_CENSUS] = "census",	  [GUARD_PAUSE] = "pause",
	[GUARD_RESUME] = "resume", [GUARD_STOP] = "stop",	  [GUARD_KILL] = "kill",
	[GUARD_GONE] = "gone",	   [GUARD_SURVIVOR] = "survivor", [GUARD_SPARE] = "spare",
};

static const char *const phase_names[PHASES + 1] = {
	[PHASE_WATCHING] = "watching",
	[PHASE_CHOOSING] = "choosing",
	[PHASE_STOPPING] = "stopping",
	[PHASE_KILLED] = "killed",
};

#define IN(part, member) NAMED(#member, part.member, NULL)
#define CONFIG(member) IN(guard_header.config, member)
#define STATE(member) IN(guard_header.state, member)

#define ROOM(room)                                                                        \
	IN(room, available_bytes), IN(room, swap_free_bytes), IN(room, swap_total_bytes), \
		IN(room, shmem_bytes), IN(room, pressure)

#define SUSPECT(it)                                                                          \
	NAMED("unit", it.unit, guard_unit_names), IN(it, group), IN(it, processes),          \
		IN(it, usage_bytes), IN(it, growth_bytes), IN(it, pid), IN(it, start_ticks), \
		IN(it, uid), IN(it, own_usage_bytes), IN(it, own_growth_bytes),              \
		IN(it, own_shmem_bytes), IN(it, rate_bytes_per_s), IN(it, weight),           \
		IN(it, preferred), IN(it, avoided), NAMED("process", it.name, NULL),         \
		IN(it, cgroup)

const struct field guard_header_fields[] = {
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
	NAMED("phase", guard_header.state.phase, phase_names),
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
	STATE(deadline_ns),
	NAMED("reason", guard_header.state.reason, guard_reason_names),
	SUSPECT(guard_header.state.victim),
	{ 0 },
};

const struct field guard_observation_fields[] = {
	NAMED("found", guard_observation.kind, observation_names),
	NAMED("cause", guard_observation.cause, cause_names),
	IN(guard_observation, time_ns),
	IN(guard_observation, grown_bytes),
	ROOM(guard_observation.room),
	SUSPECT(guard_observation.suspect),
	{ 0 },
};

const struct field guard_action_fields[] = {
	NAMED("did", guard_action.kind, action_names),
	NAMED("reason", guard_action.reason, guard_reason_names),
	IN(guard_action, limit_bytes),
	IN(guard_action, wake_bytes),
	IN(guard_action, reserve_bytes),
	IN(guard_action, duration_ns),
	ROOM(guard_action.room),
	SUSPECT(guard_action.suspect),
	{ 0 },
};
