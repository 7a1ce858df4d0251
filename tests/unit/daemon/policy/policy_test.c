/* When the daemon's policy acts, and the steps of a stop. Sizes are MiB, and times ms. */
#include "cli/daemon/earlyoom.h"
#include "daemon/policy/fake_host.h"

/* A process that has just grown by this much. The room stays as it was. */
static struct fake_process *grower(struct fake_host *host, double mib)
{
	struct fake_process *process = fake_start(host, "/", "grower", NULL, 0);
	uint64_t grown_bytes = host->grown_bytes;

	host->room.available_bytes += (uint64_t)mib * MIB;
	fake_grow(host, process, mib);
	host->grown_bytes = grown_bytes;
	return process;
}

/* The daemon has taken its first scan, far from the reserve. */
static struct fake_host *watched_host(uint64_t available_mib)
{
	struct fake_host *host = fake_host_new(900);

	fake_wake(host, 100);
	host->grown_bytes = (900 - available_mib) * MIB;
	host->room.available_bytes = available_mib * MIB;
	return host;
}

static struct fake_host *host_with_lingering_victim(void)
{
	struct fake_host *host = watched_host(100);

	host->victims_linger = true;
	grower(host, 300);
	fake_wake(host, 20);
	assert_int_equal(host->counts[DAEMON_STOPPED], 1);
	return host;
}

TEST(the_brake_is_armed_two_polls_before_the_reserve_and_stops_nothing)
{
	struct fake_host *host = watched_host(500);
	struct fake_process *process = grower(host, 400);

	host->grown_bytes = 0;
	fake_grow(host, process, 100);
	fake_wake(host, 100);
	assert_int_equal(host->last[DAEMON_GRANT].reason, DAEMON_NO_REASON);

	fake_grow(host, process, 110);
	fake_wake(host, 100);
	assert_int_equal(host->last[DAEMON_GRANT].reason, DAEMON_PROJECTION);
	assert_int_equal(host->last[DAEMON_GRANT].line_distance_bytes, 190 * MIB);

	fake_wait(host, 1500);
	assert_int_equal(host->last[DAEMON_GRANT].reason, DAEMON_NO_REASON);
	assert_int_equal(host->counts[DAEMON_STOP], 0);
	assert_true(daemon_policy_interval_ns(&host->policy) > SECOND_NS);
}

TEST(a_brake_that_the_measurement_does_not_bear_out_is_lifted)
{
	struct fake_host *host = watched_host(130);

	grower(host, 500);
	fake_see(host, (struct daemon_observation){ .kind = DAEMON_SAW_BRAKE });
	fake_wake(host, 1);
	assert_int_equal(host->counts[DAEMON_RESUME], 1);
	assert_int_equal(host->counts[DAEMON_STOP], 0);
}

TEST(one_victim_goes_at_a_time_and_the_others_wait_for_its_memory)
{
	struct fake_host *host = watched_host(100);
	struct fake_process *first = grower(host, 300);

	grower(host, 200);
	host->victims_linger = true;
	fake_see(host, (struct daemon_observation){ .kind = DAEMON_SAW_BRAKE });
	fake_wait(host, 1000);
	assert_int_equal(host->counts[DAEMON_RESUME] + host->counts[DAEMON_KILL], 0);

	host->victims_linger = false;
	fake_exit(host, first);
	fake_wait(host, 3000);
	assert_int_equal(host->counts[DAEMON_STOP], 1);
	assert_int_equal(host->last[DAEMON_GONE].candidate.pid, first->record.pid);
	assert_int_equal(host->counts[DAEMON_RESUME], 1);
}

TEST(sigkill_comes_after_the_grace_or_early_and_a_survivor_is_given_up)
{
	struct fake_host *host = host_with_lingering_victim();
	struct fake_process *next;

	host->left_bytes = 326 * MIB;
	fake_wake(host, 20);
	assert_int_equal(host->last[DAEMON_KILLED].reason, DAEMON_KILL_LINE);

	host = host_with_lingering_victim();
	fake_see(host, (struct daemon_observation){ .kind = DAEMON_SAW_KILL });
	assert_int_equal(host->last[DAEMON_KILLED].reason, DAEMON_KILL_LINE);

	host = host_with_lingering_victim();
	host->room.available_bytes = 49 * MIB;
	fake_wake(host, 20);
	assert_int_equal(host->last[DAEMON_KILLED].reason, DAEMON_CRITICAL);

	host = host_with_lingering_victim();
	fake_wait(host, 2100);
	assert_int_equal(host->last[DAEMON_KILLED].reason, DAEMON_GRACE);
	fake_wait(host, 1900);
	next = grower(host, 200);
	fake_wait(host, 200);
	assert_int_equal(host->last[DAEMON_SURVIVOR].candidate.pid, host->processes[0].record.pid);
	assert_int_equal(host->last[DAEMON_STOP].candidate.pid, next->record.pid);
}

TEST(a_stop_is_reported_only_if_a_signal_was_sent)
{
	struct fake_host *host = watched_host(100);

	grower(host, 300);
	host->outcome = (struct signal_outcome){ .failed = 1, .error = EPERM };
	fake_wake(host, 20);
	assert_int_equal(host->counts[DAEMON_STOPPED], 0);
	assert_int_equal(host->last[DAEMON_NOT_SENT].outcome.error, EPERM);
	assert_false(daemon_policy_is_stopping(&host->policy));

	/* Trying again at once would fill the log. */
	fake_wait(host, 500);
	assert_int_equal(host->counts[DAEMON_STOP], 1);
}

TEST(a_runner_has_the_first_turn_with_its_own_job)
{
	struct fake_host *host = watched_host(100);
	struct fake_process *reaper = fake_start(host, "/", "hw-reaper", NULL, 0),
			    *job = grower(host, 400);

	job->record.reaper_pid = reaper->record.pid;
	fake_wait(host, 900);
	assert_int_equal(host->counts[DAEMON_STOP], 0);

	fake_grow(host, job, 25);
	fake_wake(host, 10);
	assert_int_equal(host->last[DAEMON_STOP].candidate.kind, VICTIM_JOB);
	assert_int_equal(host->last[DAEMON_STOP].candidate.group, reaper->record.pid);
	assert_false(reaper->was_stopped);
}

TEST(idle_processes_pay_neither_for_tmpfs_nor_for_an_excluded_grower)
{
	struct fake_host *host = fake_host_new(95);
	struct fake_process *excluded = fake_start(host, "/", "excluded", NULL, 10);

	fake_start(host, "/", "idle", NULL, 200);
	excluded->record.excluded = true;
	host->room.shmem_bytes = 600 * MIB;
	fake_wait(host, 10000);
	assert_int_equal(host->counts[DAEMON_SPARE], 1);
	assert_int_equal(host->last[DAEMON_SPARE].reason, DAEMON_SHMEM);

	host->room.pressure = 2000;
	for (int mib = 0; mib < 90; mib++) {
		fake_grow(host, excluded, 1);
		fake_wake(host, 100);
	}
	assert_int_equal(host->counts[DAEMON_STOP], 0);
	assert_int_equal(host->last[DAEMON_SPARE].reason, DAEMON_PROTECTED);
	assert_string_equal(host->last[DAEMON_SPARE].candidate.name, "excluded");
}

TEST(files_that_outlive_a_victim_cost_neither_its_shell_nor_the_next_in_rank)
{
	struct fake_host *host = fake_host_new(400);
	struct fake_process *shell = fake_start(host, "/", "bash", NULL, 2);
	struct fake_process *writer = fake_start(host, "/", "cp", shell, 1);
	struct fake_process *next = fake_start(host, "/", "next", shell, 10);

	shell->record.has_terminal = true;
	while (!host->counts[DAEMON_STOP]) {
		fake_write_shmem(host, writer, 5);
		fake_wake(host, 20);
	}
	fake_grow(host, next, 10);
	fake_wait(host, 3000);
	assert_int_equal(host->counts[DAEMON_STOP], 1);
	assert_int_equal(host->last[DAEMON_SPARE].reason, DAEMON_SHMEM);

	assert_int_equal(fake_run_away(host, next, 2).pid, next->record.pid);
	assert_false(shell->was_stopped);
}

TEST(a_host_that_is_tight_but_steady_loses_nothing)
{
	static const uint64_t available_mib[] = { 95, 40, 10 };

	for (size_t i = 0; i < ARRAY_SIZE(available_mib); i++) {
		struct fake_host *host = fake_host_new(available_mib[i]);
		struct fake_process *large = fake_start(host, "/db.service", "db", NULL, 700);

		for (int second = 0; second < 600; second++) {
			fake_grow(host, large, second % 2 ? -2 : 2);
			fake_wake(host, 1000);
			if (second == 300)
				fake_restart_daemon(host, true);
		}
		assert_int_equal(host->counts[DAEMON_STOP], 0);
	}
}

TEST(a_large_host_far_inside_its_reserve_allows_for_ordinary_movement)
{
	struct fake_host *host = fake_host_new(200);
	struct fake_process *large = fake_start(host, "/db.service", "db", NULL, 60000);

	host->policy.config.total_bytes = 64 * GIB;
	host->policy.config.reserve_bytes = GIB;
	for (int second = 0; second < 60; second++) {
		fake_grow(host, large, second % 2 ? -30 : 30);
		fake_wake(host, 1000);
	}
	assert_int_equal(host->counts[DAEMON_STOP], 0);
	assert_string_equal(fake_run_away(host, fake_start(host, "/", "runaway", NULL, 0), 5).name,
			    "runaway");
}

TEST(an_idle_process_goes_only_if_the_host_stalls_and_that_ends_the_shortage)
{
	struct fake_host *host = fake_host_new(5);

	fake_start(host, "/", "small", NULL, 60);
	host->room.pressure = 2000;
	fake_wait(host, 5000);
	assert_int_equal(host->counts[DAEMON_STOP], 0);

	host = fake_host_new(5);
	fake_start(host, "/", "large", NULL, 600);
	fake_wait(host, 5000);
	assert_int_equal(host->counts[DAEMON_STOP], 0);
	host->room.pressure = 2000;
	fake_wait(host, 2000);
	assert_string_equal(host->last[DAEMON_STOP].candidate.name, "large");
}

/* Little is available for 40 s while swap fills. The pressure reaches its peak after 20 s. */
static uint64_t stop_second_under_pressure(uint64_t peak_percent, uint64_t available_mib)
{
	struct fake_host *host = fake_host_new(available_mib);
	struct fake_process *process = fake_start(host, "/", "thrasher", NULL, 0);
	uint64_t tenth;

	host->room.swap_total_bytes = 4000 * MIB;
	for (tenth = 1; tenth <= 400 && !host->counts[DAEMON_STOP]; tenth++) {
		fake_grow(host, process, 5);
		host->room.available_bytes = available_mib * MIB;
		host->room.swap_free_bytes = (4000 - 5 * tenth) * MIB;
		host->room.pressure = peak_percent * MIN(tenth, 200) / 2;
		fake_wake(host, 100);
	}
	return host->last[DAEMON_STOP].reason == DAEMON_THRASHING ? tenth / 10 :
								    host->counts[DAEMON_STOP];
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
	struct daemon_config config = fake_host_new(0)->policy.config;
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
	  T(a_stop_is_reported_only_if_a_signal_was_sent),
	  T(a_runner_has_the_first_turn_with_its_own_job),
	  T(idle_processes_pay_neither_for_tmpfs_nor_for_an_excluded_grower),
	  T(files_that_outlive_a_victim_cost_neither_its_shell_nor_the_next_in_rank),
	  T(a_host_that_is_tight_but_steady_loses_nothing),
	  T(a_large_host_far_inside_its_reserve_allows_for_ordinary_movement),
	  T(an_idle_process_goes_only_if_the_host_stalls_and_that_ends_the_shortage),
	  T(with_swap_to_spare_only_lasting_thrashing_stops_anything),
	  T(earlyooms_flags_have_its_meanings))
