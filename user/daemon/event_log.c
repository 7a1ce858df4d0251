/* The log and the trace, which get their turn when a round's deeds are done. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/loop.h"
#include "daemon/messages.h"

#define UNTRACKED_INTERVAL_NS (3600 * SECOND_NS)

static void tell_action(struct guard *guard, const struct guard_action *action)
{
	AUTO_FREE char *text = verdict_text(action, &guard->policy.config, &guard->told_armed);

	if (text)
		log_line(verdict_level(action), "%s", text);
}

static void tell_pending(struct guard *guard)
{
	for (size_t i = 0; i < guard->pending_count; i++) {
		daemon_record_write(guard->trace, &guard->pending[i]);
		if (guard->pending[i].type == RECORD_ACTION)
			tell_action(guard, &guard->pending[i].action);
	}
	guard->pending_count = 0;
}

void tell_later(struct guard *guard, const struct daemon_record *record)
{
	if (guard->pending_count == GUARD_PENDING_RECORDS)
		tell_pending(guard);
	guard->pending[guard->pending_count++] = *record;
}

static void tell_untracked(struct guard *guard)
{
	uint64_t untracked = probe_host(guard->sentry.probe)->updates_untracked;

	if (untracked == guard->untracked ||
	    (guard->untracked && clock_now_ns() - guard->untracked_told_ns < UNTRACKED_INTERVAL_NS))
		return;

	guard->untracked = untracked;
	guard->untracked_told_ns = clock_now_ns();
	log_error(
		"BPF's table of %" PRIu32
		" processes is full. Any more are ranked by size alone, and not braked: raise --max-processes",
		guard->setup->sentry.probe.max_processes);
}

/* A header holds the policy's settings and state, so a replay can begin at any of them. */
static void tell_header(const struct guard *guard)
{
	daemon_record_write(
		guard->trace,
		&(struct daemon_record){ .type = RECORD_HEADER,
					 .header = { guard->policy.config, guard->policy.state } });
}

void tell_all(struct guard *guard)
{
	int err = trace_writer_take_error(guard->trace);

	if (err)
		log_errno(err, "--record: cannot write %s, and the guard goes on without it",
			  guard->setup->record_path);

	tell_pending(guard);
	tell_untracked(guard);
	if (trace_writer_wants_header(guard->trace))
		tell_header(guard);
}

void tell_rules(struct guard *guard, const char *opening)
{
	AUTO_FREE char *rules = verdict_describe_rules(&guard->policy.config);

	tell_header(guard);
	log_line(LOG_LEVEL_INFO, "%s %s: %s", opening, guard->setup->sentry.cgroup ?: "the host",
		 rules ?: "");
}

void tell_memory(const struct guard *guard)
{
	const struct guard_room *room = &guard->sentry.room;

	log_line(LOG_LEVEL_INFO, "memory available %s, swap free %s, full pressure %g%%",
		 PART(room->available_bytes, guard->policy.config.total_bytes),
		 PART(room->swap_free_bytes, room->swap_total_bytes), (double)room->pressure / 100);
}
