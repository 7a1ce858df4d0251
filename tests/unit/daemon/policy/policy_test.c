/* The daemon's policy, on a made-up host of 1000 MiB with a reserve of 100. Sizes are MiB, and
 * times ms. */
#include <string.h>

#include "cli/daemon/earlyoom.h"
#include "daemon/policy/lines.h"
#include "test.h"

struct host {
	struct daemon_policy policy;
	struct room room;
	uint64_t now_ns;
	struct candidate candidates[4]; /* up to one with no pid */
	struct candidate left;		/* of the victim */
	uint64_t excluded_growth_mib;
	uint64_t counts[DAEMON_ACTION_KINDS];
	struct daemon_action last[DAEMON_ACTION_KINDS];
};

static struct host host_new(uint64_t available_mib)
{
	return (struct host){ .policy.config = { .total_bytes = 1000 * MIB,
						 .reserve_bytes = 100 * MIB,
						 .kill_reserve_bytes = 50 * MIB,
						 .swap_reserve_bytes = 100 * MIB,
						 .kill_swap_reserve_bytes = 50 * MIB,
						 .swap_reserve_part = LINES_WHOLE / 2,
						 .kill_swap_reserve_part = LINES_WHOLE / 4,
						 .margin_bytes = 25 * MIB,
						 .poll_ns = 100 * MS_NS,
						 .grace_ns = 2 * SECOND_NS,
						 .thrash_pressure = 3000,
						 .thrash_ns = 10 * SECOND_NS,
						 .thrash_available_bytes = 100 * MIB },
			      .room.available_bytes = available_mib * MIB,
			      .left.processes = 1 };
}

static struct candidate process(uint64_t pid, uint64_t mib, uint64_t growth_mib)
{
	return (struct candidate){ .pid = pid,
				   .processes = 1,
				   .weight = 1000,
				   .usage_bytes = mib * MIB,
				   .own_usage_bytes = mib * MIB,
				   .growth_bytes = growth_mib * MIB,
				   .own_growth_bytes = growth_mib * MIB };
}

static struct candidate group(enum victim_kind unit, struct candidate lead, uint64_t mib,
			      uint64_t growth_mib)
{
	lead.unit = unit;
	lead.processes = 4;
	lead.usage_bytes = mib * MIB;
	lead.growth_bytes = growth_mib * MIB;
	return lead;
}

static void see(struct host *host, struct daemon_observation seen)
{
	seen.time_ns = host->now_ns;
	seen.room = host->room;
	daemon_policy_step(&host->policy, &seen);
	assert_in_range(host->policy.action_count, 0, DAEMON_MAX_ACTIONS);
	for (size_t i = 0; i < host->policy.action_count; i++) {
		host->counts[host->policy.actions[i].kind]++;
		host->last[host->policy.actions[i].kind] = host->policy.actions[i];
	}
}

/* One round, with the scan if that is asked for. */
static void wake(struct host *host, uint64_t after_ms, uint64_t grown_mib)
{
	struct daemon_observation end = { .kind = DAEMON_SAW_SCAN,
					  .candidate.growth_bytes =
						  host->excluded_growth_mib * MIB };

	host->now_ns += after_ms * MS_NS;
	see(host,
	    (struct daemon_observation){ .grown_bytes = grown_mib * MIB, .candidate = host->left });
	if (host->policy.state.phase != PHASE_CHOOSING)
		return;

	for (const struct candidate *candidate = host->candidates; candidate->pid; candidate++) {
		see(host, (struct daemon_observation){ .kind = DAEMON_SAW_CANDIDATE,
						       .candidate = *candidate });
		end.candidate.growth_bytes += candidate->growth_bytes;
	}
	see(host, end);
}

static void wait_ms(struct host *host, uint64_t ms)
{
	for (; ms; ms -= 100)
		wake(host, 100, 0);
}

static struct candidate victim_of(struct candidate first, struct candidate second)
{
	struct host host = host_new(100);

	host.candidates[0] = first;
	host.candidates[1] = second;
	wake(&host, 100, 0);
	return host.last[DAEMON_STOP].candidate;
}

TEST(the_brake_is_armed_two_polls_before_the_reserve_and_stops_nothing)
{
	struct host host = host_new(400);

	host.candidates[0] = process(7, 500, 500);
	wake(&host, 100, 100);
	assert_int_equal(host.last[DAEMON_GRANT].reason, DAEMON_NO_REASON);

	host.room.available_bytes = 290 * MIB;
	wake(&host, 100, 110);
	assert_int_equal(host.last[DAEMON_GRANT].reason, DAEMON_PROJECTION);
	assert_int_equal(host.last[DAEMON_GRANT].limit_bytes, 190 * MIB);

	wait_ms(&host, 1500);
	assert_int_equal(host.last[DAEMON_GRANT].reason, DAEMON_NO_REASON);
	assert_int_equal(host.counts[DAEMON_STOP], 0);
	assert_true(daemon_policy_interval_ns(&host.policy) > SECOND_NS);
}

TEST(a_brake_that_the_measurement_does_not_bear_out_is_lifted)
{
	struct host host = host_new(130);

	host.candidates[0] = process(7, 500, 500);
	see(&host, (struct daemon_observation){ .kind = DAEMON_SAW_BRAKE });
	wake(&host, 1, 0);
	assert_int_equal(host.counts[DAEMON_RESUME], 1);
	assert_int_equal(host.counts[DAEMON_STOP], 0);
}

TEST(one_victim_goes_at_a_time_and_the_others_wait_for_its_memory)
{
	struct host host = host_new(100);

	host.candidates[0] = process(7, 300, 300);
	host.candidates[1] = process(8, 200, 200);
	see(&host, (struct daemon_observation){ .kind = DAEMON_SAW_BRAKE });
	wait_ms(&host, 1000);
	assert_int_equal(host.counts[DAEMON_RESUME] + host.counts[DAEMON_KILL], 0);

	host.left.processes = 0;
	host.room.available_bytes = 400 * MIB;
	wait_ms(&host, 3000);
	assert_int_equal(host.counts[DAEMON_STOP], 1);
	assert_int_equal(host.last[DAEMON_GONE].candidate.pid, 7);
	assert_int_equal(host.counts[DAEMON_RESUME], 1);
}

TEST(sigkill_comes_after_the_grace_or_early_and_a_survivor_is_given_up)
{
	struct host slow = host_new(100), growing, killed, critical;

	slow.candidates[0] = process(7, 300, 300);
	wake(&slow, 100, 0);
	growing = killed = critical = slow;

	growing.left.usage_bytes = 326 * MIB;
	wake(&growing, 20, 0);
	assert_int_equal(growing.last[DAEMON_KILL].reason, DAEMON_KILL_LINE);

	see(&killed, (struct daemon_observation){ .kind = DAEMON_SAW_KILL });
	assert_int_equal(killed.last[DAEMON_KILL].reason, DAEMON_KILL_LINE);

	critical.room.available_bytes = 49 * MIB;
	wake(&critical, 20, 0);
	assert_int_equal(critical.last[DAEMON_KILL].reason, DAEMON_CRITICAL);

	wait_ms(&slow, 2000);
	assert_int_equal(slow.last[DAEMON_KILL].reason, DAEMON_GRACE);
	slow.candidates[0] = process(8, 200, 200);
	wait_ms(&slow, 2000);
	assert_int_equal(slow.last[DAEMON_SURVIVOR].candidate.pid, 7);
	assert_int_equal(slow.last[DAEMON_STOP].candidate.pid, 8);
}

TEST(growth_outranks_size_and_oom_score_adj)
{
	struct candidate idle = process(7, 10, 0), preferred = idle, avoided = process(9, 250, 250);

	idle.weight = 1300;
	preferred.preferred = true;
	avoided.avoided = true;
	assert_int_equal(victim_of(idle, process(8, 100, 100)).pid, 8);
	assert_int_equal(victim_of(process(7, 600, 0), process(8, 100, 100)).pid, 8);
	assert_int_equal(victim_of(process(7, 600, 100), process(8, 100, 100)).pid, 7);
	assert_int_equal(victim_of(process(8, 100, 100), preferred).pid, 7);
	assert_int_equal(victim_of(avoided, process(8, 50, 50)).pid, 8);
}

TEST(a_service_goes_whole_unless_one_process_causes_most_of_its_growth)
{
	struct candidate idle = process(7, 300, 0), one = process(8, 100, 100);

	assert_int_equal(victim_of(idle, group(VICTIM_SERVICE, one, 400, 400)).unit,
			 VICTIM_SERVICE);
	assert_int_equal(victim_of(idle, group(VICTIM_SERVICE, one, 400, 150)).processes, 1);
	assert_int_equal(victim_of(idle, group(VICTIM_PROCESS, one, 400, 400)).processes, 1);
	assert_int_equal(victim_of(idle, group(VICTIM_SLURM_JOB, one, 400, 150)).unit,
			 VICTIM_SLURM_JOB);
}

TEST(a_runner_has_the_first_turn_with_its_own_job)
{
	struct host host = host_new(100);

	host.candidates[0] = group(VICTIM_JOB, process(8, 400, 400), 400, 400);
	wait_ms(&host, 2000);
	assert_int_equal(host.counts[DAEMON_STOP], 0);

	host.room.available_bytes = 75 * MIB;
	wake(&host, 10, 25);
	assert_int_equal(host.last[DAEMON_STOP].candidate.unit, VICTIM_JOB);
}

TEST(idle_processes_are_spared_for_tmpfs_but_not_for_an_excluded_grower)
{
	struct host host = host_new(95);

	host.candidates[0] = process(7, 200, 0);
	host.room.shmem_bytes = 600 * MIB;
	wait_ms(&host, 10000);
	assert_int_equal(host.counts[DAEMON_STOP], 0);
	assert_int_equal(host.counts[DAEMON_SPARE], 1);
	assert_int_equal(host.last[DAEMON_SPARE].reason, DAEMON_SHMEM);

	host.excluded_growth_mib = 30;
	host.room.available_bytes = 65 * MIB;
	wake(&host, 100, 30);
	assert_int_equal(host.counts[DAEMON_STOP], 1);
}

TEST(files_that_outlive_a_victim_do_not_cost_the_next_in_rank)
{
	struct host host = host_new(100);

	host.candidates[0] = process(7, 300, 300);
	host.candidates[0].own_shmem_bytes = host.room.shmem_bytes = 290 * MIB;
	wake(&host, 100, 0);

	host.left.processes = 0;
	host.candidates[0] = process(8, 20, 10);
	wait_ms(&host, 3000);
	assert_int_equal(host.counts[DAEMON_STOP], 1);
	assert_int_equal(host.last[DAEMON_SPARE].reason, DAEMON_SHMEM);

	host.room.available_bytes = 75 * MIB;
	wake(&host, 100, 25);
	assert_int_equal(host.last[DAEMON_STOP].candidate.pid, 8);
}

TEST(with_nothing_growing_a_passing_shortage_costs_nobody)
{
	struct host host = host_new(95);

	host.candidates[0] = process(7, 200, 0);
	wait_ms(&host, 900);
	assert_int_equal(host.counts[DAEMON_STOP], 0);
	wait_ms(&host, 300);
	assert_int_equal(host.counts[DAEMON_STOP], 1);
}

/* Little is available for 40 s while swap fills, and the pressure climbs to its peak in half that
 * time. */
static uint64_t stop_second_under_pressure(uint64_t peak_percent, uint64_t available_mib)
{
	struct host host = host_new(available_mib);

	host.candidates[0] = process(7, 700, 700);
	host.room.swap_total_bytes = 4000 * MIB;
	for (uint64_t tenth = 1; tenth <= 400 && !host.counts[DAEMON_STOP]; tenth++) {
		host.room.swap_free_bytes = (4000 - 5 * tenth) * MIB;
		host.room.pressure = peak_percent * MIN(tenth, 200) / 2;
		wake(&host, 100, 5);
	}
	return host.last[DAEMON_STOP].reason == DAEMON_THRASHING ? host.now_ns / SECOND_NS :
								   host.counts[DAEMON_STOP];
}

TEST(with_swap_to_spare_only_lasting_thrashing_stops_anything)
{
	/* 70 passes 30 after 8.6 s. */
	assert_int_equal(stop_second_under_pressure(70, 10), 18);
	assert_int_equal(stop_second_under_pressure(12, 10), 0);
	assert_int_equal(stop_second_under_pressure(70, 300), 0);
}

static struct daemon_config overridden(const char *m, const char *big_m, const char *s,
				       const char *big_s)
{
	struct daemon_config config = host_new(0).policy.config;
	const struct daemon_settings settings = { .memory_percents = { .text = m, .given = m },
						  .memory_sizes = { .text = big_m, .given = big_m },
						  .swap_percents = { .text = s, .given = s },
						  .swap_sizes = { .text = big_s, .given = big_s } };

	earlyoom_override(&settings, &config);
	return config;
}

static bool acts_at(struct daemon_config config, uint64_t available_mib, uint64_t swap_free_mib)
{
	const struct room room = { available_mib * MIB, swap_free_mib * MIB, 2000 * MIB };

	return lines_emergency(&(struct daemon_policy){ .config = config }, &room);
}

TEST(earlyooms_flags_have_its_meanings)
{
	assert_int_equal(overridden("30", NULL, NULL, NULL).kill_reserve_bytes, 150 * MIB);
	assert_int_equal(overridden("20,18", NULL, NULL, NULL).kill_reserve_bytes, 180 * MIB);
	assert_int_equal(overridden("2.5", NULL, NULL, NULL).reserve_bytes, 25 * MIB);
	assert_int_equal(overridden("30", "204800", NULL, NULL).reserve_bytes, 200 * MIB);
	assert_int_equal(overridden("10", "204800", NULL, NULL).reserve_bytes, 100 * MIB);

	assert_true(acts_at(overridden(NULL, NULL, "100", NULL), 100, 2000));
	assert_false(acts_at(overridden(NULL, NULL, "100", NULL), 110, 0));
	assert_true(acts_at(overridden(NULL, NULL, "20", NULL), 10, 400));
	assert_false(acts_at(overridden(NULL, NULL, "20", NULL), 10, 410));
	assert_false(acts_at(overridden(NULL, NULL, "20", "307200"), 10, 310));
	assert_true(acts_at(overridden(NULL, NULL, NULL, "307200"), 10, 300));
}

RUN_TESTS(T(the_brake_is_armed_two_polls_before_the_reserve_and_stops_nothing),
	  T(a_brake_that_the_measurement_does_not_bear_out_is_lifted),
	  T(one_victim_goes_at_a_time_and_the_others_wait_for_its_memory),
	  T(sigkill_comes_after_the_grace_or_early_and_a_survivor_is_given_up),
	  T(growth_outranks_size_and_oom_score_adj),
	  T(a_service_goes_whole_unless_one_process_causes_most_of_its_growth),
	  T(a_runner_has_the_first_turn_with_its_own_job),
	  T(idle_processes_are_spared_for_tmpfs_but_not_for_an_excluded_grower),
	  T(files_that_outlive_a_victim_do_not_cost_the_next_in_rank),
	  T(with_nothing_growing_a_passing_shortage_costs_nobody),
	  T(with_swap_to_spare_only_lasting_thrashing_stops_anything),
	  T(earlyooms_flags_have_its_meanings))
