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

/* A machine's kernel and services are taken to use this part of its memory. */
#define SYSTEM_DIVISOR 10
#define LEAST_MACHINE_BYTES (256 * MIB)

struct outcome {
	uint64_t wall_ns, cpu_ns, peak_bytes, unsuccessful;
};

/* Turns off --halt, --retries, --timeout and --grow: the profiles already include their effects. */
static struct policy_config whatif_config(const struct profiles *profiles,
					  const struct whatif *whatif)
{
	const struct past_run *run = profiles->run;
	struct policy_config config = run->info.config;

	config.halt_count = config.tries = config.timeout_ns = config.grow_percent = 0;
	config.chunk_items = 1;
	config.poll_ns = MAX(config.poll_ns, run->wall_ns / MAX_POLLS);
	if (whatif->change == CHANGE_JOBS)
		config.slots = whatif->value;
	if (whatif->change == CHANGE_MACHINE)
		config.slots = MIN(MAX(whatif->cpus, config.slots * whatif->cpus / run->info.cpus),
				   POLICY_MAX_SLOTS);
	if (whatif->change == CHANGE_BUDGET || whatif->change == CHANGE_MACHINE) {
		config.budget_part = 0;
		config.budget_bytes = whatif->value;
		config.budget_given = true;
		config.available_bytes = MAX(config.available_bytes,
					     config.budget_bytes + config.reserve_bytes + MIB);
	}
	config.budget_bytes -= MIN(profiles->readiness.held_bytes, config.budget_bytes / 2);
	return config;
}

static int whatif_simulate(struct profiles *profiles, const struct whatif *whatif,
			   struct outcome *outcome)
{
	const struct policy_config config = whatif_config(profiles, whatif);
	const struct simulation simulation = { .config = &config,
					       .next = profiles_next,
					       .ready_ns = profiles_ready_ns,
					       .note_end = profiles_note_end,
					       .context = profiles,
					       .cpus = whatif->cpus ?: profiles->run->info.cpus,
					       .history = whatif->change == CHANGE_LONGEST_FIRST };
	struct summary summary = { 0 };
	int err;

	profiles->next = 0;
	readiness_begin(&profiles->readiness, whatif->cpus ? config.slots : 0);
	profiles->caveat = profiles->readiness.lifts_tool_limit ?
				   "with the build tool's own -j raised to match the CPUs" :
				   NULL;
	profiles->no_cap = whatif->change == CHANGE_NO_CAP;
	err = simulate_run(&simulation, &summary);
	*outcome = (struct outcome){ summary.totals.wall_ns, summary.totals.cpu_ns,
				     summary.totals.peak_bytes,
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

/* A build tool's own work is not simulated, but it needs the CPUs too. */
static uint64_t whatif_least_ns(const struct past_run *run, const struct whatif *whatif,
				const struct outcome *outcome)
{
	return whatif->cpus ? (outcome->cpu_ns + run->outcome.root_cpu_ns) / whatif->cpus : 0;
}

/* More memory changes nothing for a machine that has used little of its own. */
static bool whatif_has_idle_memory(const struct whatif *simulated, const struct outcome *outcome,
				   const struct whatif *next)
{
	return simulated->change == CHANGE_MACHINE && simulated->cpus == next->cpus &&
	       outcome->peak_bytes < simulated->value / 4;
}

/* Adds this run's time to each what-if. A what-if in which more jobs fail is dropped. */
static int whatif_add_run(const struct past_run *run, struct whatif *whatifs, size_t count,
			  uint64_t *shard_ns)
{
	CLEANUP(profiles_free)
	struct profiles profiles = { .run = run, .budget_bytes = run->info.config.budget_bytes };
	struct outcome same, changed = { 0 };
	int err = profiles_prepare(&profiles) ?:
			  whatif_simulate(&profiles, &(struct whatif){ .change = CHANGE_NOTHING },
					  &same);

	for (size_t i = 0; !err && i < count; i++) {
		struct whatif *whatif = &whatifs[i];

		if (whatif->change == CHANGE_NOTHING)
			continue;

		if (!i || !whatif_has_idle_memory(whatif - 1, &changed, whatif))
			err = whatif_simulate(&profiles, whatif, &changed);
		shard_ns[i] += MAX(whatif_calibrate_ns(run->wall_ns, same.wall_ns, changed.wall_ns),
				   whatif_least_ns(run, whatif, &changed));
		whatif->wall_ns = MAX(whatif->wall_ns, shard_ns[i]);
		whatif->caveat = whatif->caveat ?: profiles.caveat;
		if (whatif->cpus && run->outcome.root_cpu_ns > same.cpu_ns / 3)
			whatif->caveat =
				"more CPUs may gain more: much of the work was in small processes, which are not simulated";
		if (changed.unsuccessful > same.unsuccessful)
			whatif->change = CHANGE_NOTHING;
	}
	return err;
}

static int whatif_add_runs(const struct report *report, struct whatif *whatifs, size_t count)
{
	uint64_t shard_ns[MAX(REPORT_MAX_WHATIFS, REPORT_MAX_MACHINES)] = { 0 };
	int err = 0;

	for_each_run(run, &report->runs) {
		err = err ?: whatif_add_run(run, whatifs, count, shard_ns);
		if (report_ends_shard(report, run))
			memset(shard_ns, 0, sizeof(shard_ns));
	}
	return err;
}

static struct whatif *whatif_add(struct report *report, enum change change, uint64_t value)
{
	struct whatif *whatif = &report->whatifs[report->whatif_count++];

	*whatif = (struct whatif){ .change = change, .value = value };
	if (report->stats.summary.needs.is_lower_bound)
		whatif->caveat = "a job that did not fit counts only as far as it got";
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

	if (budget_bytes / 2 >= MAX(report->stats.summary.needs.min_budget_bytes, MIB))
		whatif_add(report, CHANGE_BUDGET, budget_bytes / 2);
	if (report->stats.cap_bytes)
		whatif_add(report, CHANGE_NO_CAP, 0);
	if (!info->config.has_dependents)
		whatif_add(report, CHANGE_LONGEST_FIRST, 0);
}

static uint64_t whatif_default_budget_bytes(uint64_t memory_bytes)
{
	const struct memory_reading host = { .total_bytes = memory_bytes,
					     .available_bytes =
						     memory_bytes - memory_bytes / SYSTEM_DIVISOR };

	return policy_config_compute(
		       &(struct policy_options){ .budget_percent = POLICY_DEFAULT_BUDGET_PERCENT },
		       &host)
		       .budget_bytes /
	       MIB * MIB;
}

/* From half the CPUs that the run had, and from the least memory in which it finishes. */
static void whatif_choose_machines(struct report *report)
{
	uint64_t min_budget_bytes = report->stats.summary.needs.min_budget_bytes;
	uint64_t cpus = report->longest_run->info.cpus, least_bytes = LEAST_MACHINE_BYTES;

	while (least_bytes < UNITS_MAX_BYTES &&
	       whatif_default_budget_bytes(least_bytes) < min_budget_bytes)
		least_bytes *= 2;

	for (size_t i = 0; i < REPORT_MAX_MACHINES; i++) {
		uint64_t memory_bytes = least_bytes << i % REPORT_MACHINE_SIZES;

		report->machines[report->machine_count++] = (struct whatif){
			.change = CHANGE_MACHINE,
			.value = whatif_default_budget_bytes(memory_bytes),
			.cpus = (MAX(cpus, 2) << i / REPORT_MACHINE_SIZES) / 2,
			.memory_bytes = memory_bytes,
		};
	}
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
	int err;

	if (!report->stats.done.attempts)
		return 0;

	whatif_choose_changes(report);
	/* Nobody knows what a job needs that has not fitted. */
	if (!report->stats.summary.needs.is_lower_bound)
		whatif_choose_machines(report);
	err = whatif_add_runs(report, report->whatifs, report->whatif_count) ?:
		      whatif_add_runs(report, report->machines, report->machine_count);

	qsort(report->whatifs, report->whatif_count, sizeof(*report->whatifs), whatif_compare);
	while (report->whatif_count && !report->whatifs[report->whatif_count - 1].change)
		report->whatif_count--;
	return err;
}
