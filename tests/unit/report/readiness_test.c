/* The time of made-up builds on other machines, which can be worked out by hand. */
#include "report/report.h"

#include "test.h"

static struct past_attempt attempts[32];
static struct past_run run;
static struct report report;

static void begin(void)
{
	run = (struct past_run){ .attempts = attempts,
				 .info = { .cpus = 2,
					   .config = { .slots = 2,
						       .budget_bytes = GIB,
						       .available_bytes = 8 * GIB,
						       .poll_ns = 10 * MS_NS,
						       .max_wait_ns = 300 * SECOND_NS,
						       .max_stops = 3,
						       .has_brake = true,
						       .has_dependents = true } } };
	report = (struct report){ .runs = { &run, 1 } };
}

/* A step of 10 s and 100 MiB. */
static void add(uint64_t ready_s, uint64_t from_s)
{
	attempts[run.attempt_count] = (struct past_attempt){
		.position = run.attempt_count,
		.items = 1,
		.time = { from_s * SECOND_NS + 1, (from_s + 10) * SECOND_NS },
		.duration_ns = 10 * SECOND_NS,
		.cpu_ns = 10 * SECOND_NS,
		.peak_bytes = 100 * MIB,
		.input_bytes = UINT64_MAX,
		.reason = REASON_DONE,
		.last = true,
		.request.time_ns = ready_s * SECOND_NS + 1,
	};
	run.wall_ns = attempts[run.attempt_count++].time.until_ns;
}

static const struct whatif *assert_takes(uint64_t cpus, uint64_t mib, uint64_t wall_s)
{
	if (!report.machine_count) {
		assert_int_equal(report_compute_stats(&report) ?: report_simulate(&report), 0);
		free(report.stats.hungriest);
	}
	for (const struct whatif *it = report.machines; it < report.machines + report.machine_count;
	     it++) {
		if (it->cpus == cpus && it->memory_bytes == mib * MIB) {
			assert_in_range(it->wall_ns / MS_NS, wall_s * 980, wall_s * 1020);
			return it;
		}
	}
	fail_msg("there is no such machine");
	return NULL;
}

TEST(a_link_waits_for_all_its_objects_and_for_the_tool)
{
	begin();
	for (uint64_t i = 0; i < 8; i++)
		add(0, i / 2 * 10);
	add(45, 45);
	assert_takes(1, 2048, 95);
	assert_takes(4, 2048, 35);
	assert_null(assert_takes(8, 2048, 25)->caveat);
	assert_takes(8, 256, 95);
}

TEST(steps_that_only_waited_for_the_tools_own_limit_may_start_together)
{
	begin();
	for (uint64_t i = 0; i < 8; i++)
		add(i / 2 * 10 + i % 2, i / 2 * 10 + i % 2);
	add(41, 41);
	assert_takes(2, 2048, 51);
	assert_non_null(assert_takes(8, 2048, 21)->caveat);
}

TEST(a_chain_gains_nothing)
{
	begin();
	for (uint64_t i = 0; i < 4; i++)
		add(i * 10, i * 10);
	assert_takes(8, 2048, 40);
}

RUN_TESTS(T(a_link_waits_for_all_its_objects_and_for_the_tool),
	  T(steps_that_only_waited_for_the_tools_own_limit_may_start_together),
	  T(a_chain_gains_nothing))
