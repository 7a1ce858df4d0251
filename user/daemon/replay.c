#include "daemon/replay.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/messages.h"

struct incident {
	struct trace_reader *reader;
	const struct incident_changes *changes;
	struct guard_policy policy;
	bool check, armed;
	size_t shown; /* of the last observation's actions, by the trace */
	uint64_t matched;
};

PRINTF(2) static void incident_print(uint64_t time_ns, const char *format, ...)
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

static void incident_configure(struct incident *incident, const struct guard_config *recorded)
{
	const struct incident_changes *changes = incident->changes;
	struct guard_config *config = &incident->policy.config;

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
static void incident_explain(struct incident *incident, const struct guard_observation *seen)
{
	const struct guard_policy *policy = &incident->policy;
	const struct suspect *suspect = &seen->suspect;

	if (seen->kind == GUARD_SAW_SUSPECT && suspect->usage_bytes >= MIB)
		incident_print(seen->time_ns,
			       "  suspect: %s (pid %" PRIu64
			       ") uses %s, of which %s is growth; its group %s, %s and %s",
			       suspect->name, suspect->pid, SIZE(suspect->own_usage_bytes),
			       SIZE(suspect->own_growth_bytes), suspect->cgroup,
			       SIZE(suspect->usage_bytes), SIZE(suspect->growth_bytes));

	for (size_t i = 0; i < policy->action_count; i++) {
		AUTO_FREE char *text =
			verdict_text(&policy->actions[i], &policy->config, &incident->armed);

		if (text)
			incident_print(seen->time_ns, "%s", text);
	}
}

/* recorded is NULL where the trace goes on to the next observation. */
static int incident_compare(struct incident *incident, const struct daemon_record *recorded)
{
	const struct guard_action *replayed = NULL;

	if (incident->shown < incident->policy.action_count) {
		replayed = &incident->policy.actions[incident->shown++];
		incident->matched++;
	}
	return trace_reader_compare_actions(incident->reader, recorded ? &recorded->action : NULL,
					    replayed);
}

static int incident_take(struct incident *incident, const struct daemon_record *record)
{
	if (record->type == RECORD_ACTION)
		return incident->check ? incident_compare(incident, record) : 0;

	/* A trace may end between an observation and its actions. */
	if (incident->check && record->type != RECORD_END && incident_compare(incident, NULL))
		return 1;

	if (record->type == RECORD_HEADER) {
		incident_configure(incident, &record->header.config);
	} else if (record->type == RECORD_OBSERVATION) {
		guard_policy_step(&incident->policy, &record->observation);
		incident->shown = 0;
		if (!incident->check)
			incident_explain(incident, &record->observation);
	}
	return 0;
}

int incident_replay(struct trace_reader *reader, const struct daemon_record *header,
		    const struct incident_changes *changes, bool check)
{
	struct incident incident = { .reader = reader,
				     .changes = changes,
				     .check = check,
				     .policy.state = header->header.state };
	AUTO_FREE char *rules = NULL;
	struct daemon_record record;
	int result;

	incident_configure(&incident, &header->header.config);
	rules = verdict_describe_rules(&incident.policy.config);
	if (!check)
		printf("highwaterd: %s\n", rules ?: "");

	do
		result = daemon_record_read(reader, &record) ?: incident_take(&incident, &record);
	while (!result && record.type != RECORD_END);

	if (!result && check)
		printf("all %" PRIu64 " decisions match the recorded ones\n", incident.matched);
	return result;
}
