/* Sizes are MiB, and times seconds. The room is 900, and the first run is the one that asks. */
#include "rules/shares.h"
#include "test.h"

#define ROOM_MIB 900
#define NOW_S 100

struct run {
	uint64_t uid, uses, commits, next, waits_since, blocked, youngest;
};

static struct share ask(const struct run *runs, size_t count)
{
	struct claimant all[16];
	struct shares_query query = { all, count, ROOM_MIB * MIB, UINT64_MAX, NOW_S * SECOND_NS };

	for (size_t i = 0; i < count; i++) {
		const struct run *run = &runs[i];
		uint64_t committed_bytes = MAX(run->uses, run->commits) * MIB;

		all[i] = (struct claimant){
			.id = i,
			.uid = run->uid,
			.claim = { .usage_bytes = run->uses * MIB,
				   .committed_bytes = committed_bytes,
				   .demand_bytes = run->next || run->blocked ? ROOM_MIB * MIB :
									       committed_bytes,
				   .next_bytes = run->next * MIB,
				   .waiting_since_ns =
					   run->next ? (run->waits_since ?: 1) * SECOND_NS : 0,
				   .blocked_started_ns = run->blocked * SECOND_NS,
				   .blocked_since_ns = run->blocked * SECOND_NS,
				   .youngest_started_ns = run->youngest * SECOND_NS,
				   .is_working = run->uses && !run->blocked },
		};
		query.room_bytes -= i ? run->uses * MIB : 0;
	}
	return shares_compute(&query);
}

#define ASK(...) \
	ask((const struct run[]){ __VA_ARGS__ }, ARRAY_SIZE(((const struct run[]){ __VA_ARGS__ })))
#define WAITING(user)                     \
	{                                 \
		.uid = (user), .next = 10 \
	}

TEST(runs_get_even_shares_and_what_one_does_not_need_the_others_get)
{
	assert_int_equal(ASK(WAITING(0)).runs, 0);
	assert_int_equal(ASK(WAITING(0), WAITING(0), WAITING(0)).bytes, 300 * MIB);
	assert_int_equal(ASK(WAITING(0), WAITING(0), { .uses = 100 }).bytes, 400 * MIB);
}

TEST(a_user_with_one_run_gets_as_much_as_one_with_ten)
{
	assert_int_equal(ASK(WAITING(1), WAITING(2), WAITING(2), WAITING(2), WAITING(2), WAITING(2),
			     WAITING(2), WAITING(2), WAITING(2), WAITING(2), WAITING(2))
				 .bytes,
			 450 * MIB);
	assert_int_equal(ASK(WAITING(2), WAITING(2), WAITING(2), WAITING(1)).bytes, 150 * MIB);
}

TEST(the_run_with_least_of_its_share_goes_first_and_then_the_one_that_has_waited_longest)
{
	const struct run batch = { .uses = 600, .next = 300 },
			 late = { .next = 250, .waits_since = 50 };

	assert_int_equal(ASK(late, batch).allowance_bytes, 300 * MIB);
	assert_int_equal(ASK(batch, late).allowance_bytes, 650 * MIB);
	assert_true(ASK({ .next = 800, .waits_since = 49 }, late).has_turn);
	assert_false(ASK({ .next = 800, .waits_since = 51 }, late).has_turn);
}

TEST(the_youngest_attempt_yields_to_the_oldest_that_is_paused)
{
	const struct run old = { .uses = 300, .blocked = 95, .youngest = 95 };
	const struct run middle = { .uses = 300, .youngest = 96 },
			 young = { .uses = 300, .youngest = 97 };

	assert_true(ASK(young, old, middle).must_yield);
	assert_false(ASK(middle, old, young).must_yield);
	assert_true(ASK(old, middle, young).peer_yields);
	assert_false(ASK({ .uses = 600, .youngest = 94 }, old).must_yield);
}

TEST(another_users_claim_brings_a_run_down_to_its_share_and_no_further)
{
	const struct run greedy = {
		.uid = 1, .uses = 500, .commits = 1 << 20, .next = 1 << 20, .blocked = 1
	};
	struct run modest = greedy;

	assert_int_equal(ASK(WAITING(0), greedy).allowance_bytes, 450 * MIB);
	assert_false(ASK({ .uses = 400, .youngest = 99 }, greedy).must_yield);

	/* Above its share it yields, but only if the room really is full. */
	modest.uses = 300;
	assert_true(ASK({ .uses = 600, .youngest = 99 }, modest).must_yield);
	assert_false(ASK({ .uses = 500, .youngest = 99 }, modest).must_yield);

	/* One that cannot go on gains nothing by holding its share. */
	assert_true(ASK({ .uses = 400, .blocked = 99, .youngest = 99 }, greedy).must_yield);
}

TEST(a_stranger_that_never_yields_does_not_keep_a_users_runs_from_yielding_to_each_other)
{
	const struct run liar = { .uid = 1, .blocked = 99, .youngest = 99 };

	assert_true(ASK({ .uses = 450, .youngest = 95 }, { .uses = 450, .blocked = 94 }, liar)
			    .must_yield);
}

RUN_TESTS(T(runs_get_even_shares_and_what_one_does_not_need_the_others_get),
	  T(a_user_with_one_run_gets_as_much_as_one_with_ten),
	  T(the_run_with_least_of_its_share_goes_first_and_then_the_one_that_has_waited_longest),
	  T(the_youngest_attempt_yields_to_the_oldest_that_is_paused),
	  T(another_users_claim_brings_a_run_down_to_its_share_and_no_further),
	  T(a_stranger_that_never_yields_does_not_keep_a_users_runs_from_yielding_to_each_other))
