/* Tests of the rules for a root's units. Job 1 is always the root. */
#include "engine/policy/sizing.h"
#include "script.h"

#define MAX_WAIT_MS 60000

static struct policy_config units_config(void)
{
	struct policy_config config = script_config(2);

	config.has_dependents = true;
	config.max_slots = config.max_units = 32;
	config.max_wait_ns = MAX_WAIT_MS * MS_NS;
	return config;
}

#define BUILD()                    \
	SCRIPT(units_config(), 0); \
	script_add(s, (struct observation){ .is_root = true, .unrepeatable = true }, 0)

#define PINNED(...) \
	script_add(s, (struct observation){ .is_unit = true, .unrepeatable = true, __VA_ARGS__ }, 0)
#define COMPILER() script_add(s, (struct observation){ .is_unit = true, .needs_look = true }, 0)

/* Unit 2 becomes the leader, at 200 MiB, and units 3 and 4 give way. */
static void fill_the_followers_room(struct script *s)
{
	PINNED();
	PINNED();
	PINNED();
	SETTLE(1, 140, 140, 140);
	script_brake(s, 2, 200);
	script_brake(s, 3, 220);
	script_brake(s, 4, 230);
	script_brake(s, 3, 221);
}

static void answer_look(struct script *s, uint64_t job, bool is_rewound)
{
	script_see(s, (struct observation){ .kind = OBSERVED_LOOKED,
					    .job = job,
					    .held_still = is_rewound,
					    .irreversible = !is_rewound });
}

TEST(with_ample_room_units_take_no_slot_and_none_is_touched)
{
	BUILD();
	for (int i = 0; i < 4; i++) {
		PINNED();
		COMPILER();
	}
	for (uint64_t job = 2; job <= 9; job++)
		script_sample(s, job, 30);
	assert_int_equal(script_count(s, ACTION_START), 9);
	assert_did_not(ACTION_PAUSE, 0);
	assert_did_not(ACTION_LOOK, 0);
	assert_int_equal(policy_totals(s->policy)->jobs, 0);
}

static uint64_t least_budget_mib_after(struct script *s, int status)
{
	PINNED();
	SETTLE(10, 980);
	script_end(s, 2, 0);
	script_end(s, 1, status);
	return policy_needs(s->policy).min_budget_bytes / MIB;
}

TEST(a_build_needs_no_more_than_a_budget_in_which_it_has_passed)
{
	BUILD();
	assert_int_equal(least_budget_mib_after(s, 0), 1000);
}

TEST(a_build_that_has_failed_proves_no_budget)
{
	BUILD();
	assert_true(least_budget_mib_after(s, 1 << 8) > 1000);
}

TEST(followers_are_paused_early_so_that_the_oldest_can_take_half)
{
	BUILD();
	fill_the_followers_room(s);
	assert_why(ACTION_PAUSE, 3, REASON_GIVE_WAY);
	assert_why(ACTION_PAUSE, 4, REASON_GIVE_WAY);

	script_brake(s, 2, 500);
	assert_did_not(ACTION_PAUSE, 2);
	script_forget(s);
	script_end(s, 2, 0);
	assert_did(ACTION_LEAD, 3);
	assert_did(ACTION_RESUME, 3);
}

TEST(the_leader_gets_its_half_although_a_late_brake_has_let_the_followers_take_more)
{
	BUILD();
	fill_the_followers_room(s);
	script_brake(s, 3, 400);
	script_brake(s, 4, 350);
	script_forget(s);
	script_brake(s, 2, 490);
	assert_did_not(ACTION_PAUSE, 2);
	script_brake(s, 2, 520);
	assert_did(ACTION_PAUSE, 2);
}

TEST(small_units_that_have_ended_do_not_shrink_the_reserve)
{
	BUILD();
	for (uint64_t job = 2; job < 10; job++) {
		PINNED();
		script_brake(s, job, 20);
		script_end(s, job, 0);
	}
	PINNED();
	PINNED();
	script_brake(s, 10, 450);
	script_brake(s, 11, 450);
	assert_why(ACTION_PAUSE, 11, REASON_GIVE_WAY);
}

TEST(a_worker_that_has_freed_its_memory_hands_the_right_of_way_on)
{
	BUILD();
	fill_the_followers_room(s);
	script_brake(s, 2, 500);
	script_forget(s);

	script_sample(s, 2, 30);
	assert_did(ACTION_FOLLOW, 2);
	assert_did(ACTION_RESUME, 3);
}

/* Unit 2 has ended at 250 MiB. Units 3 to 8 fill the followers' room, and 3 leads. */
static void fill_the_room_after_evidence(struct script *s)
{
	for (int i = 0; i < 7; i++)
		PINNED();
	SETTLE(1, 60, 60, 60, 60, 60, 60, 60);
	script_brake(s, 2, 250);
	for (uint64_t job = 8; job >= 3; job--)
		script_brake(s, job, 90);
	script_end(s, 2, 0);
}

TEST(as_many_units_as_there_are_slots_share_a_reserve_that_is_known_to_be_enough)
{
	BUILD();
	fill_the_room_after_evidence(s);
	assert_did(ACTION_RESUME, 4);
	assert_did_not(ACTION_LEAD, 4);
	script_forget(s);
	script_brake(s, 3, 250);
	script_brake(s, 4, 250);
	assert_did_not(ACTION_PAUSE, 0);
	assert_int_equal(policy_totals(s->policy)->paused, 4);

	script_end(s, 3, 0);
	assert_did(ACTION_RESUME, 5);
	assert_did_not(ACTION_RESUME, 7);
}

TEST(one_that_outgrows_its_share_waits_for_the_other_and_then_has_the_whole_reserve)
{
	BUILD();
	fill_the_room_after_evidence(s);
	script_forget(s);
	script_brake(s, 3, 280);
	assert_why(ACTION_PAUSE, 3, REASON_GIVE_WAY);

	script_brake(s, 4, 250);
	script_forget(s);
	script_end(s, 4, 0);
	assert_did(ACTION_RESUME, 3);
	script_brake(s, 3, 500);
	assert_did_not(ACTION_PAUSE, 3);
}

TEST(a_worker_that_rests_hands_the_right_of_way_on_although_it_keeps_more_than_the_next)
{
	BUILD();
	fill_the_followers_room(s);
	script_brake(s, 2, 540);
	script_brake(s, 2, 260);
	script_forget(s);
	script_wait(s, 1000);
	assert_did_not(ACTION_RESUME, 0);
	assert_int_equal(policy_may_be_resting(s->policy), 2);

	s->resting_job = 2;
	script_wait(s, 100);
	assert_did(ACTION_RESUME, 3);
}

TEST(the_leaders_child_goes_on_and_a_spawner_never_gives_way)
{
	BUILD();
	PINNED();
	PINNED(.parent_job = 2);
	PINNED(.parent_job = 2);
	SETTLE(1, 20, 200, 200);
	script_brake(s, 3, 300);
	script_brake(s, 4, 450);
	assert_did(ACTION_PAUSE, 4);

	PINNED(.parent_job = 3);
	script_brake(s, 5, 50);
	script_brake(s, 2, 40);
	assert_did_not(ACTION_PAUSE, 5);
	assert_did_not(ACTION_PAUSE, 2);
}

TEST(a_blocked_leader_lets_the_next_go_on_and_one_that_may_be_asleep_does_so_later)
{
	BUILD();
	fill_the_followers_room(s);
	script_forget(s);

	s->blocked = true;
	script_wait(s, 500);
	assert_did(ACTION_RESUME, 3);

	s->blocked = false;
	s->idle = true;
	script_brake(s, 4, 440);
	script_forget(s);
	script_wait(s, 4000);
	assert_did_not(ACTION_RESUME, 4);
	script_wait(s, 7000);
	assert_did(ACTION_RESUME, 4);
}

TEST(a_sibling_of_the_blocked_leader_goes_on_before_an_older_stranger)
{
	BUILD();
	PINNED(.parent_pid = 10);
	PINNED(.parent_pid = 20);
	PINNED(.parent_pid = 10);
	SETTLE(1, 140, 140, 140);
	script_brake(s, 2, 200);
	script_brake(s, 3, 240);
	script_brake(s, 4, 230);
	script_brake(s, 3, 241);
	script_forget(s);
	s->blocked = true;
	script_await(s, ACTION_LEAD);
	assert_did(ACTION_LEAD, 4);
}

TEST(a_leader_that_spins_lets_the_next_go_on_after_max_wait)
{
	BUILD();
	fill_the_followers_room(s);
	script_forget(s);
	script_wait(s, MAX_WAIT_MS - 1000);
	assert_did_not(ACTION_RESUME, 0);
	script_wait(s, 2000);
	assert_did(ACTION_RESUME, 3);
}

TEST(a_leader_that_is_seen_to_spin_does_so_sooner)
{
	BUILD();
	fill_the_followers_room(s);
	script_forget(s);
	s->spinning = true;
	script_wait(s, 6000);
	assert_did(ACTION_RESUME, 3);
}

TEST(a_paused_unit_may_handle_a_signal_but_not_go_on_growing)
{
	BUILD();
	fill_the_followers_room(s);
	script_forget(s);
	script_see(s, (struct observation){ .kind = OBSERVED_SIGNALLED, .job = 4 });
	assert_did(ACTION_RESUME, 4);
	assert_did_not(ACTION_RESUME, 3);
	script_brake(s, 4, 232);
	assert_did_not(ACTION_PAUSE, 4);
	script_brake(s, 4, 240);
	assert_did(ACTION_PAUSE, 4);
}

TEST(what_the_root_leaves_running_gets_the_time_back_that_it_has_waited)
{
	BUILD();
	fill_the_followers_room(s);
	script_wait(s, 10000);
	script_end(s, 2, 0);
	script_end(s, 4, 0);
	script_see(s, (struct observation){ .kind = OBSERVED_EXITED, .job = 1 });
	s->idle = true;
	script_wait(s, 11000);
	assert_did_not(ACTION_STOP, 0);
	script_wait(s, 2000);
	assert_why(ACTION_STOP, 1, REASON_LEFTOVERS);
}

TEST(what_the_root_leaves_working_is_waited_for_but_not_for_ever)
{
	BUILD();
	script_see(s, (struct observation){ .kind = OBSERVED_EXITED, .job = 1 });
	script_wait(s, MAX_WAIT_MS);
	assert_did_not(ACTION_STOP, 0);
	script_wait(s, 3000);
	assert_why(ACTION_STOP, 1, REASON_LEFTOVERS);
}

TEST(after_a_signal_what_the_root_leaves_gets_only_the_grace)
{
	BUILD();
	fill_the_followers_room(s);
	script_see(s, (struct observation){ .kind = OBSERVED_SIGNALLED });
	script_see(s, (struct observation){ .kind = OBSERVED_EXITED, .job = 1 });
	script_wait(s, 2100);
	assert_why(ACTION_STOP, 1, REASON_LEFTOVERS);
}

TEST(a_leader_that_outgrows_its_reserve_is_the_only_one_ended)
{
	BUILD();
	fill_the_followers_room(s);
	script_brake(s, 2, 570);
	assert_why(ACTION_PAUSE, 2, REASON_BUDGET);
	assert_did_not(ACTION_STOP, 0);

	s->blocked = true;
	script_forget(s);
	script_await(s, ACTION_RESUME);
	script_brake(s, 2, 600);
	script_await(s, ACTION_STOP);
	assert_why(ACTION_STOP, 2, REASON_NO_ROOM);
	assert_int_equal(script_did(s, ACTION_STOP, 2)->own_bytes, 600 * MIB);
	script_end(s, 2, 0);
	assert_int_equal(script_count(s, ACTION_STOP), 1);
	assert_int_equal(policy_totals(s->policy)->failed, 1);
	assert_did(ACTION_RESUME, 3);
}

TEST(a_compiler_is_requeued_only_once_it_has_been_rewound)
{
	BUILD();
	COMPILER();
	COMPILER();
	SETTLE(1, 490, 490);
	script_brake(s, 2, 520);
	script_await(s, ACTION_LOOK);
	assert_did(ACTION_LOOK, 3);
	assert_did_not(ACTION_STOP, 0);

	answer_look(s, 3, true);
	script_end(s, 3, 0);
	assert_why(ACTION_REQUEUE, 3, REASON_ROOM);
	script_forget(s);
	script_end(s, 2, 0);
	assert_did(ACTION_START, 3);
	assert_int_equal(policy_totals(s->policy)->rewinds, 1);
}

TEST(a_compiler_that_cannot_be_rewound_is_pinned_and_never_stopped_for_another)
{
	for (int is_answered = 0; is_answered <= 1; is_answered++) {
		BUILD();
		COMPILER();
		COMPILER();
		SETTLE(1, 490, 490);
		script_brake(s, 2, 520);
		if (is_answered)
			answer_look(s, 3, false);
		script_await(s, ACTION_IRREVERSIBLE);
		assert_did_not(ACTION_STOP, 0);
	}
}

TEST(a_new_compiler_for_which_there_is_no_room_is_rewound_at_once)
{
	BUILD();
	COMPILER();
	SETTLE(1, 950);
	COMPILER();
	answer_look(s, 3, true);
	script_end(s, 3, 0);
	assert_why(ACTION_REQUEUE, 3, REASON_RESERVATION);
	assert_int_equal(policy_totals(s->policy)->stops, 0);
}

TEST(a_compiler_that_ends_by_itself_is_never_requeued)
{
	BUILD();
	COMPILER();
	script_see(s, (struct observation){ .kind = OBSERVED_ENDED, .job = 2, .disturbed = true });
	assert_did(ACTION_FINISH, 2);
	assert_did_not(ACTION_REQUEUE, 0);
}

TEST(a_crowd_holds_the_spawners_until_it_has_thinned_or_nothing_runs)
{
	BUILD();
	script_brake(s, 1, 300);
	assert_did(ACTION_HOLD_SPAWNERS, 0);

	script_forget(s);
	script_brake(s, 1, 200);
	assert_did_not(ACTION_FREE_SPAWNERS, 0);
	s->blocked = true;
	script_await(s, ACTION_HOLD_SPAWNERS);
	script_brake(s, 1, 100);
	assert_did(ACTION_FREE_SPAWNERS, 0);
}

RUN_TESTS(T(with_ample_room_units_take_no_slot_and_none_is_touched),
	  T(followers_are_paused_early_so_that_the_oldest_can_take_half),
	  T(a_build_needs_no_more_than_a_budget_in_which_it_has_passed),
	  T(a_build_that_has_failed_proves_no_budget),
	  T(the_leader_gets_its_half_although_a_late_brake_has_let_the_followers_take_more),
	  T(small_units_that_have_ended_do_not_shrink_the_reserve),
	  T(a_worker_that_has_freed_its_memory_hands_the_right_of_way_on),
	  T(as_many_units_as_there_are_slots_share_a_reserve_that_is_known_to_be_enough),
	  T(one_that_outgrows_its_share_waits_for_the_other_and_then_has_the_whole_reserve),
	  T(a_worker_that_rests_hands_the_right_of_way_on_although_it_keeps_more_than_the_next),
	  T(the_leaders_child_goes_on_and_a_spawner_never_gives_way),
	  T(a_blocked_leader_lets_the_next_go_on_and_one_that_may_be_asleep_does_so_later),
	  T(a_leader_that_spins_lets_the_next_go_on_after_max_wait),
	  T(a_leader_that_is_seen_to_spin_does_so_sooner),
	  T(a_sibling_of_the_blocked_leader_goes_on_before_an_older_stranger),
	  T(a_paused_unit_may_handle_a_signal_but_not_go_on_growing),
	  T(what_the_root_leaves_running_gets_the_time_back_that_it_has_waited),
	  T(what_the_root_leaves_working_is_waited_for_but_not_for_ever),
	  T(after_a_signal_what_the_root_leaves_gets_only_the_grace),
	  T(a_leader_that_outgrows_its_reserve_is_the_only_one_ended),
	  T(a_compiler_is_requeued_only_once_it_has_been_rewound),
	  T(a_compiler_that_cannot_be_rewound_is_pinned_and_never_stopped_for_another),
	  T(a_new_compiler_for_which_there_is_no_room_is_rewound_at_once),
	  T(a_compiler_that_ends_by_itself_is_never_requeued),
	  T(a_crowd_holds_the_spawners_until_it_has_thinned_or_nothing_runs))
