/* Estimates how long the batch would take with one setting changed, by simulating its runs. */
#include <inttypes.h>

#include "base/log.h"
#include "base/units.h"
#include "report/profiles.h"
#include "simulate/simulate.h"

/*
 * For a long run, the poll interval is stretched so that a simulation needs about this many polls.
 */
#define MAX_POLLS 20000

/* A larger budget counts as possible on this host if the host has this many times the budget. */
#define USEFUL_GROWTH 1.2

struct outcome {
	uint64_t wall_ns, unsuccessful;
};

/* Turns off --halt, --retries, --timeout and --grow: the profiles already include their effects. */
static struct policy_config whatif_config(const struct past_run *run, const struct whatif *whatif)
{
	struct policy_config config = run->info.config;

	config.halt_count = config.tries = config.timeout_ns = config.grow_percent = 0;
	config.chunk_items = 1;
	config.poll_ns = MAX(config.poll_ns, run->wall_ns / MAX_POLLS);
	if (whatif->change == CHANGE_JOBS)
		config.slots = whatif->value;
	if (whatif->change == CHANGE_BUDGET) {
		config.budget_bytes = whatif->value;
		config.budget_given = true;
		config.available_bytes = MAX(config.available_bytes,
					     config.budget_bytes + config.reserve_bytes + MIB);
	}
	return config;
}

static int whatif_simulate(struct profiles *profiles, const struct whatif *whatif,
			   struct outcome *outcome)
{
	const struct policy_config config = whatif_config(profiles->run, whatif);
	const struct simulation simulation = { .config = &config,
					       .next = profiles_next,
					       .context = profiles,
					       .cpus = profiles->run->info.cpus,
					       .history = whatif->change == CHANGE_LONGEST_FIRST };
	struct summary summary = { 0 };
	int err;

	profiles->next = 0;
	profiles->caveat = NULL;
	profiles->no_cap = whatif->change == CHANGE_NO_CAP;
	err = simulate_run(&simulation, &summary);
	*outcome = (struct outcome){ summary.totals.wall_ns,
				     summary.totals.jobs - summary.totals.done };
	return err;
}

/*
 * Corrects a simulated time, changed_ns, by comparing the real run with a simulation of the same
 * settings, same_ns. If the real run was slower, as with holds for pressure, the difference is
 * added. If it was faster, changed_ns is scaled down by the same factor.
 */
static uint64_t whatif_calibrate_ns(uint64_t real_ns, uint64_t same_ns, uint64_t changed_ns)
{
	return same_ns <= real_ns ? changed_ns + (real_ns - same_ns) :
				    (uint64_t)((double)changed_ns * report_ratio(real_ns, same_ns));
}

/* Adds this run's time to each what-if. A what-if in which more jobs fail is dropped. */
static int whatif_add_run(struct report *report, const struct past_run *run, uint64_t *shard_ns)
{
	struct profiles profiles = { .run = run, .budget_bytes = run->info.config.budget_bytes };
	struct outcome same, changed;
	int err;

	profiles_prepare(&profiles);
	err = whatif_simulate(&profiles, &(struct whatif){ .change = CHANGE_NOTHING }, &same);

	for (size_t i = 0; !err && i < report->whatif_count; i++) {
		struct whatif *whatif = &report->whatifs[i];

		if (whatif->change == CHANGE_NOTHING)
			continue;

		err = whatif_simulate(&profiles, whatif, &changed);
		shard_ns[i] += whatif_calibrate_ns(run->wall_ns, same.wall_ns, changed.wall_ns);
		whatif->wall_ns = MAX(whatif->wall_ns, shard_ns[i]);
		whatif->caveat = whatif->caveat ?: profiles.caveat;
		if (run->info.config.has_dependents && !whatif->caveat)
			whatif->caveat = "if no step waits for another";
		if (changed.unsuccessful > same.unsuccessful)
			whatif->change = CHANGE_NOTHING;
	}
	return err;
}

static struct whatif *whatif_add(struct report *report, enum change change, uint64_t value)
{
	struct whatif *whatif = &report->whatifs[report->whatif_count++];

	*whatif = (struct whatif){ .change = change, .value = value };
	return whatif;
}

static void whatif_choose_changes(struct report *report)
{
	const struct run_info *info = &report->longest_run->info;
	uint64_t room_bytes = policy_config_room_bytes(&info->config) / MIB * MIB;
	uint64_t budget_bytes = MIN(info->config.budget_bytes, room_bytes) / MIB * MIB;
	uint64_t slots = info->config.slots;

	whatif_add(report, CHANGE_JOBS,
		   MIN(slots < info->cpus ? info->cpus : slots * 2, POLICY_MAX_SLOTS));
	if (report_ratio(room_bytes, budget_bytes) >= USEFUL_GROWTH)
		whatif_add(report, CHANGE_BUDGET, MIN(budget_bytes * 2, room_bytes));
	else
		whatif_add(report, CHANGE_BUDGET, budget_bytes * 2)->caveat = "on a larger host";

	/* Skip half the budget if a job's reservation would not fit in it. */
	if (budget_bytes / 2 >= MAX(report->stats.reserved_bytes, MIB))
		whatif_add(report, CHANGE_BUDGET, budget_bytes / 2);
	if (report->stats.cap_bytes)
		whatif_add(report, CHANGE_NO_CAP, 0);
	if (!info->config.has_dependents)
		whatif_add(report, CHANGE_LONGEST_FIRST, 0);
}

static int whatif_compare(const void *a, const void *b)
{
	const struct whatif *first = a, *second = b;

	if (!first->change != !second->change)
		return first->change ? -1 : 1;

	return (first->wall_ns > second->wall_ns) - (first->wall_ns < second->wall_ns);
}

int report_simulate(struct report *report)
{
	uint64_t shard_ns[REPORT_MAX_WHATIFS] = { 0 };
	int err = 0;

	if (!report->stats.done.attempts)
		return 0;

	whatif_choose_changes(report);
	for_each_run(run, &report->runs) {
		err = err ?: whatif_add_run(report, run, shard_ns);
		if (report_ends_shard(report, run))
			memset(shard_ns, 0, sizeof(shard_ns));
	}

	qsort(report->whatifs, report->whatif_count, sizeof(*report->whatifs), whatif_compare);
	while (report->whatif_count && !report->whatifs[report->whatif_count - 1].change)
		report->whatif_count--;
	return err;
}
