/* Invariants of the policy under random events. SEED=N in the environment runs only that seed. */
#include <inttypes.h>

#include "base/text.h"
#include "engine/replay.h"
#include "fixture.h"
#include "world.h"

static uint64_t current_seed;

static void for_seeds(uint64_t count, void (*check)(uint64_t seed))
{
	const char *only = getenv("SEED");
	uint64_t first = only ? strtoull(only, NULL, 10) : 1;

	for (current_seed = first; current_seed < first + (only ? 1 : count); current_seed++)
		check(current_seed);
	current_seed = 0;
}

static int name_failed_seed(UNUSED void **state)
{
	if (current_seed)
		printf("# failed with SEED=%" PRIu64 "\n", current_seed);
	return 0;
}

/* world.c asserts the rest: no job ends twice, and the oldest is never stopped for another. */
static void check_outcomes(uint64_t seed)
{
	const struct policy_totals *totals;
	struct world world;

	world_init(&world, seed);
	world_run(&world);

	for (uint64_t id = 1; id <= world.job_count; id++) {
		const struct world_job *job = &world.jobs[id];
		uint64_t alone_bytes = world.config.budget_given ? 1000 * MIB : 1400 * MIB;

		assert_int_equal(job->state, WORLD_FINISHED);
		/* Other programs are blamed only for taking more than a tenth of the room. */
		if (world.has_others && job->outcome == REASON_TOO_BIG &&
		    job->need_bytes > 1260 * MIB)
			continue;
		if (job->need_bytes <= MIN(alone_bytes, job->cap_bytes ?: UINT64_MAX))
			assert_int_equal(job->outcome, REASON_DONE);
		else
			assert_int_not_equal(job->outcome, REASON_DONE);
		if (!world.has_others)
			assert_true(job->attempts <= world.config.max_stops + 1);
	}

	totals = policy_totals(world.policy);
	assert_int_equal(totals->done + totals->failed + totals->too_big, world.job_count);
	policy_free(world.policy);
}

static uint64_t page_outs;

/* Every other world has pinned jobs, and swap that takes them whole. */
static void check_paging(uint64_t seed)
{
	struct world world;

	world_init(&world, seed);
	world_add_swap(&world);
	world.has_others = false;
	world.has_effects = seed % 2;
	world.swap_may_fail = !world.has_effects;
	for (struct world_job *job = world.jobs + 1; job <= world.jobs + world.job_count; job++) {
		job->irreversible_bytes = world.has_effects;
		job->need_bytes += world_roll(&world, 500) * MIB;
		job->step_bytes = MIB + job->step_bytes / 4;
		job->populates = false;
		job->cap_bytes = 0;
	}
	world_run(&world);

	for (uint64_t id = 1; id <= world.job_count; id++) {
		if (world.jobs[id].need_bytes <= 900 * MIB)
			assert_int_equal(world.jobs[id].outcome, REASON_DONE);
	}
	page_outs += policy_totals(world.policy)->page_outs;
	policy_free(world.policy);
}

TEST(with_swap_every_job_that_fits_is_done_even_if_none_can_be_repeated)
{
	for_seeds(600, check_paging);
	if (!getenv("SEED"))
		assert_in_range(page_outs, 300, UINT64_MAX);
}

TEST(every_job_ends_once_and_is_done_if_it_fits)
{
	for_seeds(3000, check_outcomes);
}

/* world.c asserts that no irreversible job starts again, and that the run ends. */
static void check_effects(uint64_t seed)
{
	struct world world;

	world_init(&world, seed);
	world.has_effects = true;
	for (struct world_job *job = world.jobs + 1; job <= world.jobs + world.job_count; job++)
		job->irreversible_bytes = world_roll(&world, 1 + seed % 3) ?
						  0 :
						  1 + world_roll(&world, job->need_bytes);
	world_run(&world);

	for (const struct world_job *job = world.jobs + 1; job <= world.jobs + world.job_count;
	     job++) {
		if (!job->is_irreversible &&
		    job->need_bytes <= MIN(1000 * MIB, job->cap_bytes ?: UINT64_MAX))
			assert_int_equal(job->outcome, REASON_DONE);
	}
	policy_free(world.policy);
}

TEST(an_irreversible_job_runs_once_and_costs_no_other_its_result)
{
	for_seeds(1000, check_effects);
}

static void check_replay(uint64_t seed)
{
	struct trace_reader *reader;
	struct record header;
	struct world world;
	FIXTURE(folder);
	AUTO_FREE char *path = text_format("%s/trace", folder.root);

	world_init(&world, seed);
	assert_int_equal(trace_writer_open(&runner_trace_format, path, 0, &world.trace), 0);
	record_write(world.trace,
		     &(struct record){ .type = RECORD_HEADER, .config = world.config });
	world_run(&world);
	assert_int_equal(trace_writer_close(world.trace), 0);
	policy_free(world.policy);

	assert_int_equal(
		trace_reader_open(path,
				  (const struct trace_format *[]){ &runner_trace_format, NULL },
				  &reader),
		0);
	assert_int_equal(record_read(reader, &header), 0);
	assert_int_equal(replay_run(reader, &header.config, true), 0);
	trace_reader_close(reader);
}

TEST(a_replay_decides_the_same)
{
	for_seeds(30, check_replay);
}

static struct observation nonsense(struct world *world)
{
	struct observation seen = { .kind = world_roll(world, OBSERVED_KINDS) };

	if ((seen.kind == OBSERVED_INTERRUPT || seen.kind == OBSERVED_DRAIN) &&
	    world_roll(world, 50))
		seen.kind = OBSERVED_SUBMIT;
	world->now_ns += world_roll(world, 300) * MS_NS;
	seen.time_ns = saturating_sub(world->now_ns, world_roll(world, 50) * MS_NS);
	seen.job = seen.kind == OBSERVED_SUBMIT && world->submitted < WORLD_MAX_JOBS ?
			   ++world->submitted :
			   world_roll(world, world->submitted + 1);
	seen.usage_bytes = world_roll(world, 1200) * MIB;
	seen.available_bytes = world_roll(world, 1500) * MIB;
	seen.cap_bytes = world_roll(world, 2) * seen.usage_bytes;
	seen.budget_bytes = world_roll(world, 1500) * MIB;
	seen.reaper_died = !world_roll(world, 10);
	seen.pressure = world_roll(world, 1100);
	seen.status = world_roll(world, 2);
	seen.exact = world_roll(world, 2);
	seen.braked = world_roll(world, 2);
	seen.unrepeatable = world->config.has_dependents && !world_roll(world, 4);
	seen.parent_job = world->config.has_dependents && !world_roll(world, 4) ?
				  world_roll(world, world->submitted + 1) :
				  0;
	return seen;
}

#define MAX_ITEMS 8

struct tally {
	uint64_t id, items;
	bool active, finished;
};

/* Jobs that were created by a split are stored after the submitted jobs. */
static struct tally *tally_of(struct tally *tallies, uint64_t id)
{
	struct tally *tally = &tallies[id < POLICY_FIRST_SPLIT_JOB ?
					       id :
					       WORLD_MAX_JOBS + 1 + id - POLICY_FIRST_SPLIT_JOB];

	tally->id = id;
	return tally;
}

/* No item is lost or doubled by a split, and nothing happens to a job that is not running. */
static void tally_action(struct tally *tallies, const struct action *action)
{
	struct tally *job = tally_of(tallies, action->job);

	assert_false(job->finished);
	if (action->kind != ACTION_FINISH ||
	    (action->reason != REASON_CANCELLED && action->reason != REASON_INTERRUPT))
		assert_int_equal(job->active,
				 action->kind != ACTION_START && action->kind != ACTION_SPLIT);
	if (action->kind == ACTION_SPLIT) {
		assert_in_range(action->items, 1, job->items - 1);
		tally_of(tallies, action->new_job)->items = job->items - action->items;
		job->items = action->items;
		return;
	}

	if (action->kind == ACTION_START || action->kind == ACTION_FINISH)
		assert_int_equal(action->items, job->items);
	job->finished = action->kind == ACTION_FINISH;
	job->active = !job->finished && action->kind != ACTION_REQUEUE;
}

static void check_nonsense(uint64_t seed)
{
	struct tally tallies[1 + WORLD_MAX_JOBS * MAX_ITEMS] = { 0 };
	struct world world;

	world_init(&world, seed);
	policy_free(world.policy);
	world.config.has_dependents = !world_roll(&world, 3);
	world.config.max_slots = world.config.slots + (world.config.has_dependents ? 4 : 0);
	world.config.chunk_items = world.config.has_dependents ? 1 : MAX_ITEMS;
	world.config.pressure = 1000;
	world.config.tries = world.config.has_dependents ? 0 : 2;
	world.config.grow_percent = 150 * world_roll(&world, 2);
	assert_int_equal(policy_new(&world.config, &world.policy), 0);

	for (int step = 0; step < 1000; step++) {
		uint64_t submitted = world.submitted;
		struct observation seen = nonsense(&world);
		const struct action *actions;
		int count;

		if (world.submitted > submitted)
			seen.items = tally_of(tallies, seen.job)->items =
				1 + world_roll(&world, world.config.chunk_items);
		else if (seen.kind != OBSERVED_SUBMIT && world_roll(&world, 2))
			seen.job = tallies[WORLD_MAX_JOBS + 1 + world_roll(&world, 8)].id;

		count = policy_step(world.policy, &seen, &actions);
		for (int i = 0; i < count; i++) {
			if (actions[i].job && actions[i].kind != ACTION_HOLD)
				tally_action(tallies, &actions[i]);
		}
		assert_true(policy_totals(world.policy)->active <= world.config.max_slots);
	}
	policy_free(world.policy);
}

TEST(invalid_observations_do_no_harm)
{
	for_seeds(1000, check_nonsense);
}

RUN_TESTS(cmocka_unit_test_teardown(
		  with_swap_every_job_that_fits_is_done_even_if_none_can_be_repeated,
		  name_failed_seed),
	  cmocka_unit_test_teardown(every_job_ends_once_and_is_done_if_it_fits, name_failed_seed),
	  cmocka_unit_test_teardown(an_irreversible_job_runs_once_and_costs_no_other_its_result,
				    name_failed_seed),
	  cmocka_unit_test_teardown(a_replay_decides_the_same, name_failed_seed),
	  cmocka_unit_test_teardown(invalid_observations_do_no_harm, name_failed_seed))
