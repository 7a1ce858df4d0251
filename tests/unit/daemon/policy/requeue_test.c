/* Requeuing, on a host of 1000 MiB with a reserve of 100. Sizes are MiB, and times ms. */
#include <string.h>

#include "daemon/policy/compilers.h"
#include "daemon/policy/fake_host.h"

static struct compiler all[8];
static struct compiler_list list;
static char visited[16];

/* Each is its state, its usage and its refusals. Their pids count from 1, oldest first. */
static void set_compilers(const struct compiler *compilers, size_t count)
{
	list = (struct compiler_list){ .all = all, .count = count };
	for (size_t i = 0; i < count; i++) {
		all[i] = compilers[i];
		all[i].pid = i + 1;
		all[i].peak_bytes = all[i].usage_bytes *= MIB;
	}
	compilers_sort(&list);
}

#define COMPILERS(...)                                          \
	set_compilers((const struct compiler[]){ __VA_ARGS__ }, \
		      ARRAY_SIZE(((const struct compiler[]){ __VA_ARGS__ })))
#define RUNNING(mib)                 \
	{                            \
		.usage_bytes = (mib) \
	}
#define PINNED(mib)                                                           \
	{                                                                     \
		.state = COMPILER_PAUSED, .usage_bytes = (mib), .refusals = 2 \
	}
#define HELD                           \
	{                              \
		.state = COMPILER_HELD \
	}

static void note_visit(UNUSED void *context, struct compiler *compiler)
{
	visited[strlen(visited)] = (char)('0' + compiler->pid);
}

static const char *
chosen(void (*choose)(struct compiler_list *, uint64_t, compiler_visitor *, void *), uint64_t mib)
{
	memset(visited, 0, sizeof(visited));
	choose(&list, mib * MIB, note_visit, NULL);
	return visited;
}

/* A round after that much time, and the scan that it asks for. */
static void see(struct fake_host *host, uint64_t available_mib, uint64_t ms)
{
	struct daemon_observation seen = { .room.available_bytes = available_mib * MIB,
					   .scan = &host->scan };

	seen.time_ns = host->now_ns += ms * MS_NS;
	compilers_summarize(&list, &seen.compilers);
	memset(host->counts, 0, sizeof(host->counts));
	do {
		daemon_policy_step(&host->policy, &seen);
		for (size_t i = 0; i < host->policy.action_count; i++)
			host->counts[host->policy.actions[i].kind]++;
		seen.kind = DAEMON_SAW_SCAN;
	} while (host->policy.state.phase == PHASE_CHOOSING);
}

static struct fake_host *requeuing_host(void)
{
	struct fake_host *host = fake_host_new(900);

	fake_wake(host, 100);
	host->policy.config.requeues = true;
	return host;
}

TEST(the_youngest_yield_and_the_oldest_only_to_those_that_cannot_be_rewound)
{
	COMPILERS(RUNNING(100), RUNNING(100), RUNNING(50), RUNNING(50));
	assert_string_equal(chosen(compilers_choose_yielders, 100), "43");
	assert_string_equal(chosen(compilers_choose_yielders, 1000), "432");
	COMPILERS(RUNNING(100), PINNED(100));
	assert_string_equal(chosen(compilers_choose_yielders, 1), "1");
}

TEST(paused_ones_go_on_first_then_linkers_then_the_oldest_as_far_as_they_fit)
{
	COMPILERS(HELD, HELD, { .state = COMPILER_HELD, .is_linker = true }, PINNED(100));
	assert_string_equal(chosen(compilers_choose_next, 0), "4");
	assert_string_equal(chosen(compilers_choose_next, 500), "431");
}

TEST(an_episode_stops_nothing_gives_turns_as_room_returns_and_ends_when_none_waits)
{
	struct fake_host *host = requeuing_host();

	COMPILERS(RUNNING(200), RUNNING(200));
	see(host, 100, 100);
	assert_true(host->counts[DAEMON_REQUEUE] && host->counts[DAEMON_YIELD]);
	COMPILERS(RUNNING(200), { .state = COMPILER_REWINDING, .usage_bytes = 200 });
	see(host, 100, 100);
	assert_false(host->counts[DAEMON_YIELD] || host->counts[DAEMON_SCAN]);

	COMPILERS(RUNNING(200), HELD);
	see(host, 300, 100);
	assert_false(host->counts[DAEMON_ADMIT]);
	see(host, 700, 100);
	assert_true(host->counts[DAEMON_ADMIT]);

	COMPILERS(RUNNING(200));
	see(host, 500, 4000);
	assert_false(host->counts[DAEMON_REQUEUED]);
	see(host, 500, 1000);
	assert_true(host->counts[DAEMON_REQUEUED]);
}

TEST(one_goes_on_without_room_when_those_that_run_are_idle)
{
	struct fake_host *host = requeuing_host();

	COMPILERS(RUNNING(200), RUNNING(200));
	see(host, 100, 100);
	COMPILERS(RUNNING(200), HELD);
	list.now_ns = 2 * SECOND_NS;
	see(host, 150, 100);
	assert_true(host->counts[DAEMON_ADMIT]);
}

TEST(a_single_compiler_or_small_ones_are_left_to_the_rules)
{
	struct fake_host *host = requeuing_host();

	COMPILERS(RUNNING(600));
	see(host, 100, 100);
	assert_true(host->counts[DAEMON_SCAN] && !host->counts[DAEMON_REQUEUE]);
	COMPILERS(RUNNING(10), RUNNING(10));
	see(host, 50, 2000);
	assert_true(host->counts[DAEMON_SCAN] && !host->counts[DAEMON_REQUEUE]);
}

RUN_TESTS(T(the_youngest_yield_and_the_oldest_only_to_those_that_cannot_be_rewound),
	  T(paused_ones_go_on_first_then_linkers_then_the_oldest_as_far_as_they_fit),
	  T(an_episode_stops_nothing_gives_turns_as_room_returns_and_ends_when_none_waits),
	  T(one_goes_on_without_room_when_those_that_run_are_idle),
	  T(a_single_compiler_or_small_ones_are_left_to_the_rules))
