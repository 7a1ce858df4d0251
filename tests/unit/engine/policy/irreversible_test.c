/* Tests of the look before a stop, and of attempts that are past the point of no return. */
#include "script.h"

static void submit_watched(struct script *s, uint64_t count)
{
	while (count--)
		script_see(s, (struct observation){ .kind = OBSERVED_SUBMIT,
						    .job = ++s->jobs,
						    .needs_look = true });
	script_wait(s, 1000);
	script_forget(s);
}

static void see_look(struct script *s, struct observation look)
{
	look.kind = OBSERVED_LOOKED;
	script_forget(s);
	script_see(s, look);
}

#define WATCHED(config, jobs) \
	SCRIPT(config, 0);    \
	submit_watched(s, jobs)

TEST(a_victim_is_stopped_only_after_a_look_that_holds_it_still)
{
	WATCHED(script_config(2), 2);
	SETTLE(400, 500);
	script_brake(s, 1, 501);
	script_await(s, ACTION_LOOK);
	assert_did(ACTION_LOOK, 2);
	script_wait(s, 300);
	assert_int_equal(script_count(s, ACTION_LOOK), 1);
	assert_did_not(ACTION_STOP, 0);

	see_look(s, (struct observation){ .job = 2, .held_still = true });
	assert_why(ACTION_STOP, 2, REASON_ROOM);
}

TEST(a_look_that_is_never_answered_does_not_prevent_the_stop)
{
	struct policy_config config = script_config(2);

	WATCHED(config, 2);
	SETTLE(400, 500);
	script_brake(s, 1, 501);
	script_await(s, ACTION_LOOK);
	script_wait(s, config.grace_ns / MS_NS + 1000);
	assert_did(ACTION_STOP, 2);
}

TEST(an_older_job_yields_to_an_irreversible_one)
{
	WATCHED(script_config(2), 2);
	SETTLE(400, 500);
	script_brake(s, 1, 501);
	script_await(s, ACTION_LOOK);
	see_look(s, (struct observation){ .job = 2, .irreversible = true });
	assert_did(ACTION_IRREVERSIBLE, 2);
	assert_did_not(ACTION_STOP, 0);

	script_brake(s, 2, 510);
	assert_did(ACTION_LOOK, 1);
	see_look(s, (struct observation){ .job = 1, .held_still = true });
	assert_why(ACTION_STOP, 1, REASON_ROOM);
}

TEST(an_attempt_that_proves_irreversible_at_its_end_fails)
{
	WATCHED(script_config(2), 2);
	SETTLE(400, 500);
	script_brake(s, 1, 501);
	script_await(s, ACTION_LOOK);
	see_look(s, (struct observation){ .job = 2, .held_still = true });
	script_see(s,
		   (struct observation){ .kind = OBSERVED_ENDED, .job = 2, .irreversible = true });
	assert_why(ACTION_FINISH, 2, REASON_IRREVERSIBLE);
	assert_int_equal(policy_totals(s->policy)->failed, 1);
}

TEST(a_disturbed_irreversible_attempt_fails_though_it_has_succeeded)
{
	WATCHED(script_config(1), 1);
	script_see(s, (struct observation){ .kind = OBSERVED_ENDED,
					    .job = 1,
					    .irreversible = true,
					    .disturbed = true });
	assert_why(ACTION_FINISH, 1, REASON_IRREVERSIBLE);
}

static void pause_one_of_two_irreversible(struct script *s)
{
	SETTLE(400, 500);
	see_look(s, (struct observation){ .job = 2, .irreversible = true });
	see_look(s, (struct observation){ .job = 1, .irreversible = true });
	script_brake(s, 1, 501);
	assert_did(ACTION_PAUSE, 1);
}

TEST(an_irreversible_job_waits_as_long_as_another_works)
{
	struct policy_config config = script_config(2);

	WATCHED(config, 2);
	pause_one_of_two_irreversible(s);
	script_wait(s, 5 * config.max_wait_ns / MS_NS);
	assert_did_not(ACTION_STOP, 0);
	assert_did_not(ACTION_LOOK, 0);

	s->idle = true;
	script_await(s, ACTION_RESUME);
	script_brake(s, 1, 530);
	script_await(s, ACTION_STALLED);
	script_wait(s, config.max_wait_ns / MS_NS + 100);
	assert_why(ACTION_STOP, 2, REASON_NO_ROOM);
}

TEST(when_no_irreversible_job_can_go_on_the_youngest_fails)
{
	WATCHED(script_config(2), 2);
	pause_one_of_two_irreversible(s);
	script_brake(s, 2, 510);
	s->blocked = true;
	script_forget(s);
	script_await(s, ACTION_RESUME);
	script_brake(s, 1, 540);
	script_brake(s, 2, 515);
	script_await(s, ACTION_STOP);
	assert_why(ACTION_STOP, 2, REASON_NO_ROOM);
	assert_int_equal(script_did(s, ACTION_STOP, 2)->after_stop, AFTER_STOP_FINISH);
	assert_did_not(ACTION_STOP, 1);
}

TEST(after_an_irreversible_attempt_each_new_job_is_taken_to_need_its_peak)
{
	WATCHED(script_config(4), 1);
	SETTLE(10);
	script_see(s, (struct observation){ .kind = OBSERVED_ENDED,
					    .job = 1,
					    .peak_bytes = 400 * MIB,
					    .irreversible = true });
	submit_watched(s, 4);
	assert_int_equal(policy_totals(s->policy)->active, 2);
}

RUN_TESTS(T(a_victim_is_stopped_only_after_a_look_that_holds_it_still),
	  T(a_look_that_is_never_answered_does_not_prevent_the_stop),
	  T(an_older_job_yields_to_an_irreversible_one),
	  T(an_attempt_that_proves_irreversible_at_its_end_fails),
	  T(a_disturbed_irreversible_attempt_fails_though_it_has_succeeded),
	  T(an_irreversible_job_waits_as_long_as_another_works),
	  T(when_no_irreversible_job_can_go_on_the_youngest_fails),
	  T(after_an_irreversible_attempt_each_new_job_is_taken_to_need_its_peak))
