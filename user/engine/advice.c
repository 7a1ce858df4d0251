#include "engine/advice.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "status/fit.h"

static void advice_rank(struct advice *advice, uint64_t peak_bytes, const char *name)
{
	struct hungry_job *place = &advice->hungriest[ADVICE_HUNGRIEST - 1];
	AUTO_FREE char *fitted =
		peak_bytes > place->peak_bytes ? fit_by_eliding(name, ADVICE_NAME_COLUMNS) : NULL;

	if (!fitted)
		return;

	for (; place > advice->hungriest && place[-1].peak_bytes < peak_bytes; place--)
		place[0] = place[-1];
	place->peak_bytes = peak_bytes;
	snprintf(place->name, sizeof(place->name), "%s", fitted);
}

static bool advice_is_late(const struct action *action, const struct policy_config *config)
{
	if (action->kind == ACTION_STOP)
		return action->reason == REASON_PROJECTION || action->reason == REASON_KILL_LINE ||
		       action->reason == REASON_OOM;

	return action->kind == ACTION_PAUSE && action->reason == REASON_BUDGET &&
	       action->usage_bytes > action->limit_bytes + config->margin_bytes;
}

void advice_note(struct advice *advice, const struct action *action,
		 const struct policy_config *config, const struct job_map *job_map)
{
	advice->late_brakes += advice_is_late(action, config);
	if (action->kind == ACTION_FINISH)
		advice_rank(advice, action->peak_bytes, job_map_name(job_map, action->job));
}

void advice_log_needs(const struct advice *advice, enum log_level level,
		      const struct summary *summary, uint64_t slots)
{
	AUTO_FREE char *needs = summary_needs(summary, slots);
	char list[KIB] = "";

	if (!needs || summary->needs.min_budget_bytes <= ADVICE_LEAST_BYTES)
		return;

	for (size_t i = 0; i < ADVICE_HUNGRIEST && advice->hungriest[i].peak_bytes; i++)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%s (%s)",
			 i ? ", " : "", advice->hungriest[i].name,
			 SIZE(advice->hungriest[i].peak_bytes));
	if (*list)
		log_line(level, "the hungriest: %s", list);
	log_line(level, "it needs a budget of %s", needs);
}

void advice_log_late_brakes(const struct advice *advice, enum log_level level, const char *fix)
{
	if (advice->late_brakes)
		log_line(
			level,
			"%" PRIu64
			" time%s, polling stopped a job early or braked one late. BPF brakes at the line: %s",
			advice->late_brakes, text_plural(advice->late_brakes), fix);
}
