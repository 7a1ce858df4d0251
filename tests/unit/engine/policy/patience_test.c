/* Tests of when a stop waits, and of how far younger jobs may pass a requeued one. */
#include "script.h"

TEST(an_older_job_waits_for_a_quarter_of_the_work_that_a_stop_would_lose)
{
	SCRIPT(script_config(2), 2);
	SETTLE(400, 500);

	/* The victim has run for 10.6 s, and runs on. */
	script_brake(s, 1, 501);
	assert_did(ACTION_PAUSE, 1);
	script_wait(s, 3300);
	assert_did_not(ACTION_STOP, 0);
	script_wait(s, 500);
	assert_why(ACTION_STOP, 2, REASON_ROOM);
}

TEST(an_older_job_does_not_wait_anew_for_each_victim)
{
	SCRIPT(script_config(3), 3);
	SETTLE(400, 300, 290);

	script_brake(s, 1, 411);
	script_wait(s, 4000);
	script_end(s, 3, 15);
	script_forget(s);
	script_brake(s, 1, 701);
	script_wait(s, 1000);
	assert_why(ACTION_STOP, 2, REASON_ROOM);
}

TEST(nobody_waits_once_every_job_is_paused)
{
	SCRIPT(script_config(2), 2);
	SETTLE(400, 500);

	script_brake(s, 1, 501);
	script_brake(s, 2, 505);
	assert_why(ACTION_STOP, 2, REASON_ROOM);
}

TEST(nobody_waits_when_other_programs_take_the_memory)
{
	SCRIPT(script_config(2), 2);
	SETTLE(400, 500);

	s->available_mib = 980;
	script_wait(s, 100);
	script_brake(s, 1, 402);
	assert_why(ACTION_STOP, 2, REASON_OTHERS);
}

TEST(many_younger_jobs_pass_a_requeued_one_but_not_all)
{
	SCRIPT(script_config(2), 2);
	SETTLE(400, 500);
	script_brake(s, 1, 501);
	script_brake(s, 2, 505);
	script_end(s, 2, 15);
	script_wait(s, 300);

	for (uint64_t job = 3; job <= 3 + 2 * 64; job++) {
		script_forget(s);
		script_see(s, (struct observation){
				      .kind = OBSERVED_SUBMIT, .job = job, .cap_bytes = MIB });
		assert_int_equal(script_did(s, ACTION_START, job) != NULL, job < 3 + 2 * 64);
		script_see(s, (struct observation){ .kind = OBSERVED_ENDED, .job = job });
	}
}

RUN_TESTS(T(an_older_job_waits_for_a_quarter_of_the_work_that_a_stop_would_lose),
	  T(an_older_job_does_not_wait_anew_for_each_victim),
	  T(nobody_waits_once_every_job_is_paused),
	  T(nobody_waits_when_other_programs_take_the_memory),
	  T(many_younger_jobs_pass_a_requeued_one_but_not_all))
