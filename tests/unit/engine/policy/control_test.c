/* Tests of `highwater control`, and of --delay and --memfree. */
#include "script.h"

#define SEE(...) script_see(s, (struct observation){ __VA_ARGS__ })

static struct policy_config with_spare_slots(uint64_t slots)
{
	struct policy_config config = script_config(slots);

	config.max_slots = 4;
	return config;
}

TEST(more_slots_start_queued_jobs_and_fewer_stop_none)
{
	SCRIPT(with_spare_slots(1), 1);

	SETTLE(10);
	for (int i = 0; i < 5; i++)
		script_submit(s, 10);
	assert_did_not(ACTION_START, 0);
	SEE(.kind = OBSERVED_SET_SLOTS, .slots = 99);
	assert_int_equal(script_count(s, ACTION_START), 3);

	script_forget(s);
	SEE(.kind = OBSERVED_SET_SLOTS, .slots = 2);
	script_end(s, 1, 0);
	script_end(s, 2, 0);
	assert_did_not(ACTION_STOP, 0);
	assert_did_not(ACTION_START, 0);
	script_end(s, 3, 0);
	assert_int_equal(script_count(s, ACTION_START), 1);
}

TEST(a_lower_budget_holds_new_jobs_and_spares_running_ones)
{
	SCRIPT(script_config(4), 2);

	SETTLE(300, 300);
	SEE(.kind = OBSERVED_SET_BUDGET, .budget_bytes = 200 * MIB);
	script_submit(s, 10);
	s->usage_mib[1] = s->usage_mib[2] = 350;
	script_wait(s, 1000);
	assert_int_equal(policy_totals(s->policy)->stops + policy_totals(s->policy)->paused, 0);
	assert_int_equal(policy_totals(s->policy)->queued, 1);

	script_end(s, 1, 0);
	script_forget(s);
	script_end(s, 2, 0);
	assert_did(ACTION_START, 3);
	assert_int_equal(script_did(s, ACTION_GRANT, 0)->line_bytes, 200 * MIB);
}

TEST(a_higher_budget_applies_at_once)
{
	SCRIPT(script_config(4), 2);

	SEE(.kind = OBSERVED_SET_BUDGET, .budget_bytes = 1200 * MIB);
	assert_int_equal(script_did(s, ACTION_GRANT, 0)->line_bytes, 1200 * MIB);
}

TEST(a_cancelled_job_never_runs_again)
{
	struct policy_config config = script_config(1);

	config.tries = 5;
	SCRIPT(config, 2);

	SEE(.kind = OBSERVED_CANCEL, .job = 2);
	assert_why(ACTION_FINISH, 2, REASON_CANCELLED);
	SEE(.kind = OBSERVED_EVICTED, .job = 1);
	SEE(.kind = OBSERVED_CANCEL, .job = 1);
	script_end(s, 1, 15);
	assert_why(ACTION_FINISH, 1, REASON_CANCELLED);
	assert_int_equal(policy_totals(s->policy)->failed, 2);
}

TEST(starts_are_a_delay_apart)
{
	struct policy_config config = script_config(4);

	config.delay_ns = 1050 * MS_NS;
	SCRIPT(config, 0);

	script_submit(s, 10);
	script_submit(s, 10);
	assert_int_equal(policy_deadline_ns(s->policy), s->now_ns + config.delay_ns);
	script_wait(s, 1000);
	assert_int_equal(script_count(s, ACTION_START), 1);
	script_wait(s, 100);
	assert_int_equal(script_count(s, ACTION_START), 2);
}

TEST(no_second_job_starts_until_enough_is_free)
{
	struct policy_config config = script_config(4);

	config.start_free_bytes = 5000 * MIB;
	SCRIPT(config, 1);

	s->available_mib = 4900;
	SETTLE(10);
	script_submit(s, 10);
	assert_did_not(ACTION_START, 2);
	s->available_mib = 5100;
	script_wait(s, 100);
	assert_did(ACTION_START, 2);
}

RUN_TESTS(T(no_second_job_starts_until_enough_is_free),
	  T(more_slots_start_queued_jobs_and_fewer_stop_none),
	  T(a_lower_budget_holds_new_jobs_and_spares_running_ones),
	  T(a_higher_budget_applies_at_once), T(a_cancelled_job_never_runs_again),
	  T(starts_are_a_delay_apart))
