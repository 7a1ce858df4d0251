/* With many jobs, the policy defers some decisions. These tests check that none is lost. */
#include "engine/policy/state.h"
#include "script.h"

#define CROWD 60

static struct script crowd_start(void)
{
	struct script script = script_start(script_config(CROWD), CROWD);

	for (uint64_t job = 1; job <= CROWD; job++)
		script.usage_mib[job] = 10;
	script_wait(&script, 500);
	script_forget(&script);
	return script;
}

#define CROWD_SCRIPT()                                             \
	CLEANUP(script_free) struct script script = crowd_start(); \
	struct script *s = &script

TEST(estimates_share_a_decision)
{
	CROWD_SCRIPT();

	script_sample(s, 7, 300);
	assert_did_not(ACTION_HOLD, 0);
	script_sample(s, 8, 11);
	assert_why(ACTION_HOLD, 0, REASON_PROJECTION);
}

TEST(a_brake_is_answered_at_once)
{
	CROWD_SCRIPT();

	script_brake(s, CROWD, 420);
	assert_why(ACTION_PAUSE, CROWD, REASON_BUDGET);
	script_end(s, 1, 0);
	script_end(s, 2, 0);
	assert_did(ACTION_RESUME, CROWD);
}

TEST(a_free_slot_is_filled_at_once)
{
	CROWD_SCRIPT();

	script_submit(s, 0);
	assert_did_not(ACTION_START, 0);
	script_end(s, 30, 0);
	assert_did(ACTION_START, CROWD + 1);
}

TEST(a_start_allows_for_an_estimate_that_has_had_no_decision)
{
	CROWD_SCRIPT();

	script_end(s, 30, 0);
	script_sample(s, 7, 400);
	script_submit(s, 0);
	assert_did_not(ACTION_START, 0);
}

TEST(jobs_whose_numbers_share_a_bucket_are_told_apart)
{
	SCRIPT(script_config(4), 1);

	for (uint64_t job = 1025; job <= 3073; job += 1024)
		script_see(s, (struct observation){ .kind = OBSERVED_SUBMIT, .job = job });
	script_see(s, (struct observation){ .kind = OBSERVED_ENDED, .job = 2049 });
	script_see(s, (struct observation){ .kind = OBSERVED_ENDED, .job = 1 });
	assert_did(ACTION_FINISH, 2049);
	assert_did(ACTION_FINISH, 1);
	assert_int_equal(policy_totals(s->policy)->active, 2);
}

TEST(a_step_may_emit_any_number_of_actions)
{
	SCRIPT(script_config(1), 0);
	size_t first = s->policy->action_count;

	for (uint64_t job = 0; job < 1000; job++)
		policy_emit(s->policy, (struct action){ .job = job });
	for (uint64_t job = 0; job < 1000; job++)
		assert_int_equal(s->policy->actions[first + job].job, job);
}

RUN_TESTS(T(a_step_may_emit_any_number_of_actions), T(estimates_share_a_decision),
	  T(a_brake_is_answered_at_once), T(a_free_slot_is_filled_at_once),
	  T(a_start_allows_for_an_estimate_that_has_had_no_decision),
	  T(jobs_whose_numbers_share_a_bucket_are_told_apart))
