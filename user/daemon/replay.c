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
	bool check, armed;
	size_t shown; /* of the last observation's actions, by the trace */
	uint64_t matched;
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

/* Who else was considered is half of the message. */
static void daemon_replay_explain(struct daemon_replay *replay,
				  const struct daemon_observation *seen)
{
	const struct daemon_policy *policy = &replay->policy;
	const struct candidate *candidate = &seen->candidate;

	if (seen->kind == DAEMON_SAW_CANDIDATE && candidate->usage_bytes >= MIB)
		daemon_replay_print(seen->time_ns,
				    "  suspect: %s (pid %" PRIu64
				    ") uses %s, of which %s is growth; its group %s, %s and %s",
				    candidate->name, candidate->pid,
				    SIZE(candidate->own_usage_bytes),
				    SIZE(candidate->own_growth_bytes), candidate->cgroup,
				    SIZE(candidate->usage_bytes), SIZE(candidate->growth_bytes));

	for (size_t i = 0; i < policy->action_count; i++) {
		AUTO_FREE char *text =
			daemon_message_text(&policy->actions[i], &policy->config, &replay->armed);

		if (text)
			daemon_replay_print(seen->time_ns, "%s", text);
	}
}

/* recorded is NULL where the trace goes on to the next observation. */
static int daemon_replay_compare(struct daemon_replay *replay, const struct daemon_record *recorded)
{
	const struct daemon_action *replayed = NULL;

	if (replay->shown < replay->policy.action_count) {
		replayed = &replay->policy.actions[replay->shown++];
		replay->matched++;
	}
	return trace_reader_compare_actions(replay->reader, recorded ? &recorded->action : NULL,
					    replayed);
}

static int daemon_replay_take(struct daemon_replay *replay, const struct daemon_record *record)
{
	if (record->type == RECORD_ACTION)
		return replay->check ? daemon_replay_compare(replay, record) : 0;

	/* A trace may end between an observation and its actions. */
	if (replay->check && record->type != RECORD_END && daemon_replay_compare(replay, NULL))
		return 1;

	if (record->type == RECORD_HEADER) {
		daemon_replay_configure(replay, &record->header.config);
	} else if (record->type == RECORD_OBSERVATION) {
		daemon_policy_step(&replay->policy, &record->observation);
		replay->shown = 0;
		if (!replay->check)
			daemon_replay_explain(replay, &record->observation);
	}
	return 0;
}

int daemon_replay_run(struct trace_reader *reader, const struct daemon_record *header,
		      const struct daemon_replay_changes *changes, bool check)
{
	struct daemon_replay replay = { .reader = reader,
					.changes = changes,
					.check = check,
					.policy.state = header->header.state };
	AUTO_FREE char *rules = NULL;
	struct daemon_record record;
	int result;

	daemon_replay_configure(&replay, &header->header.config);
	rules = daemon_message_describe_rules(&replay.policy.config);
	if (!check)
		printf("highwaterd: %s\n", rules ?: "");

	do
		result =
			daemon_record_read(reader, &record) ?: daemon_replay_take(&replay, &record);
	while (!result && record.type != RECORD_END);

	if (!result && check)
		printf("all %" PRIu64 " decisions match the recorded ones\n", replay.matched);
	return result;
}
