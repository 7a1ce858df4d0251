/* Passes the records of a round on to the log, the trace, the hooks and the state folder. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/journal_sink.h"
#include "daemon/loop.h"
#include "daemon/messages.h"

#define UNTRACKED_INTERVAL_NS (3600 * SECOND_NS)

/* Room for the rest of a round, after its scan. */
#define TRACE_SPARE_RECORDS 256

void event_log_stop(const struct daemon *daemon, const struct daemon_action *stop, const char *text)
{
	if (daemon->logs_to_journal)
		journal_sink_post(daemon->printer, stop, text);
	else
		log_line(LOG_LEVEL_ERROR, "%s", text);
}

/* In a dry run, DAEMON_STOP is all that there is. One that repeats a victim has no details. */
static void event_log_victim(struct daemon *daemon, const struct daemon_action *stop,
			     const char *text)
{
	if (stop->kind == DAEMON_STOP && !daemon->details.curve.count)
		return;

	if (stop->kind == DAEMON_STOP)
		daemon->dry_stops++;
	else
		daemon->stops_by_rule[stop->candidate.rule]++;
	event_log_stop(daemon, stop, text);
	victim_details_complete(daemon);
	store_note_victim(daemon->store, stop, &daemon->details);
}

static void event_log_report(struct daemon *daemon, const struct daemon_action *action)
{
	AUTO_FREE char *text =
		daemon_message_text(action, &daemon->policy.config, &daemon->logged_armed);

	if (action->kind == (daemon->policy.config.dry_run ? DAEMON_STOP : DAEMON_STOPPED))
		event_log_victim(daemon, action, text ?: "");
	else if (text)
		log_line(daemon_message_level(action), "%s", text);
	helper_run_hooks(&daemon->helper, action, &daemon->rules.hooks);
	store_note_action(daemon->store, action, &daemon->sensor.brake.pauses);
	if (action->kind == DAEMON_RESUME || action->kind == DAEMON_GONE ||
	    action->kind == DAEMON_SURVIVOR)
		daemon->sensor.brake.pauses.count = 0;
}

/* A scan has a record for each cgroup and process. If the disk is behind, it is left out. */
static void event_log_trace(struct daemon *daemon, const struct daemon_record *record)
{
	const struct scan *scan =
		record->type == RECORD_OBSERVATION ? record->observation.seen.scan : NULL;

	if (scan && daemon->trace)
		daemon->trace_has_gap |= !trace_writer_has_room(
			daemon->trace,
			scan->cgroup_count + scan->process_count + TRACE_SPARE_RECORDS);
	if (!daemon->trace_has_gap)
		daemon_record_write(daemon->trace, record);
}

static void event_log_pending(struct daemon *daemon)
{
	for (size_t i = 0; i < daemon->pending_count; i++) {
		if (daemon->pending[i].type == RECORD_ACTION)
			event_log_report(daemon, &daemon->pending[i].action);
	}
	for (size_t i = 0; i < daemon->pending_count; i++)
		event_log_trace(daemon, &daemon->pending[i]);
	daemon->pending_count = 0;
}

static void event_log_queue(struct daemon *daemon, const struct daemon_record *record)
{
	if (daemon->pending_count == DAEMON_PENDING_RECORDS)
		event_log_pending(daemon);
	daemon->pending[daemon->pending_count++] = *record;
}

void event_log_observation(struct daemon *daemon, const struct daemon_observation *seen)
{
	event_log_queue(daemon, &(struct daemon_record){ .type = RECORD_OBSERVATION,
							 .observation.seen = *seen });
}

void event_log_action(struct daemon *daemon, const struct daemon_action *action)
{
	event_log_queue(daemon,
			&(struct daemon_record){ .type = RECORD_ACTION, .action = *action });
}

static void event_log_warnings(struct daemon *daemon)
{
	struct forecasts *forecasts = &daemon->sensor.scanner->forecasts;

	for (struct unit_forecast *unit = forecasts->all; unit < forecasts->all + forecasts->count;
	     unit++) {
		char text[WARNING_BYTES];

		if (!unit->is_new_warning)
			continue;

		unit->is_new_warning = false;
		daemon_message_warning(unit, text);
		log_error("warning: %s", text);
		helper_run_warning_hook(&daemon->helper, unit, &daemon->rules.hooks);
		store_save_history_soon(daemon->store);
	}
}

static void event_log_untracked(struct daemon *daemon)
{
	uint64_t untracked = daemon_bpf_host(daemon->sensor.bpf)->updates_untracked;

	if (untracked == daemon->untracked ||
	    (daemon->untracked &&
	     clock_now_ns() - daemon->untracked_logged_ns < UNTRACKED_INTERVAL_NS))
		return;

	daemon->untracked = untracked;
	daemon->untracked_logged_ns = clock_now_ns();
	log_error(
		"BPF's table of %" PRIu32
		" processes is full. Further processes are polled, and are not braked. To avoid that, raise --max-processes",
		daemon->setup->sensor.bpf.max_processes);
}

/* A header holds the policy's settings and state, so a replay can begin at any header. */
void event_log_header(struct daemon *daemon)
{
	daemon_record_write(
		daemon->trace,
		&(struct daemon_record){ .type = RECORD_HEADER,
					 .header = { daemon->policy.config, daemon->policy.state,
						     daemon->trace_has_gap } });
	daemon->trace_has_gap = false;
}

void event_log_flush(struct daemon *daemon)
{
	int err = trace_writer_take_error(daemon->trace);

	if (err)
		log_errno(err, "--record: cannot write %s, so the daemon goes on without a trace",
			  daemon->setup->record_path);

	event_log_pending(daemon);
	event_log_warnings(daemon);
	event_log_untracked(daemon);
	if (trace_writer_wants_header(daemon->trace) ||
	    (daemon->trace_has_gap && trace_writer_has_room(daemon->trace, TRACE_SPARE_RECORDS)))
		event_log_header(daemon);
}

void event_log_rules(const struct daemon *daemon, const char *opening)
{
	AUTO_FREE char *rules = daemon_message_describe_rules(&daemon->policy.config);

	log_line(LOG_LEVEL_INFO, "%s %s: %s", opening, daemon->setup->sensor.cgroup ?: "the host",
		 rules ?: "");
}

void event_log_memory(const struct daemon *daemon)
{
	const struct room *room = &daemon->sensor.meter.room;

	log_line(LOG_LEVEL_INFO, "memory available %s, swap free %s, full pressure %g%%",
		 PART(room->available_bytes, daemon->policy.config.total_bytes),
		 PART(room->swap_free_bytes, room->swap_total_bytes), (double)room->pressure / 100);
}
