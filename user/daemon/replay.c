#include "daemon/replay.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/messages.h"

struct daemon_replay {
	struct trace_reader *reader;
	const struct daemon_replay_changes *changes;
	struct daemon_policy policy;
	struct scan scan;
	bool check, armed;
	size_t compared; /* how many of the last observation's actions the trace has shown */
	uint64_t matched;
	uint64_t recorded_victim, replayed_victim; /* the pids stopped at the last observation */
	bool has_diverged;
	bool awaits_outcome; /* of the policy's last signal */
	struct room room;    /* the last measurement */
};

PRINTF(2) static void daemon_replay_print(uint64_t time_ns, const char *format, ...)
{
	time_t seconds = (time_t)(time_ns / SECOND_NS);
	AUTO_FREE char *escaped = NULL;
	AUTO_FREE char *text = NULL;
	struct tm local = { 0 };
	va_list arguments;
	char date[32] = "";

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);

	localtime_r(&seconds, &local);
	strftime(date, sizeof(date), "%F %T", &local);
	escaped = text ? text_escape(text) : NULL;
	printf("%s.%03" PRIu64 "  %s\n", date, time_ns % SECOND_NS / MS_NS, escaped ?: "");
}

static void daemon_replay_configure(struct daemon_replay *replay,
				    const struct daemon_config *recorded)
{
	const struct daemon_replay_changes *changes = replay->changes;
	struct daemon_config *config = &replay->policy.config;

	*config = *recorded;
	if (changes->reserve_bytes) {
		config->reserve_bytes = *changes->reserve_bytes;
		config->kill_reserve_bytes = config->reserve_bytes / 2;
	}
	config->margin_bytes =
		changes->margin_bytes ? *changes->margin_bytes : config->margin_bytes;
	config->grace_ns = changes->grace_ns ? *changes->grace_ns : config->grace_ns;
	config->poll_ns = MAX(changes->poll_ns ? *changes->poll_ns : config->poll_ns, 1);
}

static void daemon_replay_step(struct daemon_replay *replay, const struct daemon_observation *seen)
{
	struct daemon_policy *policy = &replay->policy;

	daemon_policy_step(policy, seen);
	replay->room = seen->room;
	replay->compared = 0;
	replay->awaits_outcome = false;
	for (const struct daemon_action *action = policy->actions;
	     action < policy->actions + policy->action_count; action++) {
		AUTO_FREE char *text = daemon_message_text(action, &policy->config, &replay->armed);

		replay->awaits_outcome |=
			action->kind == DAEMON_STOP || action->kind == DAEMON_KILL;
		if (action->kind == DAEMON_STOP)
			replay->replayed_victim = action->candidate.pid;
		if (text && !replay->check)
			daemon_replay_print(policy->state.now_ns, "%s", text);
	}
}

/* Where the trace does not say what became of a signal, that signal is taken to have arrived. */
static void daemon_replay_observe(struct daemon_replay *replay,
				  const struct daemon_observation *seen)
{
	while (replay->awaits_outcome && seen->kind != DAEMON_SAW_SIGNALS)
		daemon_replay_step(replay, &(struct daemon_observation){ .kind = DAEMON_SAW_SIGNALS,
									 .room = replay->room,
									 .outcome.sent = 1 });
	if (replay->awaits_outcome || seen->kind != DAEMON_SAW_SIGNALS)
		daemon_replay_step(replay, seen);
	scan_clear(&replay->scan);
}

/* Only a stop changes what the host does next. */
static void daemon_replay_mark_difference(struct daemon_replay *replay,
					  const struct daemon_action *recorded)
{
	if (recorded) {
		if (recorded->kind == DAEMON_STOP)
			replay->recorded_victim = recorded->candidate.pid;
		return;
	}

	if (!replay->has_diverged && replay->recorded_victim != replay->replayed_victim) {
		replay->has_diverged = true;
		daemon_replay_print(
			replay->policy.state.now_ns,
			"*** the first difference: the trace has %s here. What follows is not exact",
			!replay->recorded_victim ? "no stop" :
			replay->replayed_victim	 ? "another stop" :
						   "a stop");
	}
	replay->recorded_victim = replay->replayed_victim = 0;
}

/* recorded is NULL where the trace goes on to the next observation. */
static int daemon_replay_compare(struct daemon_replay *replay, const struct daemon_action *recorded)
{
	const struct daemon_action *replayed = NULL;

	if (!replay->check) {
		daemon_replay_mark_difference(replay, recorded);
		return 0;
	}

	if (replay->compared < replay->policy.action_count) {
		replayed = &replay->policy.actions[replay->compared++];
		replay->matched++;
	}
	return trace_reader_compare_actions(replay->reader, recorded, replayed);
}

static void daemon_replay_take_header(struct daemon_replay *replay,
				      const struct daemon_header *header)
{
	daemon_replay_configure(replay, &header->config);
	if (!header->follows_gap)
		return;

	replay->policy.state = header->state;
	replay->awaits_outcome = false;
	if (!replay->check)
		daemon_replay_print(header->state.now_ns,
				    "some records are missing here, because the disk was too slow");
}

static int daemon_replay_take(struct daemon_replay *replay, struct daemon_record *record)
{
	const struct daemon_observation *seen;

	/* A trace may end between an observation and its actions. */
	if (record->type == RECORD_END)
		return 0;
	if (record->type == RECORD_ACTION)
		return daemon_replay_compare(replay, &record->action);
	if (daemon_replay_compare(replay, NULL))
		return 1;

	if (record->type == RECORD_HEADER) {
		daemon_replay_take_header(replay, &record->header);
		return 0;
	}

	seen = daemon_record_assemble(&record->observation, &replay->scan);
	if (seen)
		daemon_replay_observe(replay, seen);
	return 0;
}

int daemon_replay_run(struct trace_reader *reader, const struct daemon_record *header,
		      const struct daemon_replay_changes *changes, bool check)
{
	AUTO_FREE struct daemon_replay *replay = calloc(1, sizeof(*replay));
	AUTO_FREE char *rules = NULL;
	struct daemon_record record;
	int result;

	if (!replay)
		return log_errno(-ENOMEM, "cannot replay the trace");

	replay->reader = reader;
	replay->changes = changes;
	replay->check = check;
	replay->policy.state = header->header.state;
	daemon_replay_configure(replay, &header->header.config);
	rules = daemon_message_describe_rules(&replay->policy.config);
	if (!check)
		printf("highwaterd: %s\n", rules ?: "");

	do
		result = daemon_record_read(reader, &record) ?: daemon_replay_take(replay, &record);
	while (!result && record.type != RECORD_END);

	if (!result && check)
		printf("all %" PRIu64 " decisions match the recorded ones\n", replay->matched);
	return result;
}
