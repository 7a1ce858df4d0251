#include "trace/replay.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/explain.h"
#include "view/summary.h"

struct replay {
	struct trace_reader *reader;
	const struct policy_config *config;
	struct policy *policy;
	struct roster roster;
	bool check;

	/* The last observation's actions, as far as the trace has yet to show them. */
	const struct action *pending;
	int pending_count;
	uint64_t matched;
};

static void replay_print(struct replay *replay, const struct action *action, uint64_t time_ns)
{
	struct explanation explanation;
	AUTO_FREE char *text = NULL;

	explain_action(action, replay->config, &replay->roster, &explanation);
	text = *explanation.text ? text_escape(explanation.text) : NULL;
	if (text)
		printf("%9.3f  %s\n", (double)time_ns / (double)SECOND_NS, text);
}

static char *replay_quote(const struct action *action)
{
	return action ?
		       record_encode(&(struct record){ .type = RECORD_ACTION, .action = *action }) :
		       strdup("nothing");
}

/* recorded is NULL where the trace goes on to the next observation. */
static int replay_compare(struct replay *replay, const struct action *recorded)
{
	const struct action *replayed = replay->pending_count ? replay->pending : NULL;
	AUTO_FREE char *was = NULL;
	AUTO_FREE char *now = NULL;

	if (!recorded && !replayed)
		return 0;

	if (recorded && replayed && record_same_action(recorded, replayed)) {
		replay->pending++;
		replay->pending_count--;
		replay->matched++;
		return 0;
	}

	was = replay_quote(recorded);
	now = replay_quote(replayed);
	log_error("the decisions differ at line %" PRIu64 ": recorded %s, replayed %s",
		  trace_reader_line(replay->reader), was ?: "?", now ?: "?");
	return 1;
}

static int replay_observe(struct replay *replay, const struct record *record)
{
	const struct observation *seen = &record->observation;
	int count = policy_step(replay->policy, seen, &replay->pending);

	if (count >= 0 && record->name && !replay->check &&
	    roster_add(&replay->roster, seen->job, record->name, NULL))
		count = -ENOMEM;
	if (count < 0)
		return log_errno(count, "cannot replay");

	replay->pending_count = count;
	for (int i = 0; i < count && !replay->check; i++)
		replay_print(replay, &replay->pending[i], seen->time_ns);
	for (int i = 0; i < count; i++) {
		if (replay->pending[i].kind == ACTION_FINISH)
			roster_remove(&replay->roster, replay->pending[i].job);
	}
	return 0;
}

static void replay_conclude(const struct replay *replay)
{
	AUTO_FREE char *line =
		summary_line(&(struct summary){ .totals = *policy_totals(replay->policy),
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
		result = trace_reader_next(replay->reader, &record);
		if (!result && replay->check)
			result = replay_compare(
				replay, record.type == RECORD_ACTION ? &record.action : NULL);
		if (!result && record.type == RECORD_ACTION && record.name && !replay->check)
			roster_add(&replay->roster, record.action.other, record.name, NULL);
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
	roster_free(&replay.roster, NULL);
	policy_free(replay.policy);
	return result;
}
