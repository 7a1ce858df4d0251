/* Tests of paging out as a remedy. */
#include "script.h"

#define MINUTE_MS 60000

static struct policy_config paging_config(uint64_t slots)
{
	struct policy_config config = script_config(slots);

	config.page_out_bytes_per_s = 100 * MIB;
	config.swap_budget_bytes = 4000 * MIB;
	config.swap_reserve_bytes = 100 * MIB;
	return config;
}

#define WITH_SWAP(slots)                 \
	SCRIPT(paging_config(slots), 0); \
	s->swap_free_mib = 4100

#define JOB(...) script_add(s, (struct observation){ .items = 1, __VA_ARGS__ }, 500)

static void finish_page_out(struct script *s, uint64_t job, uint64_t left_mib)
{
	uint64_t moved_mib = s->usage_mib[job] - left_mib;

	s->usage_mib[job] = left_mib;
	s->paged_mib[job] += moved_mib;
	script_forget(s);
	script_see(s, (struct observation){ .kind = OBSERVED_PAGED_OUT,
					    .job = job,
					    .usage_bytes = left_mib * MIB,
					    .paged_bytes = s->paged_mib[job] * MIB,
					    .swap_bytes = moved_mib * MIB,
					    .duration_ns = SECOND_NS });
}

/* Job 1 needs the room of job 2, which has 400 MiB and has worked for that long. */
static void crowd_out_after(struct script *s, uint64_t ms)
{
	script_brake(s, 1, 500);
	script_brake(s, 2, 400);
	script_wait(s, ms);
	script_brake(s, 1, 610);
}

TEST(a_job_that_has_worked_long_is_paged_out_and_comes_back_when_all_of_it_fits)
{
	WITH_SWAP(2);
	JOB();
	JOB();
	crowd_out_after(s, MINUTE_MS);
	assert_why(ACTION_PAGE_OUT, 2, REASON_ROOM);
	assert_did(ACTION_PAUSE, 2);
	assert_int_equal(script_did(s, ACTION_PAGE_OUT, 2)->page_out_ns, 9 * SECOND_NS);

	finish_page_out(s, 2, 0);
	assert_did(ACTION_RESUME, 1);
	script_wait(s, UINT64_C(10) * MINUTE_MS);
	assert_did_not(ACTION_RESUME, 2);
	assert_did_not(ACTION_STOP, 0);
	script_end(s, 1, 0);
	assert_did(ACTION_RESUME, 2);
}

TEST(a_job_that_has_worked_for_a_moment_is_stopped)
{
	WITH_SWAP(2);
	JOB();
	JOB();
	crowd_out_after(s, 1000);
	assert_why(ACTION_STOP, 2, REASON_ROOM);
	assert_int_equal(script_did(s, ACTION_STOP, 2)->page_out_ns, 9 * SECOND_NS);
}

TEST(a_job_does_not_come_back_while_the_older_one_may_grow_again)
{
	WITH_SWAP(2);
	JOB();
	JOB();
	crowd_out_after(s, MINUTE_MS);
	finish_page_out(s, 2, 0);
	for (uint64_t mib = 100; mib < 300; mib += 10) {
		script_brake(s, 1, mib);
		script_wait(s, 200);
	}
	assert_did_not(ACTION_RESUME, 2);
	script_wait(s, 20000);
	assert_did(ACTION_RESUME, 2);
}

TEST(a_page_out_that_is_no_longer_needed_is_cut_short)
{
	WITH_SWAP(2);
	JOB();
	JOB();
	crowd_out_after(s, MINUTE_MS);
	script_forget(s);
	script_sample(s, 2, 300);
	assert_did(ACTION_RESUME, 1);
	assert_did_not(ACTION_RESUME, 2);
	script_end(s, 1, 0);
	assert_did(ACTION_RESUME, 2);
}

TEST(memory_that_stays_or_a_device_that_never_answers_leads_to_a_stop)
{
	for (int is_answered = 0; is_answered <= 1; is_answered++) {
		WITH_SWAP(2);
		JOB();
		JOB();
		crowd_out_after(s, MINUTE_MS);
		script_forget(s);
		if (is_answered)
			finish_page_out(s, 2, 398);
		script_wait(s, UINT64_C(3) * MINUTE_MS);
		assert_did_not(ACTION_PAGE_OUT, 0);
		assert_why(ACTION_STOP, 2, REASON_ROOM);
	}
}

TEST(the_swap_reserve_other_jobs_swap_and_a_jobs_own_limit_are_kept)
{
	for (int obstacle = 0; obstacle < 3; obstacle++) {
		WITH_SWAP(2);
		s->swap_free_mib = obstacle == 0 ? 450 : 4100;
		JOB(.reserved_swap_bytes = obstacle == 1 ? 3800 * MIB : 0);
		JOB(.limits_page_out = obstacle == 2, .swap_bytes = 100 * MIB);
		crowd_out_after(s, MINUTE_MS);
		script_wait(s, MINUTE_MS);
		assert_did_not(ACTION_PAGE_OUT, 0);
		assert_did(ACTION_STOP, 2);
	}
}

TEST(a_cap_counts_what_is_paged_out)
{
	WITH_SWAP(2);
	JOB();
	JOB(.cap_bytes = 500 * MIB);
	crowd_out_after(s, MINUTE_MS);
	finish_page_out(s, 2, 0);
	script_end(s, 1, 0);
	script_brake(s, 2, 90);
	assert_did_not(ACTION_STOP, 0);
	script_brake(s, 2, 110);
	assert_why(ACTION_STOP, 2, REASON_CAP);
}

#define ROOT_AND_UNITS()                                \
	struct policy_config config = paging_config(2); \
	config.has_dependents = true;                   \
	config.max_slots = config.max_units = 8;        \
	SCRIPT(config, 0);                              \
	s->swap_free_mib = 4100;                        \
	JOB(.is_root = true, .unrepeatable = true);     \
	JOB(.is_unit = true, .unrepeatable = true);     \
	JOB(.is_unit = true, .unrepeatable = true)

TEST(a_follower_is_paged_out_so_that_the_leader_can_have_the_whole_budget)
{
	ROOT_AND_UNITS();
	script_brake(s, 2, 450);
	script_brake(s, 3, 440);
	assert_did(ACTION_PAUSE, 3);
	script_brake(s, 2, 570);
	assert_did(ACTION_PAGE_OUT, 3);

	finish_page_out(s, 3, 0);
	script_brake(s, 2, 950);
	assert_did_not(ACTION_PAUSE, 2);
	script_end(s, 2, 0);
	assert_did(ACTION_RESUME, 3);
}

TEST(an_idle_process_is_paged_out_for_one_that_waits_and_is_not_paused)
{
	ROOT_AND_UNITS();
	script_brake(s, 2, 700);
	script_wait(s, 1000);
	script_brake(s, 3, 310);
	script_wait(s, 1000);
	assert_did_not(ACTION_PAGE_OUT, 0);

	s->blocked = true;
	script_await(s, ACTION_PAGE_OUT);
	assert_did(ACTION_PAGE_OUT, 2);
	assert_did_not(ACTION_PAUSE, 2);
	finish_page_out(s, 2, 0);
	assert_did(ACTION_RESUME, 3);
}

RUN_TESTS(T(a_job_that_has_worked_long_is_paged_out_and_comes_back_when_all_of_it_fits),
	  T(a_job_that_has_worked_for_a_moment_is_stopped),
	  T(a_job_does_not_come_back_while_the_older_one_may_grow_again),
	  T(a_page_out_that_is_no_longer_needed_is_cut_short),
	  T(memory_that_stays_or_a_device_that_never_answers_leads_to_a_stop),
	  T(the_swap_reserve_other_jobs_swap_and_a_jobs_own_limit_are_kept),
	  T(a_cap_counts_what_is_paged_out),
	  T(a_follower_is_paged_out_so_that_the_leader_can_have_the_whole_budget),
	  T(an_idle_process_is_paged_out_for_one_that_waits_and_is_not_paused))
