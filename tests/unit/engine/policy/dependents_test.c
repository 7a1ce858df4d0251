/* Tests of the rules for a build. Job 1 is always the build tool. */
#include "script.h"

#define MAX_WAIT_MS 2000

static struct policy_config build_config(uint64_t slots)
{
	struct policy_config config = script_config(slots);

	config.has_dependents = true;
	config.max_slots = 32;
	config.max_wait_ns = MAX_WAIT_MS * MS_NS;
	return config;
}

#define BUILD(slots)                    \
	SCRIPT(build_config(slots), 0); \
	script_add(s, (struct observation){ .is_root = true, .unrepeatable = true }, 400)

#define STEP(...) script_add(s, (struct observation){ .items = 1, __VA_ARGS__ }, 400)

TEST(the_build_tool_takes_no_slot_and_is_not_counted)
{
	BUILD(1);
	STEP();
	STEP();
	assert_did(ACTION_START, 2);
	assert_did_not(ACTION_START, 3);

	script_end(s, 2, 0);
	script_end(s, 3, 0);
	script_end(s, 1, 0);
	assert_int_equal(policy_totals(s->policy)->jobs, 2);
	assert_int_equal(policy_totals(s->policy)->done, 2);
}

TEST(a_step_that_fits_the_budget_finishes_beside_a_small_build_tool)
{
	BUILD(2);
	STEP();
	SETTLE(20, 900);

	script_brake(s, 2, 995);
	assert_did_not(ACTION_PAUSE, 0);
	assert_did_not(ACTION_STOP, 0);
	script_brake(s, 2, 1001);
	assert_why(ACTION_STOP, 2, REASON_TOO_BIG);
}

TEST(a_step_waits_for_a_large_build_tool_and_is_lent_its_memory_after_max_wait)
{
	BUILD(2);
	STEP();
	SETTLE(400, 600);

	script_brake(s, 2, 660);
	assert_did(ACTION_PAUSE, 2);
	script_wait(s, MAX_WAIT_MS - 100);
	assert_did_not(ACTION_RESUME, 2);
	script_wait(s, 300);
	assert_did(ACTION_RESUME, 2);
	assert_did_not(ACTION_STOP, 0);
}

TEST(a_growing_build_tool_waits_for_running_steps)
{
	BUILD(2);
	STEP();
	STEP();
	SETTLE(100, 400, 400);

	script_brake(s, 1, 210);
	assert_did(ACTION_PAUSE, 1);
	assert_did_not(ACTION_STOP, 0);
	script_end(s, 2, 0);
	assert_did(ACTION_RESUME, 1);
}

TEST(older_steps_yield_to_one_that_cannot_be_repeated)
{
	BUILD(2);
	STEP();
	STEP(.unrepeatable = true);
	SETTLE(1, 600, 300);

	script_brake(s, 2, 760);
	assert_did(ACTION_PAUSE, 2);
	assert_did_not(ACTION_STOP, 0);
	script_brake(s, 3, 320);
	assert_why(ACTION_STOP, 2, REASON_ROOM);
	assert_did_not(ACTION_STOP, 3);
}

TEST(a_second_unrepeatable_step_starts_only_where_it_is_expected_to_fit)
{
	BUILD(4);
	STEP(.unrepeatable = true);
	SETTLE(1, 600);

	STEP(.unrepeatable = true);
	STEP(.unrepeatable = true, .expected_bytes = 100 * MIB);
	STEP();
	assert_did_not(ACTION_START, 3);
	assert_did(ACTION_START, 4);
	assert_did(ACTION_START, 5);
}

TEST(of_two_unrepeatable_steps_that_cannot_go_on_the_younger_fails)
{
	BUILD(2);
	STEP(.unrepeatable = true);
	STEP(.unrepeatable = true);
	SETTLE(1, 490, 490);

	script_brake(s, 2, 520);
	assert_did_not(ACTION_STOP, 0);
	script_brake(s, 3, 500);
	s->blocked = true;
	script_await(s, ACTION_RESUME);
	script_brake(s, 2, 545);
	script_brake(s, 3, 505);
	script_await(s, ACTION_STOP);
	assert_why(ACTION_STOP, 3, REASON_NO_ROOM);
	script_end(s, 3, 15);
	assert_why(ACTION_FINISH, 3, REASON_NO_ROOM);
	assert_did(ACTION_RESUME, 2);
}

TEST(a_worker_takes_its_links_slot_and_seniority_and_is_lent_its_memory)
{
	BUILD(1);
	STEP();
	STEP();
	SETTLE(1, 300);

	STEP(.parent_job = 2);
	assert_did(ACTION_START, 4);
	assert_did_not(ACTION_START, 3);
	script_brake(s, 4, 990);
	assert_did_not(ACTION_PAUSE, 0);
	assert_did_not(ACTION_STOP, 0);
}

TEST(a_withdrawn_step_is_neither_counted_nor_run_again)
{
	BUILD(1);
	STEP();
	STEP();

	script_see(s, (struct observation){ .kind = OBSERVED_WITHDRAWN, .job = 3 });
	script_see(s, (struct observation){ .kind = OBSERVED_WITHDRAWN, .job = 2 });
	script_end(s, 2, 9);
	assert_why(ACTION_FINISH, 2, REASON_INTERRUPT);
	assert_did_not(ACTION_START, 3);
	assert_int_equal(policy_totals(s->policy)->jobs, 0);
}

RUN_TESTS(T(the_build_tool_takes_no_slot_and_is_not_counted),
	  T(a_step_that_fits_the_budget_finishes_beside_a_small_build_tool),
	  T(a_step_waits_for_a_large_build_tool_and_is_lent_its_memory_after_max_wait),
	  T(a_growing_build_tool_waits_for_running_steps),
	  T(older_steps_yield_to_one_that_cannot_be_repeated),
	  T(a_second_unrepeatable_step_starts_only_where_it_is_expected_to_fit),
	  T(of_two_unrepeatable_steps_that_cannot_go_on_the_younger_fails),
	  T(a_worker_takes_its_links_slot_and_seniority_and_is_lent_its_memory),
	  T(a_withdrawn_step_is_neither_counted_nor_run_again))
