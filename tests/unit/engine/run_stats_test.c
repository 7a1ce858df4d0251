/* Tests that the statistics kept for a report are correct, and stay small. */
#include "engine/run_stats.h"

#include "test.h"

struct feed {
	struct run_stats run_stats;
	struct policy_totals totals;
	struct policy_config settings;
	bool more_input;
};

static void note(struct feed *feed, struct record record)
{
	run_stats_note(
		&feed->run_stats, &record,
		&(struct run_status){ &feed->totals, &feed->settings, GIB, feed->more_input });
}

static void begin(struct feed *feed)
{
	feed->run_stats.cpus = 4;
	feed->settings = (struct policy_config){ .slots = 4, .budget_bytes = GIB };
}

static void see(struct feed *feed, enum observation_kind kind, uint64_t time_ns, uint64_t bytes)
{
	note(feed, (struct record){ .type = RECORD_OBSERVATION,
				    .observation = { .kind = kind,
						     .time_ns = time_ns,
						     .job = 1,
						     .usage_bytes = bytes } });
}

static void act(struct feed *feed, enum action_kind kind, enum reason reason)
{
	note(feed, (struct record){ .type = RECORD_ACTION,
				    .action = { .kind = kind, .reason = reason, .job = 1 } });
}

TEST(idle_slots_are_booked_to_what_held_them)
{
	struct feed feed = { .totals = { .active = 1, .queued = 2 }, .more_input = true };
	const struct bottleneck_time *times = feed.run_stats.flush.bottleneck_times;

	begin(&feed);
	act(&feed, ACTION_HOLD, REASON_PRESSURE);
	feed.totals.active = 3;
	see(&feed, OBSERVED_POLL, 10, 0);
	act(&feed, ACTION_HOLD, REASON_RESERVATION);
	feed.totals.active = 4;
	see(&feed, OBSERVED_POLL, 30, 0);
	feed.totals = (struct policy_totals){ .active = 2 };
	feed.more_input = false;
	see(&feed, OBSERVED_POLL, 60, 0);
	see(&feed, OBSERVED_POLL, 100, 0);

	assert_memory_equal(&times[BOTTLENECK_PRESSURE], (&(struct bottleneck_time){ 10, 10, 30 }),
			    sizeof(*times));
	assert_memory_equal(&times[BOTTLENECK_BUDGET], (&(struct bottleneck_time){ 20, 0, 20 }),
			    sizeof(*times));
	assert_memory_equal(&times[BOTTLENECK_SLOTS], (&(struct bottleneck_time){ 30, 0, 0 }),
			    sizeof(*times));
	assert_memory_equal(&times[BOTTLENECK_TAIL], (&(struct bottleneck_time){ 40, 40, 80 }),
			    sizeof(*times));
}

TEST(a_day_of_polls_makes_few_spans_and_loses_no_time)
{
	const uint64_t day_ns = 86400 * SECOND_NS;
	struct feed feed = { .totals.active = 1 };
	uint64_t spans = 0, running_ns = 0;
	struct stats_flush flush;

	begin(&feed);
	for (uint64_t now_ns = 0; now_ns <= day_ns; now_ns += 100 * MS_NS) {
		see(&feed, OBSERVED_POLL, now_ns, 0);
		if (!run_stats_take_flush(&feed.run_stats, now_ns == day_ns, &flush))
			continue;

		spans += flush.span_count;
		for (size_t i = 0; i < flush.span_count; i++)
			running_ns += flush.spans[i].running_ns;
	}
	assert_in_range(spans, 1000, 5000);
	assert_int_equal(running_ns, day_ns);
}

TEST(an_attempt_keeps_its_spike_and_its_longest_pause)
{
	struct feed feed = { 0 };
	uint64_t now_ns = 0, spike_ns = 0, pause_ns = 0;
	struct attempt_stats *attempt_stats;

	begin(&feed);
	act(&feed, ACTION_START, REASON_NONE);
	for (uint64_t i = 0; i < 1000; i++) {
		see(&feed, OBSERVED_USAGE, now_ns += 10, i == 300 ? 100000 : 100 + i % 7);
		act(&feed, ACTION_PAUSE, REASON_BUDGET);
		see(&feed, OBSERVED_POLL, now_ns += i == 500 ? 99 : 1, 0);
		act(&feed, ACTION_RESUME, REASON_BUDGET);
	}
	attempt_stats = run_stats_end_attempt(
		&feed.run_stats, &(struct action){ .kind = ACTION_REQUEUE, .job = 1 }, now_ns);

	assert_int_equal(attempt_stats->profile.count, RUN_STATS_STEPS);
	assert_int_equal(profile_duration_ns(&attempt_stats->profile), 10000);
	for (const struct profile_step *step = attempt_stats->profile.steps + 1;
	     step < attempt_stats->profile.steps + RUN_STATS_STEPS; step++)
		spike_ns += step->bytes == 100000 ? step->until_ns - step[-1].until_ns : 0;
	for (size_t i = 0; i < attempt_stats->pause_count; i++)
		pause_ns += attempt_stats->pauses[i].until_ns - attempt_stats->pauses[i].from_ns;

	assert_int_equal(spike_ns, 10);
	assert_int_equal(pause_ns, 99 + RUN_STATS_PAUSES - 1);
	attempt_stats_free(attempt_stats);
}

RUN_TESTS(T(idle_slots_are_booked_to_what_held_them),
	  T(a_day_of_polls_makes_few_spans_and_loses_no_time),
	  T(an_attempt_keeps_its_spike_and_its_longest_pause))
