/* Tests of what happens to an attempt that could notice its brake, or that cannot be paused. */
#include "script.h"

static void see_usage(struct script *s, struct observation seen)
{
	seen.kind = OBSERVED_USAGE;
	seen.usage_bytes = s->usage_mib[seen.job] * MIB;
	seen.exact = true;
	script_see(s, seen);
	script_see(s, (struct observation){ .kind = OBSERVED_MEASURED });
}

static void see_end(struct script *s, struct observation seen)
{
	seen.kind = OBSERVED_ENDED;
	script_forget(s);
	script_see(s, seen);
}

TEST(a_disturbed_attempt_is_stopped_and_counts_toward_no_limit)
{
	struct policy_config config = script_config(2);

	config.max_stops = 1;
	SCRIPT(config, 2);
	see_usage(s, (struct observation){ .job = 2, .disturbed = true });
	assert_why(ACTION_STOP, 2, REASON_DISTURBED);
	assert_int_equal(script_did(s, ACTION_STOP, 2)->after_stop, AFTER_STOP_REQUEUE_UNCOUNTED);
	assert_did_not(ACTION_STOP, 1);
}

TEST(a_disturbed_attempt_that_has_succeeded_runs_again)
{
	SCRIPT(script_config(1), 1);

	see_end(s, (struct observation){ .job = 1, .disturbed = true });
	assert_why(ACTION_REQUEUE, 1, REASON_DISTURBED);
	assert_did_not(ACTION_FINISH, 1);
	assert_int_equal(policy_totals(s->policy)->done, 0);
}

TEST(a_job_that_was_disturbed_twice_runs_alone_and_unbraked)
{
	SCRIPT(script_config(2), 2);

	see_end(s, (struct observation){ .job = 2, .disturbed = true });
	assert_false(script_did(s, ACTION_START, 2)->unbraked);
	see_end(s, (struct observation){ .job = 2, .disturbed = true });
	assert_did_not(ACTION_START, 2);

	script_end(s, 1, 0);
	assert_true(script_did(s, ACTION_START, 2)->unbraked);
}

TEST(an_exposed_attempt_runs_again_only_if_it_fails)
{
	SCRIPT(script_config(2), 2);

	see_end(s, (struct observation){ .job = 1, .failure_is_suspect = true });
	assert_why(ACTION_FINISH, 1, REASON_DONE);
	see_end(s, (struct observation){ .job = 2, .failure_is_suspect = true, .status = 256 });
	assert_why(ACTION_REQUEUE, 2, REASON_SUSPECT_FAILURE);
	see_end(s, (struct observation){ .job = 2, .status = 256 });
	assert_why(ACTION_FINISH, 2, REASON_FAILED);
}

TEST(exec_reports_a_disturbance_once_and_goes_on)
{
	struct policy_config config = script_config(1);

	config.runs_once = true;
	SCRIPT(config, 1);
	see_usage(s, (struct observation){ .job = 1, .disturbed = true });
	script_wait(s, 300);
	assert_int_equal(script_count(s, ACTION_DISTURBED), 1);
	assert_did_not(ACTION_STOP, 1);
}

TEST(a_younger_job_is_stopped_for_one_that_cannot_be_paused)
{
	SCRIPT(script_config(2), 2);
	SETTLE(500, 400);

	s->usage_mib[1] = 610;
	see_usage(s, (struct observation){ .job = 1, .braked = true, .unpausable = true });
	assert_why(ACTION_STOP, 2, REASON_ROOM);
	assert_did_not(ACTION_PAUSE, 0);
}

TEST(the_youngest_job_is_stopped_if_it_cannot_be_paused)
{
	SCRIPT(script_config(2), 2);
	SETTLE(500, 400);

	s->usage_mib[2] = 510;
	see_usage(s, (struct observation){ .job = 2, .braked = true, .unpausable = true });
	assert_why(ACTION_STOP, 2, REASON_UNPAUSABLE);
	assert_did_not(ACTION_PAUSE, 0);
}

RUN_TESTS(T(a_disturbed_attempt_is_stopped_and_counts_toward_no_limit),
	  T(a_disturbed_attempt_that_has_succeeded_runs_again),
	  T(a_job_that_was_disturbed_twice_runs_alone_and_unbraked),
	  T(an_exposed_attempt_runs_again_only_if_it_fails),
	  T(exec_reports_a_disturbance_once_and_goes_on),
	  T(a_younger_job_is_stopped_for_one_that_cannot_be_paused),
	  T(the_youngest_job_is_stopped_if_it_cannot_be_paused))
