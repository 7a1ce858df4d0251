#include "daemon/policy/victim.h"

#include "daemon/policy/candidate.h"

/* A victim must have grown by at least this part of what the protected processes have. */
#define PROTECTED_DIVISOR 8

struct search {
	const struct table *table;
	const struct victim_query *query;
};

/* What a rule has picked. */
struct pick {
	enum victim_rule rule; /* RULE_NONE if it has picked nothing */
	struct row row;
	uint64_t score_bytes, least_bytes;
};

/* Growth within a reservation, or back to the usual size, is nobody's fault. */
static uint64_t victim_unexcused(const struct row *row, uint64_t bytes)
{
	return MIN(bytes, MIN(row->reservation->beyond_reserved_bytes,
			      row->reservation->beyond_usual_bytes));
}

/* The figure by which a rule compares rows. */
static uint64_t victim_score(const struct search *search, enum victim_rule rule,
			     const struct row *row)
{
	const struct sums *sums = &row->sums;
	uint64_t growth_bytes = sums->growth_bytes + sums->ahead_bytes;
	/* This growth will end by itself, with memory to spare. */
	uint64_t ending_bytes = row->to_bound_bytes <= search->query->table.available_bytes / 2 ?
					sums->bounded_bytes :
					0;

	/* All of a session goes only when there is no room left for growth that no process owns. */
	if (row->extent == EXTENT_SESSION && rule != RULE_RISING)
		return 0;

	switch (rule) {
	case RULE_GROWTH:
		return victim_unexcused(row, growth_bytes - sums->bounded_bytes);
	case RULE_RESERVATION:
		return MIN(sums->frees_bytes, row->reservation->beyond_reserved_bytes);
	case RULE_EARLIER:
		return victim_unexcused(row, MIN(sums->past_bytes, sums->frees_bytes));
	case RULE_RISING:
		return saturating_sub(MAX(growth_bytes, sums->streak_bytes), ending_bytes);
	case RULE_FIRST:
		return row->preference == PREFERENCE_FIRST ? sums->frees_bytes : 0;
	default:
		return sums->frees_bytes;
	}
}

/*
 * The operator's `stop` decides first. Under RULE_RESERVATION oom_score_adj decides next, as it
 * does for kubelet. Otherwise it is a factor, or a tiny process could outrank a runaway.
 */
static bool victim_outranks(const struct search *search, const struct pick *a, const struct pick *b)
{
	static const int order[PREFERENCES] = { [PREFERENCE_FIRST] = 1, [PREFERENCE_LAST] = -1 };
	uint64_t a_weight = tree_process(&search->table->tree, a->row.sums.lead)->weight;
	uint64_t b_weight = tree_process(&search->table->tree, b->row.sums.lead)->weight;

	if (a->row.preference != b->row.preference)
		return order[a->row.preference] > order[b->row.preference];
	if (a->rule == RULE_RESERVATION && a_weight != b_weight)
		return a_weight > b_weight;

	return (double)a->score_bytes * (double)a_weight >
	       (double)b->score_bytes * (double)b_weight;
}

/* The unit that ranks highest under a rule, among those that score at least least_bytes. */
static struct pick victim_try(const struct search *search, enum victim_rule rule,
			      uint64_t least_bytes)
{
	struct pick best = { 0 }, next = { .rule = rule, .least_bytes = least_bytes };

	table_for_each_row(search->table, next.row) {
		next.score_bytes = next.row.is_unit ? victim_score(search, rule, &next.row) : 0;
		if (next.score_bytes >= MAX(least_bytes, 1) &&
		    (!best.rule || victim_outranks(search, &next, &best)))
			best = next;
	}
	return best;
}

/* The unit that has grown most, even within a reservation. Returns an empty row if none has. */
static struct row victim_find_grower(const struct search *search)
{
	struct row row, best = { .sums.growth_bytes = search->query->least_bytes - 1 };

	table_for_each_row(search->table, row) {
		if (row.is_unit && row.extent != EXTENT_SESSION &&
		    row.sums.growth_bytes > best.sums.growth_bytes)
			best = row;
	}
	return best;
}

/* Whether memory is going that no process accounts for. An idle process is no answer to that. */
static bool victim_sees_unaccounted_growth(const struct search *search)
{
	const struct scan *scan = search->table->tree.scan;

	for (size_t i = 0; i < scan->cgroup_count; i++) {
		if (scan->cgroups[i].figures.growth_bytes >= search->query->table.significant_bytes)
			return true;
	}
	return false;
}

static bool victim_sees_protected_growth(const struct search *search)
{
	return search->table->protected.growth_bytes >= search->query->table.significant_bytes;
}

static struct pick victim_apply_rules(const struct search *search, const struct row *grower)
{
	const struct victim_query *query = search->query;
	uint64_t least_bytes = query->least_bytes;
	bool is_reserved =
		grower->sums.processes && grower->reservation->beyond_reserved_bytes < least_bytes;
	bool is_usual =
		grower->sums.processes && grower->reservation->beyond_usual_bytes < least_bytes;
	bool must_act = query->is_out_of_room && !victim_sees_protected_growth(search);
	bool idle_may_pay = must_act && !victim_sees_unaccounted_growth(search);
	const struct {
		enum victim_rule rule;
		bool applies;
		uint64_t least_bytes;
	} rules[] = {
		{ RULE_GROWTH, true,
		  MAX(least_bytes, search->table->protected.growth_bytes / PROTECTED_DIVISOR) },
		{ RULE_RESERVATION, is_reserved, query->table.significant_bytes },
		{ RULE_EARLIER, idle_may_pay && (is_usual || query->is_thrashing), least_bytes },
		{ RULE_RISING, must_act, least_bytes },
		{ RULE_LARGEST, idle_may_pay && query->last_resort_bytes,
		  query->last_resort_bytes },
	};
	struct pick pick = { 0 };

	for (size_t i = 0; !pick.rule && i < ARRAY_SIZE(rules); i++) {
		if (rules[i].applies)
			pick = victim_try(search, rules[i].rule, rules[i].least_bytes);
	}
	return pick;
}

/*
 * Once something has to go, what the operator has offered goes first, even if it is idle. As in
 * earlyoom, --prefer is worth only 30% of the memory.
 */
static struct pick victim_prefer_offered(const struct search *search, struct pick pick)
{
	struct pick offered;

	if (pick.rule ? pick.row.preference == PREFERENCE_FIRST :
			!victim_sees_protected_growth(search) && !search->query->last_resort_bytes)
		return pick;

	offered = victim_try(search, RULE_FIRST, MIB);
	if (!offered.rule ||
	    (tree_process(&search->table->tree, offered.row.sums.lead)->preferred &&
	     offered.score_bytes + search->query->table.total_bytes / 10 * 3 <= pick.score_bytes))
		return pick;

	return offered;
}

/*
 * A part is enough if it has over half of the unit's score. An eighth will do if that spares large
 * idle processes, or if the part is significant and its neighbours are a session's other commands.
 */
static bool victim_is_enough(const struct search *search, const struct pick *unit,
			     const struct row *whole, const struct pick *part)
{
	uint64_t significant_bytes = search->query->table.significant_bytes;
	bool spares_others = whole->sums.idle_bytes >= significant_bytes ||
			     (search->table->tree.nodes[whole->node].is_session &&
			      part->score_bytes >= significant_bytes);
	/* A cgroup's history may show a leak before that of its process does. */
	uint64_t score_bytes = saturating_sub(
		unit->score_bytes, part->row.sums.ahead_bytes ? 0 : unit->row.sums.ahead_bytes);

	return part->score_bytes > score_bytes / (spares_others ? 8 : 2);
}

/* Losing a snapshot costs no data, so its fork goes first, whichever part has grown more. */
static bool victim_is_snapshot(const struct search *search, const struct pick *part)
{
	return part->row.extent == EXTENT_PROCESS &&
	       tree_process(&search->table->tree, part->row.node)->is_snapshot &&
	       part->row.sums.frees_bytes >= part->least_bytes;
}

/* Steps down to the part with the highest score, for as long as that is enough. */
static struct pick victim_take_least(const struct search *search, const struct pick *unit)
{
	for (struct pick pick = *unit;;) {
		struct pick best = { 0 }, next = pick;

		table_for_each_row(search->table, next.row) {
			next.score_bytes = victim_score(search, pick.rule, &next.row);
			if (victim_is_snapshot(search, &next) &&
			    table_is_part(search->table, &pick.row, &next.row))
				return next;
			if (next.score_bytes && next.score_bytes >= best.score_bytes &&
			    table_is_part(search->table, &pick.row, &next.row))
				best = next;
		}
		if (!best.rule || !victim_is_enough(search, unit, &pick.row, &best))
			return pick;

		pick = best;
	}
}

static struct candidate victim_describe(const struct search *search, const struct pick *pick)
{
	struct candidate candidate = candidate_describe(search->table, &pick->row);

	candidate.rule = pick->rule;
	candidate.score_bytes = pick->score_bytes;
	candidate.least_bytes = pick->least_bytes;
	return candidate;
}

/* Orders the runners-up. Size counts a little, so that a large idle process is listed too. */
static uint64_t victim_interest(const struct candidate *candidate)
{
	return candidate->score_bytes + candidate->growth_bytes + candidate->usage_bytes / 8;
}

/* The table's top units. The victim's own is among them if only a part of it goes. */
static void victim_list_runners_up(struct victim_choice *choice, const struct search *search,
				   const struct pick *victim)
{
	struct candidate *listed = choice->runners_up;
	struct pick next = *victim;

	table_for_each_row(search->table, next.row) {
		size_t place = choice->runner_up_count;
		struct candidate candidate;

		if (!next.row.is_unit || next.row.extent == EXTENT_SESSION ||
		    next.row.sums.frees_bytes + next.row.sums.growth_bytes < MIB ||
		    (choice->chosen[next.row.sums.lead] &&
		     next.row.sums.processes <= victim->row.sums.processes))
			continue;

		next.score_bytes = victim_score(search, victim->rule, &next.row);
		candidate = victim_describe(search, &next);
		for (; place && victim_interest(&listed[place - 1]) < victim_interest(&candidate);
		     place--) {
			if (place < RUNNERS_UP)
				listed[place] = listed[place - 1];
		}
		if (place < RUNNERS_UP)
			listed[place] = candidate;
		choice->runner_up_count = MIN(choice->runner_up_count + 1, RUNNERS_UP);
	}
}

static enum daemon_reason victim_explain_none(struct victim_choice *choice,
					      const struct search *search, struct row grower)
{
	const struct table *table = search->table;
	bool is_protected = victim_sees_protected_growth(search);

	/* The protected process with the latest growth is named only if it has much of it. */
	if (is_protected) {
		grower = table->protected.lead == NO_NODE ?
				 (struct row){ 0 } :
				 table_process_row(table, table->protected.lead);
		if (grower.sums.growth_bytes < table->protected.growth_bytes / PROTECTED_DIVISOR)
			return DAEMON_PROTECTED;
	}
	if (grower.sums.processes)
		choice->victim = candidate_describe(table, &grower);
	if (is_protected || grower.sums.processes)
		return is_protected ? DAEMON_PROTECTED : DAEMON_EXCUSED;

	return victim_sees_unaccounted_growth(search) ? DAEMON_UNACCOUNTED : DAEMON_NO_VICTIM;
}

void victim_choose(struct victim_choice *choice, const struct scan *scan,
		   const struct victim_query *query)
{
	const struct search search = { &choice->table, query };
	struct row grower;
	struct pick pick;

	choice->objection = DAEMON_NO_REASON;
	choice->victim = (struct candidate){ 0 };
	choice->runner_up_count = 0;
	table_build(&choice->table, scan, &query->table);
	grower = victim_find_grower(&search);
	pick = victim_prefer_offered(&search, victim_apply_rules(&search, &grower));
	if (!pick.rule) {
		choice->objection = victim_explain_none(choice, &search, grower);
		return;
	}

	pick = victim_take_least(&search, &pick);
	pick.row.sums.lead = candidate_find_typical(&choice->table, &pick.row);
	choice->victim = victim_describe(&search, &pick);
	candidate_collect(&choice->table, &pick.row, query->takes_process_group, choice->chosen,
			  &choice->victim);
	victim_list_runners_up(choice, &search, &pick);
}
