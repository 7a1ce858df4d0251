/* Records to JSON and back, and the keys and names of a runner's trace. */
#include <string.h>

#include "trace/fields.h"

#define FORMAT_NAME "highwater-trace"
#define GUARD_FORMAT_NAME "highwaterd-trace"

static const char *const observation_names[OBSERVED_KINDS + 1] = {
	[OBSERVED_SUBMIT] = "submit",	    [OBSERVED_SAMPLE] = "sample",
	[OBSERVED_USAGE] = "usage",	    [OBSERVED_MEASURED] = "measured",
	[OBSERVED_POLL] = "poll",	    [OBSERVED_SHORTAGE] = "shortage",
	[OBSERVED_KILLED] = "killed",	    [OBSERVED_EXITED] = "exited",
	[OBSERVED_ENDED] = "ended",	    [OBSERVED_DEADLINE] = "deadline",
	[OBSERVED_SUSPEND] = "suspend",	    [OBSERVED_CONTINUE] = "continue",
	[OBSERVED_INTERRUPT] = "interrupt", [OBSERVED_EVICTED] = "evicted",
};

static const char *const action_names[ACTION_KINDS + 1] = {
	[ACTION_START] = "start",     [ACTION_GRANT] = "grant",
	[ACTION_MEASURE] = "measure", [ACTION_HOLD] = "hold",
	[ACTION_RELEASE] = "release", [ACTION_PAUSE] = "pause",
	[ACTION_RESUME] = "resume",   [ACTION_STOP] = "stop",
	[ACTION_KILL] = "kill",	      [ACTION_SURVIVOR] = "survivor",
	[ACTION_REQUEUE] = "requeue", [ACTION_FINISH] = "finish",
	[ACTION_GIVE_UP] = "give_up", [ACTION_SHMEM_LEFT] = "shmem_left",
	[ACTION_SPLIT] = "split",     [ACTION_ESCAPE] = "escape",
	[ACTION_HALT] = "halt",
};

static const char *const reason_names[REASONS + 1] = {
	[REASON_NONE] = "none",
	[REASON_PROJECTION] = "projection",
	[REASON_RESERVATION] = "reservation",
	[REASON_SWAP] = "swap",
	[REASON_HUGETLB] = "hugetlb",
	[REASON_PRESSURE] = "pressure",
	[REASON_PACING] = "pacing",
	[REASON_TIMEOUT] = "timeout",
	[REASON_ALONE] = "alone",
	[REASON_BUDGET] = "budget",
	[REASON_ROOM] = "room",
	[REASON_OTHERS] = "other_programs",
	[REASON_MAX_WAIT] = "max_wait",
	[REASON_CAP] = "cap",
	[REASON_TOO_BIG] = "too_big",
	[REASON_KILL_LINE] = "kill_line",
	[REASON_OOM] = "oom",
	[REASON_GRACE] = "grace",
	[REASON_SURVIVOR] = "survivor",
	[REASON_FALSE_ALARM] = "false_alarm",
	[REASON_SUSPEND] = "suspend",
	[REASON_INTERRUPT] = "interrupt",
	[REASON_LEFTOVERS] = "leftovers",
	[REASON_DONE] = "done",
	[REASON_FAILED] = "failed",
	[REASON_DAEMON] = "daemon",
};

static const char *const fate_names[FATES + 1] = {
	[FATE_NONE] = "none",
	[FATE_REQUEUE] = "requeue",
	[FATE_REQUEUE_ALONE] = "requeue_alone",
	[FATE_REQUEUE_UNCOUNTED] = "requeue_uncounted",
	[FATE_REQUEUE_GROWN] = "requeue_grown",
	[FATE_SPLIT] = "split",
	[FATE_FINISH] = "finish",
};

const char *const cause_names[CAUSES + 1] = {
	[CAUSE_NONE] = "none",
	[CAUSE_RSS] = "rss",
	[CAUSE_COPY_ON_WRITE] = "copy_on_write",
	[CAUSE_ALLOCATION] = "allocation",
	[CAUSE_DIRECT_RECLAIM] = "direct_reclaim",
	[CAUSE_KSWAPD] = "kswapd",
	[CAUSE_MEMCG_RECLAIM] = "memcg_reclaim",
	[CAUSE_OOM_VICTIM] = "oom_victim",
	[CAUSE_CGROUP_EVENT] = "cgroup_event",
	[CAUSE_PRESSURE] = "pressure",
};

#define CONFIG(member) NAMED(#member, config.member, NULL)
#define OBSERVED(member) NAMED(#member, observation.member, NULL)
#define ACTED(member) NAMED(#member, action.member, NULL)

static const struct field config_fields[] = {
	CONFIG(slots),
	CONFIG(budget_bytes),
	CONFIG(available_bytes),
	CONFIG(reserve_bytes),
	CONFIG(margin_bytes),
	CONFIG(swap_budget_bytes),
	CONFIG(hugetlb_budget_bytes),
	CONFIG(grow_percent),
	CONFIG(poll_ns),
	CONFIG(grace_ns),
	CONFIG(max_wait_ns),
	CONFIG(pressure_grace_ns),
	CONFIG(max_stops),
	CONFIG(pressure),
	NAMED("batch_items", config.chunk_items, NULL),
	CONFIG(tries),
	CONFIG(timeout_ns),
	CONFIG(halt_count),
	CONFIG(halt_on_failure),
	CONFIG(halt_on_success),
	CONFIG(halt_now),
	CONFIG(seed),
	CONFIG(budget_given),
	CONFIG(stop_on_projection),
	CONFIG(has_brake),
	NAMED("single", config.is_exec, NULL),
	CONFIG(never_pause),
	{ 0 },
};

/* The first field of each of these is always written, and says what kind of record it is. */
static const struct field observation_fields[] = {
	NAMED("saw", observation.kind, observation_names),
	NAMED("cause", observation.cause, cause_names),
	OBSERVED(time_ns),
	OBSERVED(job),
	OBSERVED(usage_bytes),
	OBSERVED(shmem_bytes),
	OBSERVED(swap_bytes),
	OBSERVED(peak_bytes),
	OBSERVED(available_bytes),
	OBSERVED(cap_bytes),
	OBSERVED(reserved_bytes),
	OBSERVED(reserved_swap_bytes),
	OBSERVED(reserved_hugetlb_bytes),
	OBSERVED(exclusive),
	OBSERVED(items),
	OBSERVED(expected_bytes),
	OBSERVED(pressure),
	OBSERVED(own_pressure),
	OBSERVED(cpu_ns),
	OBSERVED(status),
	OBSERVED(exact),
	OBSERVED(braked),
	{ 0 },
};

static const struct field action_fields[] = {
	NAMED("do", action.kind, action_names),
	NAMED("reason", action.reason, reason_names),
	NAMED("fate", action.fate, fate_names),
	ACTED(job),
	ACTED(other),
	ACTED(count),
	ACTED(items),
	ACTED(pressure),
	ACTED(cpu_ns),
	ACTED(was_split),
	ACTED(status),
	ACTED(usage_bytes),
	ACTED(limit_bytes),
	ACTED(shmem_bytes),
	ACTED(grown_bytes),
	ACTED(kill_bytes),
	ACTED(ceiling_bytes),
	ACTED(duration_ns),
	ACTED(repeated),
	{ 0 },
};

static const struct field *const record_fields[] = {
	[RECORD_HEADER] = config_fields,
	[RECORD_OBSERVATION] = observation_fields,
	[RECORD_ACTION] = action_fields,
	[RECORD_GUARD_HEADER] = guard_header_fields,
	[RECORD_GUARD_OBSERVATION] = guard_observation_fields,
	[RECORD_GUARD_ACTION] = guard_action_fields,
	[RECORD_END] = (const struct field[]){ { 0 } },
};

char *record_encode(const struct record *record)
{
	json_auto_t *object = NULL;

	if (record->type == RECORD_HEADER)
		object = json_pack("{sssi}", "format", FORMAT_NAME, "version", TRACE_VERSION);
	else if (record->type == RECORD_GUARD_HEADER)
		object = json_pack("{sssi}", "format", GUARD_FORMAT_NAME, "version", TRACE_VERSION);
	else
		object = record->type == RECORD_END ? json_pack("{sb}", "end", 1) : json_object();

	if (fields_encode(record_fields[record->type], record, object) ||
	    (record->name && json_object_set_new(object, "name", json_string(record->name))))
		return NULL;

	return json_dumps(object, JSON_COMPACT);
}

static int record_identify(json_t *object, struct record *record)
{
	static const enum record_type keyed[] = { RECORD_OBSERVATION, RECORD_ACTION,
						  RECORD_GUARD_OBSERVATION, RECORD_GUARD_ACTION };
	const char *format;
	json_int_t version;

	for (size_t i = 0; i < ARRAY_SIZE(keyed); i++) {
		record->type = keyed[i];
		if (json_object_get(object, record_fields[keyed[i]][0].key))
			return 0;
	}

	record->type = RECORD_END;
	if (json_is_true(json_object_get(object, "end")))
		return 0;
	if (json_unpack(object, "{sssI}", "format", &format, "version", &version) || version < 1 ||
	    (strcmp(format, FORMAT_NAME) != 0 && strcmp(format, GUARD_FORMAT_NAME) != 0))
		return -EBADMSG;

	record->type = strcmp(format, FORMAT_NAME) ? RECORD_GUARD_HEADER : RECORD_HEADER;
	return version > TRACE_VERSION ? -EPROTONOSUPPORT : 0;
}

int record_decode(const char *line, struct record *record)
{
	json_auto_t *object = json_loads(line, 0, NULL);
	const char *name = json_string_value(json_object_get(object, "name"));
	int err;

	memset(record, 0, sizeof(*record));
	err = record_identify(object, record);

	/* The daemon's times count from 1970. */
	err = err   ?:
		      fields_decode(record_fields[record->type], object,
				    record_is_the_daemons(record) ? INT64_MAX : FIELDS_MAX_NUMBER,
				    record);
	if (err || !name)
		return err;

	record->name = strdup(name);
	return record->name ? 0 : -ENOMEM;
}

const char *record_reason_name(enum reason reason)
{
	return reason_names[reason];
}

bool record_is_same(const struct record *a, const struct record *b)
{
	return a->type == b->type && fields_are_equal(record_fields[a->type], a, b);
}
