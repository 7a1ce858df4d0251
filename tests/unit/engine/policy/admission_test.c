/* Tests of admission: pacing, learned reservations, pressure and chunks. */
#include "engine/policy/order.h"
#include "script.h"

static struct policy_config with_pressure(void)
{
	struct policy_config config = script_config(4);

	config.pressure = 1000;
	return config;
}

static void press(struct script *s, uint64_t percent, uint64_t ms)
{
	s->pressure = percent * 100;
	script_wait(s, ms);
}

TEST(one_job_starts_per_poll_until_a_job_size_is_known)
{
	SCRIPT(script_config(8), 0);

	for (int i = 0; i < 8; i++)
		script_submit(s, 0);
	assert_int_equal(script_count(s, ACTION_START), 1);
	script_wait(s, 100);
	assert_int_equal(script_count(s, ACTION_START), 2);
	script_end(s, 1, 0);
	assert_int_equal(script_count(s, ACTION_START), 8);
}

TEST(a_new_jobs_need_is_estimated_from_the_other_jobs)
{
	SCRIPT(script_config(8), 1);

	s->usage_mib[1] = 400;
	script_wait(s, 20000);
	script_end(s, 1, 0);
	for (int i = 0; i < 8; i++)
		script_submit(s, 0);
	assert_int_equal(script_count(s, ACTION_START), 4);
}

/* The job takes 600 MiB for a second, and then that much for a while. */
static void run_spike(struct script *s, uint64_t job, uint64_t later_mib, uint64_t ms)
{
	s->usage_mib[job] = 600;
	script_wait(s, 1000);
	s->usage_mib[job] = later_mib;
	script_wait(s, ms);
}

TEST(a_job_past_its_peak_keeps_that_room_only_if_earlier_ones_went_back_to_theirs)
{
	for (int goes_back = false; goes_back <= true; goes_back++) {
		SCRIPT(script_config(8), 1);

		run_spike(s, 1, 100, 3000);
		s->usage_mib[1] = goes_back ? 600 : 100;
		script_wait(s, 20000);
		script_end(s, 1, 0);
		script_submit(s, 0);
		run_spike(s, 2, 100, 2500);

		script_forget(s);
		script_submit(s, 800);
		assert_int_equal(script_count(s, ACTION_START), !goes_back);
	}
}

TEST(pressure_holds_until_it_has_halved_and_stops_nothing)
{
	SCRIPT(with_pressure(), 1);

	press(s, 83, 100);
	script_submit(s, 0);
	assert_why(ACTION_HOLD, 0, REASON_PRESSURE);
	press(s, 5, 20000);
	assert_did_not(ACTION_START, 2);
	press(s, 4, 100);
	assert_did(ACTION_START, 2);
	assert_did_not(ACTION_STOP, 0);
	assert_did_not(ACTION_PAUSE, 0);
}

TEST(thirty_seconds_not_above_the_threshold_end_a_hold)
{
	SCRIPT(with_pressure(), 1);

	press(s, 11, 100);
	script_submit(s, 0);
	press(s, 10, 29900);
	assert_did_not(ACTION_START, 2);
	press(s, 10, 100);
	assert_did(ACTION_START, 2);
}

TEST(stalls_against_a_jobs_own_cap_are_discounted)
{
	SCRIPT(with_pressure(), 1);

	s->own_pressure = 4500;
	press(s, 50, 100);
	script_submit(s, 0);
	assert_did(ACTION_START, 2);
}

TEST(after_the_grace_jobs_start_one_at_a_time_with_one_warning)
{
	SCRIPT(with_pressure(), 0);

	press(s, 50, 100);
	script_submit(s, 0);
	script_submit(s, 0);
	press(s, 50, 599000);
	assert_did_not(ACTION_START, 0);
	press(s, 50, 5000);
	assert_int_equal(script_count(s, ACTION_START), 1);
	script_end(s, 1, 0);
	assert_did(ACTION_START, 2);
	assert_int_equal(script_count(s, ACTION_ESCAPE), 1);
}

static void submit_chunk(struct script *s, uint64_t items)
{
	script_see(s, (struct observation){ .kind = OBSERVED_SUBMIT,
					    .job = ++s->jobs,
					    .items = items,
					    .cap_bytes = 100 * MIB });
}

TEST(a_split_halves_later_chunks_once_and_their_size_recovers)
{
	struct policy_config config = script_config(1);

	config.chunk_items = 32;
	SCRIPT(config, 0);
	submit_chunk(s, 32);
	for (uint64_t kept = 16; kept; kept /= 2) {
		script_forget(s);
		script_brake(s, 1, 101);
		script_end(s, 1, 15);
		assert_int_equal(script_did(s, ACTION_SPLIT, 1)->items, kept);
		assert_int_equal(script_did(s, ACTION_START, 1)->attempt, 1);
	}
	assert_int_equal(policy_chunk_items(s->policy), 16);

	/* The halves keep the job's place in the queue, smallest first. */
	submit_chunk(s, 16);
	script_end(s, 1, 0);
	for (uint64_t half = 5; half--;) {
		assert_did_not(ACTION_START, 2);
		script_see(s, (struct observation){ .kind = OBSERVED_ENDED,
						    .job = POLICY_FIRST_SPLIT_JOB + half });
	}
	for (uint64_t job = 2; job < 9; job++) {
		assert_int_equal(policy_chunk_items(s->policy), 16);
		script_end(s, job, 0);
		submit_chunk(s, 16);
	}
	assert_int_equal(policy_chunk_items(s->policy), 32);
}

TEST(the_timeout_does_not_count_pauses)
{
	struct policy_config config = script_config(2);

	config.timeout_ns = 60 * SECOND_NS;
	SCRIPT(config, 2);
	SETTLE(600, 300);
	script_brake(s, 2, 401);
	script_wait(s, 55000);
	assert_why(ACTION_STOP, 1, REASON_TIMEOUT);
	script_end(s, 1, 15);
	script_wait(s, 40000);
	assert_did_not(ACTION_STOP, 2);
}

TEST(the_longest_starts_first_and_ties_keep_their_order)
{
	static const uint64_t lengths[] = { 3, 9, 3, 1, 9, 5, 3 };
	static const size_t expected[] = { 1, 4, 5, 0, 2, 6, 3 };
	struct order order = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		order_add(&order, lengths[i], (void *)&lengths[i]);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_ptr_equal(order_take(&order), &lengths[expected[i]]);
	order_free(&order, NULL);
}

RUN_TESTS(T(one_job_starts_per_poll_until_a_job_size_is_known),
	  T(a_new_jobs_need_is_estimated_from_the_other_jobs),
	  T(a_job_past_its_peak_keeps_that_room_only_if_earlier_ones_went_back_to_theirs),
	  T(pressure_holds_until_it_has_halved_and_stops_nothing),
	  T(thirty_seconds_not_above_the_threshold_end_a_hold),
	  T(stalls_against_a_jobs_own_cap_are_discounted),
	  T(after_the_grace_jobs_start_one_at_a_time_with_one_warning),
	  T(a_split_halves_later_chunks_once_and_their_size_recovers),
	  T(the_timeout_does_not_count_pauses),
	  T(the_longest_starts_first_and_ties_keep_their_order))
