/* Tests the what-ifs and findings on made-up runs, whose results can be worked out by hand. */
#include "report/report.h"

#include "test.h"

#define MAX_ATTEMPTS 32

struct story {
	struct past_attempt attempts[MAX_ATTEMPTS];
	struct past_run run;
	struct report report;
};

static void begin(struct story *story, uint64_t slots, uint64_t cpus)
{
	*story = (struct story){ .run = { .attempts = story->attempts,
					  .info = { .cpus = cpus,
						    .config = { .slots = slots,
								.budget_bytes = GIB,
								.available_bytes = 8 * GIB,
								.poll_ns = 100 * MS_NS,
								.max_wait_ns = 300 * SECOND_NS,
								.max_stops = 3,
								.has_brake = true } } },
				 .report.runs = { &story->run, 1 } };
}

static struct past_attempt *add(struct story *story, uint64_t from_s, uint64_t until_s,
				uint64_t cpu_s)
{
	struct past_attempt *attempt = &story->attempts[story->run.attempt_count];

	*attempt = (struct past_attempt){ .position = story->run.attempt_count++,
					  .items = 1,
					  .time = { from_s * SECOND_NS, until_s * SECOND_NS },
					  .duration_ns = (until_s - from_s) * SECOND_NS,
					  .cpu_ns = cpu_s * SECOND_NS,
					  .peak_bytes = 200 * MIB,
					  .input_bytes = UINT64_MAX,
					  .reason = REASON_DONE,
					  .last = true };
	story->run.wall_ns = MAX(story->run.wall_ns, attempt->time.until_ns);
	return attempt;
}

static void tell(struct story *story)
{
	assert_int_equal(report_compute_stats(&story->report), 0);
	assert_int_equal(report_simulate(&story->report), 0);
	report_diagnose(&story->report);
	free(TAKE(story->report.stats.hungriest));
}

/* Allows an error of 2%, because the first jobs start one poll apart. */
static void assert_whatif(const struct story *story, enum change change, uint64_t value,
			  uint64_t wall_s)
{
	for (size_t i = 0; i < story->report.whatif_count; i++) {
		const struct whatif *whatif = &story->report.whatifs[i];

		if (whatif->change == change && whatif->value == value) {
			assert_in_range(whatif->wall_ns / MS_NS, wall_s * 980, wall_s * 1020);
			return;
		}
	}
	fail_msg("there is no such what-if");
}

TEST(more_slots_gain_only_what_the_cpus_have_to_spare)
{
	struct story story;

	for (uint64_t threads = 1; threads <= 4; threads *= 2) {
		begin(&story, 1, 4);
		for (uint64_t i = 0; i < 8; i++)
			add(&story, i * 100, i * 100 + 100, 100 * threads);
		tell(&story);
		assert_whatif(&story, CHANGE_JOBS, 4, 200 * threads);
		assert_int_equal(story.report.finding_count, threads < 4);
	}
}

TEST(jobs_that_waited_for_a_cpu_are_faster_when_fewer_run)
{
	struct story story;

	begin(&story, 4, 2);
	for (uint64_t i = 0; i < 8; i++)
		add(&story, i / 4 * 200, i / 4 * 200 + 200, 100)->request.reserved_bytes =
			256 * MIB;
	for (size_t i = 0; i < 8; i++)
		story.attempts[i].cap_bytes = 256 * MIB;
	tell(&story);
	assert_whatif(&story, CHANGE_BUDGET, GIB / 2, 400);
}

TEST(a_long_job_at_the_end_is_a_tail_that_longest_first_mends)
{
	struct story story;

	begin(&story, 2, 2);
	for (uint64_t i = 0; i < 4; i++)
		add(&story, i / 2 * 100, i / 2 * 100 + 100, 0);
	add(&story, 200, 600, 0);
	story.run.bottleneck_times[BOTTLENECK_TAIL] =
		(struct bottleneck_time){ 400 * SECOND_NS, 400 * SECOND_NS, 400 * SECOND_NS };
	tell(&story);
	assert_whatif(&story, CHANGE_LONGEST_FIRST, 0, 400);
	assert_string_equal(story.report.findings[0].cause, "tail");
	assert_int_equal(story.report.findings[0].cost_ns, 200 * SECOND_NS);
}

TEST(time_that_no_simulation_has_stays_in_a_what_if)
{
	struct story story;

	begin(&story, 1, 2);
	add(&story, 1000, 1100, 0);
	add(&story, 1100, 1200, 0);
	tell(&story);
	assert_whatif(&story, CHANGE_JOBS, 2, 1100);
}

/* A job takes 50 s to start and 10 s for each item. The cap has split the chunks. */
TEST(without_the_cap_the_halves_of_a_chunk_share_one_start)
{
	static const struct {
		uint64_t position, items, from_s, until_s;
	} batches[] = {
		{ 0, 4, 0, 90 }, { 4, 4, 90, 150 }, { 4, 2, 150, 220 }, { 6, 2, 220, 290 }
	};
	struct story story;

	begin(&story, 1, 1);
	story.run.info.config.chunk_items = 4;
	for (size_t i = 0; i < ARRAY_SIZE(batches); i++) {
		struct past_attempt *attempt =
			add(&story, batches[i].from_s, batches[i].until_s, 0);

		attempt->position = batches[i].position;
		attempt->items = batches[i].items;
		attempt->cap_bytes = 256 * MIB;
		attempt->after_split = i > 1;
	}
	story.attempts[1].reason = REASON_CAP;
	story.attempts[1].last = false;
	tell(&story);

	assert_whatif(&story, CHANGE_NO_CAP, 0, 180);
	assert_string_equal(story.report.findings[0].cause, "cap");
	assert_string_equal(story.report.findings[1].cause, "splits");
	assert_int_equal(report_item_ns(&story.report.stats, true), 35 * SECOND_NS);
	assert_true(fit_correlation(&story.report.stats.fits[PREDICTOR_ITEMS]) > 0.999);
}

RUN_TESTS(T(more_slots_gain_only_what_the_cpus_have_to_spare),
	  T(jobs_that_waited_for_a_cpu_are_faster_when_fewer_run),
	  T(a_long_job_at_the_end_is_a_tail_that_longest_first_mends),
	  T(time_that_no_simulation_has_stays_in_a_what_if),
	  T(without_the_cap_the_halves_of_a_chunk_share_one_start))
