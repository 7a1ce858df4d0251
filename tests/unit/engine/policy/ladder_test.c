/* Tests of each check that pauses or stops a job, one at a time. */
#include "script.h"

/*
 * Grows job 1 by 5 MiB every 10 ms until the policy emits `kind`. Returns the size at that point.
 */
static uint64_t ramp_until(struct script *s, enum action_kind kind)
{
	while (!script_did(s, kind, 0)) {
		assert_true(s->usage_mib[1] < 2000);
		s->usage_mib[1] += 5;
		script_wait(s, 10);
		script_sample(s, 1, s->usage_mib[1]);
	}
	return s->usage_mib[1];
}

TEST(a_ramp_holds_admission_two_polls_before_the_budget)
{
	SCRIPT(script_config(2), 1);

	assert_int_equal(ramp_until(s, ACTION_HOLD), 1000 - 2 * 50 + 5);
	assert_why(ACTION_HOLD, 0, REASON_PROJECTION);
	script_submit(s, 0);
	assert_did_not(ACTION_START, 2);

	/* The rate decays once the samples cease. */
	script_wait(s, 200);
	assert_did(ACTION_START, 2);
	assert_did_not(ACTION_STOP, 0);
}

TEST(a_projection_stops_the_youngest_but_never_the_oldest)
{
	struct policy_config config = script_config(3);

	config.stop_on_projection = true;
	SCRIPT(config, 2);
	SETTLE(100, 200);

	assert_int_equal(ramp_until(s, ACTION_STOP), 1000 - 200 - 2 * 50 + 5);
	assert_why(ACTION_STOP, 2, REASON_PROJECTION);
	script_end(s, 2, 15);
	script_forget(s);

	assert_int_equal(ramp_until(s, ACTION_STOP), 1005);
	assert_why(ACTION_STOP, 1, REASON_TOO_BIG);
	assert_did_not(ACTION_START, 2);
}

TEST(no_job_is_stopped_on_an_estimate)
{
	SCRIPT(script_config(2), 2);
	SETTLE(300, 300);

	script_sample(s, 1, 5000);
	assert_did(ACTION_MEASURE, 0);
	script_brake(s, 2, 310);
	assert_why(ACTION_RESUME, 2, REASON_FALSE_ALARM);
	assert_did_not(ACTION_STOP, 0);
	assert_did_not(ACTION_PAUSE, 0);
}

TEST(the_youngest_waits_until_max_wait)
{
	SCRIPT(script_config(2), 2);
	SETTLE(600, 300);

	script_brake(s, 2, 401);
	assert_why(ACTION_PAUSE, 2, REASON_BUDGET);
	script_wait(s, 299000);
	assert_did_not(ACTION_STOP, 0);
	script_wait(s, 1000);
	assert_why(ACTION_STOP, 2, REASON_MAX_WAIT);
}

TEST(an_older_job_that_grows_a_little_does_not_stop_a_paused_one)
{
	SCRIPT(script_config(2), 2);
	SETTLE(600, 300);

	script_brake(s, 2, 401);
	script_brake(s, 1, 602);
	assert_did_not(ACTION_STOP, 0);
	script_brake(s, 1, 603);
	assert_why(ACTION_STOP, 2, REASON_ROOM);
}

TEST(an_older_job_stops_the_fewest_and_waits_for_the_memory)
{
	SCRIPT(script_config(4), 4);
	SETTLE(300, 300, 300, 10);

	script_brake(s, 1, 391);
	script_await(s, ACTION_STOP);
	assert_why(ACTION_STOP, 3, REASON_ROOM);
	script_wait(s, 1900);
	assert_int_equal(script_count(s, ACTION_STOP), 1);
	assert_did_not(ACTION_RESUME, 1);

	script_end(s, 3, 0);
	assert_did(ACTION_RESUME, 1);
	assert_int_equal(script_did(s, ACTION_REQUEUE, 3)->limit_bytes, 300 * MIB);
	assert_int_equal(policy_totals(s->policy)->lost_cpu_ns, SECOND_NS);
}

TEST(a_job_within_its_cap_is_stopped_last)
{
	SCRIPT(script_config(3), 2);
	script_submit(s, 300);
	SETTLE(300, 300, 300);

	script_brake(s, 1, 401);
	script_await(s, ACTION_STOP);
	assert_did(ACTION_STOP, 2);
	assert_did_not(ACTION_STOP, 3);
}

TEST(paused_jobs_resume_oldest_first)
{
	SCRIPT(script_config(3), 3);
	SETTLE(990, 4, 4);

	script_brake(s, 3, 7);
	script_brake(s, 2, 8);
	script_end(s, 1, 0);
	assert_did(ACTION_RESUME, 3);
	assert_true(script_did(s, ACTION_RESUME, 0)->job == 2);
}

TEST(a_stop_escalates_and_a_survivor_keeps_its_attempt_open)
{
	SCRIPT(script_config(2), 0);
	script_submit(s, 100);
	script_brake(s, 1, 101);
	assert_int_equal(script_did(s, ACTION_STOP, 1)->kill_bytes, 105 * MIB);
	assert_int_equal(policy_deadline_ns(s->policy), 2 * SECOND_NS);

	script_wait(s, 1900);
	assert_did_not(ACTION_KILL, 1);
	script_wait(s, 100);
	assert_why(ACTION_KILL, 1, REASON_GRACE);

	script_wait(s, 60000);
	script_submit(s, 0);
	assert_int_equal(script_count(s, ACTION_SURVIVOR), 1);
	assert_did_not(ACTION_FINISH, 1);
	assert_did_not(ACTION_START, 2);

	script_end(s, 1, 9);
	assert_why(ACTION_FINISH, 1, REASON_CAP);
	assert_did(ACTION_START, 2);
}

TEST(without_a_budget_given_a_job_alone_may_have_all_the_room)
{
	struct policy_config config = script_config(2);

	config.budget_given = false;
	SCRIPT(config, 1);
	SETTLE(3900);
	script_brake(s, 1, 3950);
	assert_did_not(ACTION_STOP, 1);
	script_brake(s, 1, 4001);
	assert_why(ACTION_STOP, 1, REASON_TOO_BIG);
}

TEST(memory_that_a_slow_victim_has_freed_is_not_later_blamed_on_other_programs)
{
	struct policy_config config = script_config(1);

	config.budget_given = false;
	SCRIPT(config, 2);
	script_brake(s, 1, 4001);
	assert_why(ACTION_STOP, 1, REASON_TOO_BIG);

	/* Its memory is available again, while its last measurement still stands. */
	s->available_mib += 2000;
	script_wait(s, 4000);
	s->available_mib -= 2000;
	script_end(s, 1, 9);
	script_wait(s, 200);
	script_brake(s, 2, 4001);
	assert_why(ACTION_STOP, 2, REASON_TOO_BIG);
}

TEST(stops_for_other_programs_do_not_count_and_the_run_ends_with_the_reason)
{
	SCRIPT(script_config(2), 2);
	SETTLE(400, 400);

	s->available_mib = 810;
	script_wait(s, 100);
	assert_why(ACTION_STOP, 2, REASON_OTHERS);
	assert_int_equal(script_did(s, ACTION_STOP, 2)->stops, 0);
	script_end(s, 2, 15);

	s->available_mib = 500;
	script_wait(s, 100);
	script_brake(s, 1, 401);
	assert_why(ACTION_PAUSE, 1, REASON_OTHERS);
	script_wait(s, 25000);
	assert_why(ACTION_STOP, 1, REASON_OTHERS);
	script_end(s, 1, 15);

	script_wait(s, 500000);
	assert_did_not(ACTION_GIVE_UP, 0);
	script_wait(s, 100000);
	assert_why(ACTION_GIVE_UP, 0, REASON_OTHERS);
	assert_true(policy_is_idle(s->policy));
	assert_int_equal(policy_totals(s->policy)->too_big, 0);
}

TEST(a_pause_does_not_use_up_the_grace_of_what_a_command_left_running)
{
	SCRIPT(script_config(2), 2);
	SETTLE(600, 300);
	script_see(s, (struct observation){ .kind = OBSERVED_EXITED, .job = 2 });
	script_brake(s, 2, 401);

	script_wait(s, 10000);
	script_end(s, 1, 0);
	script_wait(s, 1900);
	assert_did_not(ACTION_STOP, 2);
	script_wait(s, 100);
	assert_why(ACTION_STOP, 2, REASON_LEFTOVERS);
}

TEST(time_suspended_counts_toward_no_deadline)
{
	SCRIPT(script_config(2), 2);
	SETTLE(600, 300);
	script_brake(s, 2, 401);

	script_see(s, (struct observation){ .kind = OBSERVED_SUSPEND });
	assert_did(ACTION_PAUSE, 1);
	s->now_ns += 3600 * SECOND_NS;
	script_see(s, (struct observation){ .kind = OBSERVED_CONTINUE });
	script_wait(s, 1000);
	assert_did(ACTION_RESUME, 1);
	assert_did_not(ACTION_RESUME, 2);
	assert_did_not(ACTION_STOP, 0);
}

TEST(a_job_that_the_daemon_stops_is_requeued_whatever_it_returns)
{
	SCRIPT(script_config(2), 2);
	SETTLE(100, 300);

	script_see(s, (struct observation){ .kind = OBSERVED_EVICTED, .job = 2 });
	assert_why(ACTION_STOP, 2, REASON_DAEMON);
	script_end(s, 2, 0);
	assert_did(ACTION_REQUEUE, 2);
	assert_did_not(ACTION_STOP, 1);
}

RUN_TESTS(T(a_job_that_the_daemon_stops_is_requeued_whatever_it_returns),
	  T(a_ramp_holds_admission_two_polls_before_the_budget),
	  T(a_projection_stops_the_youngest_but_never_the_oldest),
	  T(no_job_is_stopped_on_an_estimate), T(the_youngest_waits_until_max_wait),
	  T(an_older_job_that_grows_a_little_does_not_stop_a_paused_one),
	  T(an_older_job_stops_the_fewest_and_waits_for_the_memory),
	  T(a_job_within_its_cap_is_stopped_last), T(paused_jobs_resume_oldest_first),
	  T(a_stop_escalates_and_a_survivor_keeps_its_attempt_open),

	  T(without_a_budget_given_a_job_alone_may_have_all_the_room),
	  T(memory_that_a_slow_victim_has_freed_is_not_later_blamed_on_other_programs),
	  T(stops_for_other_programs_do_not_count_and_the_run_ends_with_the_reason),
	  T(a_pause_does_not_use_up_the_grace_of_what_a_command_left_running),
	  T(time_suspended_counts_toward_no_deadline))
