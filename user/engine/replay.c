#include "engine/replay.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/messages.h"
#include "engine/summary.h"

struct replay {
	struct trace_reader *reader;
	struct policy *policy;
	struct job_map job_map;
	bool check;

	/* The last observation's actions that have not yet been compared with the trace. */
	const struct action *pending;
	int pending_count;
	uint64_t time_ns;
	uint64_t matched;
	bool has_diverged;
};

/* Returns NULL if the action has no message. The caller frees the text. */
static char *replay_describe(const struct replay *replay, const struct action *action)
{
	struct action_message message;

	messages_for_action(action, policy_settings(replay->policy), &replay->job_map, &message);
	return *message.text ? text_escape(message.text) : NULL;
}

static void replay_print(struct replay *replay, const struct action *action)
{
	AUTO_FREE char *text = replay_describe(replay, action);

	if (text)
		printf("%9.3f  %s\n", (double)replay->time_ns / (double)SECOND_NS, text);
	if (action->kind == ACTION_FINISH)
		job_map_remove(&replay->job_map, action->job);
}

/*
 * A grant or a measurement changes no job, and other settings change the figures of every action.
 */
static bool replay_affects_jobs(const struct action *action)
{
	return action->kind != ACTION_GRANT && action->kind != ACTION_MEASURE &&
	       action->kind != ACTION_LOOK && action->kind != ACTION_HOLD &&
	       action->kind != ACTION_RELEASE &&
	       (action->kind != ACTION_RESUME || action->reason != REASON_FALSE_ALARM);
}

static bool replay_is_same_decision(const struct action *first, const struct action *second)
{
	return first->kind == second->kind && first->job == second->job &&
	       first->after_stop == second->after_stop;
}

static void replay_mark_difference(struct replay *replay, const struct action *recorded)
{
	AUTO_FREE char *text = recorded ? replay_describe(replay, recorded) : NULL;

	replay->has_diverged = true;
	printf("%9.3f  *** the first difference. What follows is not exact, because the recorded jobs cannot react.\n"
	       "%9s  *** recorded here: %s\n",
	       (double)replay->time_ns / (double)SECOND_NS, "",
	       text		?:
		       recorded ? "a split" :
				  "nothing");
}

/*
 * Prints the pending actions up to the one that matches `recorded`. With recorded NULL, the trace
 * has no more actions for this observation, and all are printed.
 */
static void replay_print_until(struct replay *replay, const struct action *recorded)
{
	if (recorded && (replay->has_diverged || !replay_affects_jobs(recorded)))
		return;

	while (replay->pending_count) {
		const struct action *action = replay->pending++;
		bool matches = recorded && replay_is_same_decision(action, recorded);

		replay->pending_count--;
		if (!replay->has_diverged && !matches && replay_affects_jobs(action))
			replay_mark_difference(replay, recorded);
		replay_print(replay, action);
		if (matches)
			return;
	}
	if (recorded && !replay->has_diverged)
		replay_mark_difference(replay, recorded);
}

/* recorded is NULL if the trace goes on with something other than an action. */
static int replay_compare(struct replay *replay, const struct action *recorded)
{
	const struct action *replayed = NULL;

	if (!replay->check) {
		replay_print_until(replay, recorded);
		return 0;
	}

	if (replay->pending_count) {
		replayed = replay->pending++;
		replay->pending_count--;
		replay->matched++;
	}
	return trace_reader_compare_actions(replay->reader, recorded, replayed);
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
	replay->time_ns = seen->time_ns;
	return 0;
}

static void replay_conclude(const struct replay *replay)
{
	const struct policy_config *settings = policy_settings(replay->policy);
	AUTO_FREE char *line =
		summary_line(&(struct summary){ .totals = *policy_totals(replay->policy),
						.job_noun = policy_config_job_noun(settings),
						.budget_bytes = settings->budget_bytes });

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
		if (!result && record.type == RECORD_ACTION && record.name && !replay->check)
			job_map_add(&replay->job_map, record.action.new_job, record.name, NULL);
		if (!result)
			result = replay_compare(
				replay, record.type == RECORD_ACTION ? &record.action : NULL);
		if (!result && record.type == RECORD_OBSERVATION)
			result = replay_observe(replay, &record);
	} while (!result && record.type != RECORD_END);

	/* A trace that is cut off may lack the last actions, which is no difference. */
	replay->has_diverged = true;
	if (!replay->check)
		replay_print_until(replay, NULL);
	if (!result)
		replay_conclude(replay);
	return result;
}

int replay_run(struct trace_reader *reader, const struct policy_config *config, bool check)
{
	struct replay replay = { .reader = reader, .check = check };
	int result = policy_new(config, &replay.policy);

	if (result)
		return log_errno(result, "cannot replay with the settings in the trace's header");

	result = replay_records(&replay);
	job_map_free(&replay.job_map, NULL);
	policy_free(replay.policy);
	return result;
}
