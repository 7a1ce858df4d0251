#include "engine/trace_format.h"

#include <string.h>

static const char *const observation_names[OBSERVED_KINDS + 1] = {
	[OBSERVED_SUBMIT] = "submit",	    [OBSERVED_SAMPLE] = "sample",
	[OBSERVED_USAGE] = "usage",	    [OBSERVED_MEASURED] = "measured",
	[OBSERVED_POLL] = "poll",	    [OBSERVED_SHORTAGE] = "shortage",
	[OBSERVED_KILLED] = "killed",	    [OBSERVED_EXITED] = "exited",
	[OBSERVED_ENDED] = "ended",	    [OBSERVED_DEADLINE] = "deadline",
	[OBSERVED_SUSPEND] = "suspend",	    [OBSERVED_CONTINUE] = "continue",
	[OBSERVED_INTERRUPT] = "interrupt", [OBSERVED_EVICTED] = "evicted",
	[OBSERVED_SET_SLOTS] = "set_slots", [OBSERVED_SET_BUDGET] = "set_budget",
	[OBSERVED_DRAIN] = "drain",	    [OBSERVED_CANCEL] = "cancel",
	[OBSERVED_WITHDRAWN] = "withdrawn", [OBSERVED_LOOKED] = "looked",
	[OBSERVED_PAGED_OUT] = "paged_out", [OBSERVED_SIGNALLED] = "signalled",
};

static const char *const action_names[ACTION_KINDS + 1] = {
	[ACTION_START] = "start",
	[ACTION_GRANT] = "grant",
	[ACTION_MEASURE] = "measure",
	[ACTION_HOLD] = "hold",
	[ACTION_RELEASE] = "release",
	[ACTION_PAUSE] = "pause",
	[ACTION_RESUME] = "resume",
	[ACTION_STOP] = "stop",
	[ACTION_KILL] = "kill",
	[ACTION_SURVIVOR] = "survivor",
	[ACTION_REQUEUE] = "requeue",
	[ACTION_FINISH] = "finish",
	[ACTION_GIVE_UP] = "give_up",
	[ACTION_SHMEM_LEFT] = "shmem_left",
	[ACTION_SPLIT] = "split",
	[ACTION_ESCAPE] = "escape",
	[ACTION_HALT] = "halt",
	[ACTION_DISTURBED] = "disturbed",
	[ACTION_SET_SLOTS] = "set_slots",
	[ACTION_SET_BUDGET] = "set_budget",
	[ACTION_DRAIN] = "drain",
	[ACTION_LOOK] = "look",
	[ACTION_IRREVERSIBLE] = "irreversible",
	[ACTION_PAGE_OUT] = "page_out",
	[ACTION_PAGED_OUT] = "paged_out",
	[ACTION_STALLED] = "stalled",
	[ACTION_FOLLOW] = "follow",
	[ACTION_LEAD] = "lead",
	[ACTION_HOLD_SPAWNERS] = "hold_spawners",
	[ACTION_FREE_SPAWNERS] = "free_spawners",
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
	[REASON_UNPAUSABLE] = "unpausable",
	[REASON_DISTURBED] = "disturbed",
	[REASON_SUSPECT_FAILURE] = "failed_while_exposed",
	[REASON_REAPER_DIED] = "reaper_died",
	[REASON_CANCELLED] = "cancelled",
	[REASON_NO_ROOM] = "no_room",
	[REASON_IRREVERSIBLE] = "irreversible",
	[REASON_GIVE_WAY] = "give_way",
	[REASON_PEERS] = "other_runs",
};

static const char *const after_stop_names[AFTER_STOP_KINDS + 1] = {
	[AFTER_STOP_NONE] = "none",
	[AFTER_STOP_REQUEUE] = "requeue",
	[AFTER_STOP_REQUEUE_ALONE] = "requeue_alone",
	[AFTER_STOP_REQUEUE_UNCOUNTED] = "requeue_uncounted",
	[AFTER_STOP_REQUEUE_GROWN] = "requeue_grown",
	[AFTER_STOP_SPLIT] = "split",
	[AFTER_STOP_FINISH] = "finish",
};

#define CONFIG_AS(key, member) FIELD(struct policy_config, key, member, NULL)
#define CONFIG(member) CONFIG_AS(#member, member)
#define OBSERVED_AS(key, member) FIELD(struct observation, key, member, NULL)
#define OBSERVED(member) OBSERVED_AS(#member, member)
#define ACTED_AS(key, member) FIELD(struct action, key, member, NULL)
#define ACTED(member) ACTED_AS(#member, member)

static const struct field config_fields[] = {
	CONFIG(slots),
	CONFIG(max_slots),
	CONFIG(max_units),
	CONFIG(budget_bytes),
	CONFIG(budget_part),
	CONFIG(available_bytes),
	CONFIG(reserve_bytes),
	CONFIG(margin_bytes),
	CONFIG(swap_budget_bytes),
	CONFIG(hugetlb_budget_bytes),
	CONFIG(swap_reserve_bytes),
	CONFIG(page_out_bytes_per_s),
	CONFIG(grow_percent),
	CONFIG(poll_ns),
	CONFIG(grace_ns),
	CONFIG(max_wait_ns),
	CONFIG(pressure_grace_ns),
	CONFIG(max_stops),
	CONFIG(pressure),
	CONFIG_AS("batch_items", chunk_items),
	CONFIG(tries),
	CONFIG(timeout_ns),
	CONFIG(delay_ns),
	CONFIG(start_free_bytes),
	CONFIG(halt_count),
	CONFIG(halt_on_failure),
	CONFIG(halt_on_success),
	CONFIG(halt_now),
	CONFIG(seed),
	CONFIG(budget_given),
	CONFIG(stop_on_projection),
	CONFIG(has_brake),
	CONFIG_AS("single", runs_once),
	CONFIG_AS("is_build", has_dependents),
	{ 0 },
};

/* The first field of each table is always written, and identifies the kind of record. */
static const struct field observation_fields[] = {
	FIELD(struct observation, "saw", kind, observation_names),
	FIELD(struct observation, "cause", cause, cause_names),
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
	OBSERVED(slots),
	OBSERVED(budget_bytes),
	OBSERVED(reaper_died),
	OBSERVED(exact),
	OBSERVED(lower_bound),
	OBSERVED(braked),
	OBSERVED_AS("is_build_tool", is_root),
	OBSERVED(unrepeatable),
	OBSERVED(parent_job),
	OBSERVED(waiting_steps),
	OBSERVED(unpausable),
	OBSERVED_AS("exposed", failure_is_suspect),
	OBSERVED(disturbed),
	OBSERVED(needs_look),
	OBSERVED(irreversible),
	OBSERVED(idle),
	OBSERVED(blocked),
	OBSERVED(spinning),
	OBSERVED(is_unit),
	OBSERVED(parent_pid),
	OBSERVED(paged_bytes),
	OBSERVED(duration_ns),
	OBSERVED(limits_page_out),
	OBSERVED(held_still),
	OBSERVED_AS("runs", share.runs),
	OBSERVED_AS("peers_bytes", share.peers_bytes),
	OBSERVED_AS("share_bytes", share.bytes),
	OBSERVED_AS("allowance_bytes", share.allowance_bytes),
	OBSERVED_AS("has_turn", share.has_turn),
	OBSERVED_AS("peers_work", share.peers_work),
	OBSERVED_AS("peers_are_blocked", share.peers_are_blocked),
	OBSERVED_AS("must_yield", share.must_yield),
	OBSERVED_AS("peer_yields", share.peer_yields),
	{ 0 },
};

/* The members of one union in struct action share one key. */
static const struct field action_fields[] = {
	FIELD(struct action, "do", kind, action_names),
	FIELD(struct action, "reason", reason, reason_names),
	FIELD(struct action, "fate", after_stop, after_stop_names),
	ACTED(job),
	ACTED_AS("other", needy_job),
	ACTED_AS("count", attempt),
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
	ACTED(followers_line_bytes),
	ACTED(unit_bytes),
	ACTED(own_bytes),
	ACTED(is_unit),
	ACTED(is_root),
	ACTED(page_out_ns),
	ACTED(limits_page_out),
	ACTED(duration_ns),
	ACTED(repeated),
	ACTED(unbraked),
	ACTED(irreversible),
	{ 0 },
};

/* With a flush at each poll, a run that is killed loses only its last moments. */
static bool record_flushes(enum record_type type, const void *body)
{
	return type == RECORD_OBSERVATION &&
	       ((const struct observation *)body)->kind == OBSERVED_POLL;
}

const struct trace_format runner_trace_format = {
	.name = "highwater-trace",
	.version = 4,
	.layouts = {
		[RECORD_HEADER] = { config_fields, sizeof(struct policy_config) },
		[RECORD_OBSERVATION] = { observation_fields, sizeof(struct observation) },
		[RECORD_ACTION] = { action_fields, sizeof(struct action) },
	},
	.max_ns = FIELDS_MAX_NUMBER,
	.flushes_at = record_flushes,
};

/* The union's members all start at one address, so &record->config serves as the body of each. */
char *record_encode(const struct record *record)
{
	return trace_encode(&runner_trace_format, record->type, &record->config, record->name);
}

int record_decode(const char *text, struct record *record)
{
	struct trace_line line = { .body = memset(&record->config, 0, sizeof(record->config)) };
	int err = trace_decode(&runner_trace_format, text, &line);

	record->type = line.type;
	record->name = line.name;
	return err;
}

void record_write(struct trace_writer *writer, const struct record *record)
{
	trace_writer_add(writer, record->type, &record->config, record->name);
}

int record_read(struct trace_reader *reader, struct record *record)
{
	struct trace_line line = { .body = &record->config };
	int err = trace_reader_next(reader, &line);

	record->type = line.type;
	record->name = line.name;
	return err;
}

const char *record_reason_name(enum reason reason)
{
	return reason_names[reason];
}
