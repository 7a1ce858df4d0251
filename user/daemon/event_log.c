/* The log and the trace, which get their turn when a round's deeds are done. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/loop.h"
#include "daemon/messages.h"

#define UNTRACKED_INTERVAL_NS (3600 * SECOND_NS)

static void event_log_action(struct daemon *daemon, const struct daemon_action *action)
{
	AUTO_FREE char *text =
		daemon_message_text(action, &daemon->policy.config, &daemon->told_armed);

	if (text)
		log_line(daemon_message_level(action), "%s", text);
}

static void event_log_pending(struct daemon *daemon)
{
	for (size_t i = 0; i < daemon->pending_count; i++) {
		daemon_record_write(daemon->trace, &daemon->pending[i]);
		if (daemon->pending[i].type == RECORD_ACTION)
			event_log_action(daemon, &daemon->pending[i].action);
	}
	daemon->pending_count = 0;
}

void event_log_later(struct daemon *daemon, const struct daemon_record *record)
{
	if (daemon->pending_count == DAEMON_PENDING_RECORDS)
		event_log_pending(daemon);
	daemon->pending[daemon->pending_count++] = *record;
}

static void event_log_untracked(struct daemon *daemon)
{
	uint64_t untracked = daemon_bpf_host(daemon->sensor.bpf)->updates_untracked;

	if (untracked == daemon->untracked ||
	    (daemon->untracked &&
	     clock_now_ns() - daemon->untracked_told_ns < UNTRACKED_INTERVAL_NS))
		return;

	daemon->untracked = untracked;
	daemon->untracked_told_ns = clock_now_ns();
	log_error(
		"BPF's table of %" PRIu32
		" processes is full. Any more are ranked by size alone, and not braked: raise --max-processes",
		daemon->setup->sensor.bpf.max_processes);
}

/* A header holds the policy's settings and state, so a replay can begin at any of them. */
static void event_log_header(const struct daemon *daemon)
{
	daemon_record_write(daemon->trace,
			    &(struct daemon_record){
				    .type = RECORD_HEADER,
				    .header = { daemon->policy.config, daemon->policy.state } });
}

void event_log_all(struct daemon *daemon)
{
	int err = trace_writer_take_error(daemon->trace);

	if (err)
		log_errno(err, "--record: cannot write %s, and the guard goes on without it",
			  daemon->setup->record_path);

	event_log_pending(daemon);
	event_log_untracked(daemon);
	if (trace_writer_wants_header(daemon->trace))
		event_log_header(daemon);
}

void event_log_rules(struct daemon *daemon, const char *opening)
{
	AUTO_FREE char *rules = daemon_message_describe_rules(&daemon->policy.config);

	event_log_header(daemon);
	log_line(LOG_LEVEL_INFO, "%s %s: %s", opening, daemon->setup->sensor.cgroup ?: "the host",
		 rules ?: "");
}

void event_log_memory(const struct daemon *daemon)
{
	const struct room *room = &daemon->sensor.room;

	log_line(LOG_LEVEL_INFO, "memory available %s, swap free %s, full pressure %g%%",
		 PART(room->available_bytes, daemon->policy.config.total_bytes),
		 PART(room->swap_free_bytes, room->swap_total_bytes), (double)room->pressure / 100);
}
