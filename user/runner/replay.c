#include "runner/replay.h"

#include <inttypes.h>

#include "base/text.h"
#include "runner/messages.h"
#include "runner/summary.h"

struct replay {
	struct trace_reader *reader;
	const struct policy_config *config;
	struct policy *policy;
	struct job_map job_map;
	bool check;

	/* The last observation's actions that have not yet been compared with the trace. */
	const struct action *pending;
	int pending_count;
	uint64_t matched;
};

static void replay_print(struct replay *replay, const struct action *action, uint64_t time_ns)
{
	struct action_message message;
	AUTO_FREE char *text = NULL;

	messages_for_action(action, replay->config, &replay->job_map, &message);
	text = *message.text ? text_escape(message.text) : NULL;
	if (text)
		printf("%9.3f  %s\n", (double)time_ns / (double)SECOND_NS, text);
}

/* recorded is NULL if the trace goes on with something other than an action. */
static int replay_compare(struct replay *replay, const struct record *recorded)
{
	const struct action *replayed = NULL;

	if (replay->pending_count) {
		replayed = replay->pending++;
		replay->pending_count--;
		replay->matched++;
	}
	return trace_reader_compare_actions(replay->reader, recorded ? &recorded->action : NULL,
					    replayed);
}

static int replay_observe(struct replay *replay, const struct record *record)
{
	const struct observation *seen = &record->observation;
	int count = policy_step(replay->policy, seen, &replay->pending);

	if (count >= 0 && record->name && !replay->check &&
	    job_map_add(&replay->job_map, seen->job, record->name, NULL))
		count = -ENOMEM;
	if (count < 0)
		return log_errno(count, "cannot replay");

	replay->pending_count = count;
	for (int i = 0; i < count && !replay->check; i++)
		replay_print(replay, &replay->pending[i], seen->time_ns);
	for (int i = 0; i < count; i++) {
		if (replay->pending[i].kind == ACTION_FINISH)
			job_map_remove(&replay->job_map, replay->pending[i].job);
	}
	return 0;
}

static void replay_conclude(const struct replay *replay)
{
	AUTO_FREE char *line =
		summary_line(&(struct summary){ .totals = *policy_totals(replay->policy),
						.is_build = replay->config->is_build,
						.budget_bytes = replay->config->budget_bytes });

	if (replay->check)
		printf("all %" PRIu64 " decisions match the recorded ones\n", replay->matched);
	else if (line)
		puts(line);
}

static int replay_records(struct replay *replay)
{
	struct record record;
	int result;

	do {
		result = record_read(replay->reader, &record);
		if (!result && replay->check)
			result = replay_compare(replay,
						record.type == RECORD_ACTION ? &record : NULL);
		if (!result && record.type == RECORD_ACTION && record.name && !replay->check)
			job_map_add(&replay->job_map, record.action.new_job, record.name, NULL);
		if (!result && record.type == RECORD_OBSERVATION)
			result = replay_observe(replay, &record);
	} while (!result && record.type != RECORD_END);

	if (!result)
		replay_conclude(replay);
	return result;
}

int replay_run(struct trace_reader *reader, const struct policy_config *config, bool check)
{
	struct replay replay = { .reader = reader, .config = config, .check = check };
	int result = policy_new(config, &replay.policy);

	if (result)
		return log_errno(result, "cannot replay with the settings in the trace's header");

	result = replay_records(&replay);
	job_map_free(&replay.job_map, NULL);
	policy_free(replay.policy);
	return result;
}
