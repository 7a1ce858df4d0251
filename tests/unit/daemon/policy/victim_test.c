/* Whom the daemon's policy blames. Sizes are MiB, and times ms. */
#include <string.h>

#include "daemon/policy/fake_host.h"

#define APP "/system.slice/app.service"
#define SESSION "/user.slice/user-7.slice/session-1.scope"
#define ID "3f2a9c1b7d4e00112233445566778899aabbccddeeff00112233445566778899"
#define CONTAINER "/system.slice/docker-" ID ".scope"

static struct fake_process *database;

/* An idle database of 300 MiB, on a host that has 300 more before its reserve. */
static struct fake_host *host_with_database(void)
{
	struct fake_host *host = fake_host_new(400);

	database = fake_start(host, "/system.slice/db.service", "db", NULL, 300);
	fake_wake(host, 100);
	return host;
}

/* Starts children that grow by turns, until a stop. */
static struct candidate run_children(struct fake_host *host, const char *cgroup,
				     const struct fake_process *parent, size_t count)
{
	struct fake_process *children = &host->processes[host->process_count];
	uint64_t stops = host->counts[DAEMON_STOP];

	for (size_t i = 0; i < count; i++)
		fake_start(host, cgroup, "worker", parent, 0);
	for (size_t i = 0; host->counts[DAEMON_STOP] == stops; i++) {
		fake_grow(host, &children[i % count], 1);
		fake_wake(host, 5);
	}
	assert_false(database->was_stopped);
	return host->last[DAEMON_STOP].candidate;
}

static size_t count_stopped(const struct fake_host *host)
{
	size_t count = 0;

	for (size_t i = 0; i < host->process_count; i++)
		count += host->processes[i].was_stopped;
	return count;
}

TEST(growth_outranks_size_and_oom_score_adj)
{
	struct fake_host *host = host_with_database();
	struct fake_process *grower = fake_start(host, APP, "app", NULL, 0);

	fake_start(host, "/", "tiny", NULL, 10)->record.weight = 1300;
	assert_int_equal(fake_run_away(host, grower, 5).pid, grower->record.pid);
	assert_int_equal(count_stopped(host), 1);
	assert_string_equal(host->last[DAEMON_RUNNER_UP].candidate.name, "tiny");
	assert_int_equal(host->counts[DAEMON_RUNNER_UP], 2);
}

TEST(a_database_that_has_just_loaded_does_not_pay_for_the_runaway_after_it)
{
	struct fake_host *host = fake_host_new(800);
	struct fake_process *grower = fake_start(host, APP, "app", NULL, 0);

	database = fake_start(host, "/system.slice/db.service", "db", NULL, 0);
	for (int mib = 0; mib < 600; mib += 10) {
		fake_grow(host, database, 10);
		fake_wake(host, 20);
	}
	assert_int_equal(fake_run_away(host, grower, 10).pid, grower->record.pid);
}

TEST(a_database_that_has_just_loaded_does_not_pay_for_the_files_that_a_victim_has_left)
{
	struct fake_host *host = fake_host_new(900);
	struct fake_process *writer = fake_start(host, APP, "writer", NULL, 0);

	database = fake_start(host, "/system.slice/db.service", "db", NULL, 0);
	for (int mib = 0; mib < 600; mib += 50) {
		fake_grow(host, database, 50);
		fake_wake(host, 10);
	}
	while (writer->is_alive) {
		fake_write_shmem(host, writer, 10);
		fake_wake(host, 10);
	}
	fake_wait(host, 200);
	host->room.available_bytes -= 40 * MIB;
	fake_wait(host, 3000);
	assert_false(database->was_stopped);
}

TEST(a_large_idle_process_is_no_member_of_a_swarm_that_has_its_name)
{
	struct fake_host *host = fake_host_new(900);

	database = fake_start(host, SESSION, "python3", NULL, 0);
	for (int mib = 0; mib < 600; mib += 50) {
		fake_grow(host, database, 50);
		fake_wake(host, 10);
	}
	while (!host->counts[DAEMON_STOP]) {
		fake_grow(host, fake_start(host, SESSION, "python3", NULL, 0), 5);
		fake_wake(host, 10);
	}
	assert_false(database->was_stopped);
	assert_true(count_stopped(host) > 30);
}

TEST(a_process_that_takes_the_same_memory_again_and_again_does_not_pay_for_a_young_leak)
{
	struct fake_host *host = fake_host_new(250);
	struct fake_process *leaker = fake_start(host, APP, "leaker", NULL, 0),
			    *busy = fake_start(host, "/busy.service", "busy", NULL, 1);

	for (int i = 0; !host->counts[DAEMON_STOP]; i++) {
		fake_grow(host, busy, i % 5 == 4 ? -120 : 30);
		fake_grow(host, leaker, 0.2);
		fake_wake(host, 20);
	}
	assert_string_equal(host->last[DAEMON_STOP].candidate.name, "leaker");
}

TEST(a_process_that_runs_away_below_its_old_peak_is_still_stopped_in_time)
{
	struct fake_host *host = fake_host_new(900);
	struct fake_process *grower = fake_start(host, APP, "app", NULL, 1);

	fake_grow(host, grower, 700);
	fake_wake(host, 100);
	fake_grow(host, grower, -700);
	fake_wake(host, 100);
	host->room.available_bytes = 300 * MIB;
	assert_string_equal(fake_run_away(host, grower, 5).name, "app");
}

TEST(a_service_goes_whole_unless_one_process_causes_most_of_its_growth)
{
	struct fake_host *host = host_with_database();
	struct fake_process *parent = fake_start(host, APP, "app", NULL, 5);
	struct candidate victim;

	parent->record.started_by_systemd = true;
	victim = run_children(host, APP, parent, 4);
	assert_int_equal(victim.kind, VICTIM_SERVICE);
	assert_int_equal(victim.processes, 5);
	assert_int_equal(victim.main_pid, parent->record.pid);

	host = host_with_database();
	parent = fake_start(host, APP, "app", NULL, 5);
	parent->record.started_by_systemd = true;
	fake_start(host, APP, "worker", parent, 20);
	victim = run_children(host, APP, parent, 1);
	assert_int_equal(count_stopped(host), 1);
	assert_int_equal(victim.left_parent, parent->record.pid);
	assert_int_equal(victim.main_pid, 0);
}

TEST(stop_whole_and_oom_group_take_the_parent_too)
{
	for (int is_configured = false; is_configured <= true; is_configured++) {
		struct fake_host *host = host_with_database();

		fake_cgroup(host, APP)->configured_whole = is_configured;
		fake_cgroup(host, APP)->oom_group = !is_configured;
		assert_int_equal(run_children(host, APP "/workers",
					      fake_start(host, APP "/main", "app", NULL, 5), 1)
					 .kind,
				 VICTIM_SERVICE);
		assert_int_equal(count_stopped(host), 2);
	}
}

TEST(a_slurm_job_goes_whole_but_for_slurmstepd)
{
	struct fake_host *host = host_with_database();
	struct fake_process *stepd = fake_start(
		host, "/system.slice/slurmstepd.scope/job_4/step_0/slurm", "slurmstepd", NULL, 5);

	fake_start(host, "/system.slice/slurmstepd.scope/job_4/step_0/user/task_1", "idle", stepd,
		   5);
	assert_int_equal(run_children(host,
				      "/system.slice/slurmstepd.scope/job_4/step_0/user/task_0",
				      stepd, 1)
				 .kind,
			 VICTIM_SLURM_JOB);
	assert_int_equal(count_stopped(host), 2);
	assert_false(stepd->was_stopped);
}

TEST(cron_sshd_and_a_containers_init_outlive_their_job)
{
	static const char *const supervisors[][2] = { { "/system.slice/cron.service", "cron" },
						      { "/system.slice/ssh.service", "sshd" },
						      { CONTAINER, "tini" },
						      { "/", "cron" } };

	for (size_t i = 0; i < ARRAY_SIZE(supervisors); i++) {
		struct fake_host *host = host_with_database();
		const char *cgroup = supervisors[i][0];
		struct fake_process *supervisor =
			fake_start(host, cgroup, supervisors[i][1], NULL, 2);

		fake_start(host, cgroup, "worker", supervisor, 20);
		assert_int_equal(
			run_children(host, cgroup, fake_start(host, cgroup, "sh", supervisor, 1), 4)
				.processes,
			5);
		assert_false(supervisor->was_stopped);
		assert_int_equal(count_stopped(host), 5);
	}
}

TEST(crons_unit_keeps_its_main_process_whatever_that_is_called)
{
	struct fake_host *host = host_with_database();
	struct fake_process *cron =
		fake_start(host, "/system.slice/cron.service", "busybox", NULL, 2);

	assert_string_equal(run_children(host, "/system.slice/cron.service", cron, 4).name,
			    "worker");
	assert_false(cron->was_stopped);
}

TEST(a_swarm_goes_together_and_the_terminals_shell_stays)
{
	struct fake_host *host = host_with_database();
	struct fake_process *shell = fake_start(host, SESSION, "bash", NULL, 3);
	struct fake_process *editor = fake_start(host, SESSION, "vim", shell, 30);

	shell->record.has_terminal = true;
	assert_int_equal(run_children(host, SESSION, shell, 150).processes, 150);
	assert_false(shell->was_stopped || editor->was_stopped);
}

TEST(a_container_with_a_cgroup_for_each_worker_goes_whole)
{
	struct fake_host *host = host_with_database();

	for (int i = 0; !host->counts[DAEMON_STOP]; i++) {
		char cgroup[128];

		snprintf(cgroup, sizeof(cgroup), CONTAINER "/worker-%d", i);
		fake_grow(host, fake_start(host, cgroup, "worker", NULL, 0), 8);
		fake_wake(host, 200);
	}
	assert_string_equal(host->last[DAEMON_STOP].candidate.cgroup, CONTAINER);
	assert_int_equal(count_stopped(host), host->process_count - 1);
}

TEST(full_sockets_are_blamed_on_their_service_whoever_fills_them)
{
	for (int sends = false; sends <= true; sends++) {
		struct fake_host *host = host_with_database();
		struct fake_process *app = fake_start(host, APP, "app", NULL, 1);

		while (!host->counts[DAEMON_STOP]) {
			fake_fill_sockets(host, APP, sends ? app : NULL, 2);
			fake_wake(host, 20);
		}
		assert_true(app->was_stopped && count_stopped(host) == 1);
	}
}

TEST(a_parent_does_not_pay_for_new_sockets_because_an_ended_child_once_used_many)
{
	struct fake_host *host = fake_host_new(200);
	struct fake_process *shell = fake_start(host, APP, "sh", NULL, 1),
			    *copier = fake_start(host, APP, "copier", shell, 1),
			    *leaker = fake_start(host, APP, "leaker", shell, 1);

	fake_wake(host, 100);
	copier->record.raw.allocated_bytes[POOL_KERNEL] = 50 * GIB;
	fake_wait(host, 30000);
	fake_exit(host, copier);
	while (!host->counts[DAEMON_STOP]) {
		fake_fill_sockets(host, APP, leaker, 2);
		fake_wake(host, 20);
	}
	assert_true(leaker->was_stopped);
	assert_false(shell->was_stopped);
}

TEST(what_a_victim_frees_does_not_hide_the_growth_of_its_sibling)
{
	struct fake_host *host = fake_host_new(900);
	struct fake_process *first = fake_start(host, APP, "first", NULL, 1),
			    *second = fake_start(host, APP, "second", NULL, 1);

	fake_wake(host, 100);
	fake_fill_sockets(host, APP, first, 200);
	fake_fill_sockets(host, APP, second, 200);
	fake_wake(host, 20);
	first->was_stopped = true;
	fake_fill_sockets(host, APP, NULL, -100);
	fake_wake(host, 20);
	fake_exit(host, first);
	fake_fill_sockets(host, APP, NULL, -100);
	fake_wake(host, 20);
	assert_int_equal(host->scan.process_count, 1);
	assert_in_range(host->scan.processes[0].figures.growth_bytes, 195 * MIB, 201 * MIB);
}

TEST(a_loop_of_short_writers_is_stopped_with_or_without_cgroups)
{
	static const char *const cgroups[] = { APP, "/" };
	static const int file_mib[] = { 4, 40 };

	for (size_t i = 0; i < 4; i++) {
		struct fake_host *host = host_with_database();
		struct fake_process *loop = fake_start(host, cgroups[i % 2], "sh", NULL, 1);

		while (loop->is_alive) {
			struct fake_process *dd = fake_start(host, cgroups[i % 2], "dd", loop, 0);

			for (int mib = 0; dd->is_alive && mib < file_mib[i / 2]; mib += 2) {
				fake_write_shmem(host, dd, 2);
				fake_wake(host, 10);
			}
			if (dd->is_alive)
				fake_exit(host, dd);
			fake_wait(host, 200);
		}
		assert_false(database->was_stopped);
		assert_int_equal(host->counts[DAEMON_STOP], 1);
	}
}

TEST(a_stop_that_does_not_help_moves_up_the_tree)
{
	struct fake_host *host = host_with_database();
	struct fake_process *loop = fake_start(host, APP, "sh", NULL, 1);

	while (loop->is_alive) {
		struct fake_process *writer = fake_start(host, APP, "cp", loop, 0);

		while (writer->is_alive) {
			fake_write_shmem(host, writer, 2);
			fake_wake(host, 10);
		}
	}
	assert_int_equal(host->counts[DAEMON_STOP], 2);
	assert_false(database->was_stopped);
}

/* Two services grow alike, and the first has a head start. Returns the name of the victim. */
static const char *victim_of_two(struct cgroup_record first, struct cgroup_record second)
{
	struct fake_host *host = host_with_database();
	struct fake_process *growers[] = { fake_start(host, "/first.service", "first", NULL, 0),
					   fake_start(host, "/second.service", "second", NULL, 0) };
	const struct cgroup_record *wanted[] = { &first, &second };

	for (size_t i = 0; i < 2; i++) {
		struct cgroup_record *cgroup = &host->cgroups[growers[i]->record.cgroup];

		cgroup->configured = wanted[i]->configured;
		cgroup->oomd_avoid = wanted[i]->oomd_avoid;
		cgroup->oomd_omit = wanted[i]->oomd_omit;
		cgroup->owner_uid = wanted[i]->owner_uid;
	}
	fake_grow(host, growers[0], 80);
	for (int i = 0; !host->counts[DAEMON_STOP] && host->room.available_bytes > 10 * MIB; i++) {
		fake_grow(host, growers[i % 2], 2);
		fake_wake(host, 10);
	}
	return host->last[DAEMON_STOP].candidate.name;
}

TEST(the_operators_preferences_decide_between_growers)
{
	const struct cgroup_record plain = { 0 }, never = { .configured = PREFERENCE_NEVER };
	const struct cgroup_record last = { .configured = PREFERENCE_LAST };

	assert_string_equal(victim_of_two(plain, plain), "first");
	assert_string_equal(victim_of_two(never, plain), "second");
	assert_string_equal(victim_of_two(last, plain), "second");
	assert_string_equal(victim_of_two(never, last), "second");
	assert_string_equal(victim_of_two(never, never), "");
	assert_string_equal(
		victim_of_two(plain, (struct cgroup_record){ .configured = PREFERENCE_FIRST }),
		"second");
}

TEST(systemds_preference_counts_only_on_roots_cgroups)
{
	const struct cgroup_record plain = { 0 };

	assert_string_equal(victim_of_two((struct cgroup_record){ .oomd_avoid = true }, plain),
			    "second");
	assert_string_equal(victim_of_two((struct cgroup_record){ .oomd_omit = true }, plain),
			    "second");
	assert_string_equal(
		victim_of_two((struct cgroup_record){ .oomd_omit = true, .owner_uid = 7 }, plain),
		"first");
}

TEST(prefer_takes_an_idle_process_and_avoid_only_delays_a_grower)
{
	struct fake_host *host = host_with_database();
	struct fake_process *lamb = fake_start(host, "/", "lamb", NULL, 10),
			    *grower = fake_start(host, "/", "grower", NULL, 0);

	lamb->record.preferred = true;
	grower->record.avoided = true;
	assert_string_equal(fake_run_away(host, grower, 5).name, "lamb");
	assert_string_equal(fake_run_away(host, grower, 5).name, "grower");
}

TEST(the_process_group_goes_too_if_asked)
{
	struct fake_host *host = host_with_database();
	struct fake_process *grower = fake_start(host, SESSION, "sort", NULL, 0);

	host->policy.config.takes_process_group = true;
	grower->record.process_group =
		fake_start(host, SESSION, "cat", NULL, 1)->record.process_group = 7;
	fake_start(host, SESSION, "other", NULL, 1)->record.process_group = 8;
	assert_int_equal(fake_run_away(host, grower, 5).processes, 2);
}

RUN_TESTS(T(growth_outranks_size_and_oom_score_adj),
	  T(a_database_that_has_just_loaded_does_not_pay_for_the_runaway_after_it),
	  T(a_database_that_has_just_loaded_does_not_pay_for_the_files_that_a_victim_has_left),
	  T(a_large_idle_process_is_no_member_of_a_swarm_that_has_its_name),
	  T(a_process_that_takes_the_same_memory_again_and_again_does_not_pay_for_a_young_leak),
	  T(a_process_that_runs_away_below_its_old_peak_is_still_stopped_in_time),
	  T(a_service_goes_whole_unless_one_process_causes_most_of_its_growth),
	  T(stop_whole_and_oom_group_take_the_parent_too),
	  T(a_slurm_job_goes_whole_but_for_slurmstepd),
	  T(cron_sshd_and_a_containers_init_outlive_their_job),
	  T(crons_unit_keeps_its_main_process_whatever_that_is_called),
	  T(a_swarm_goes_together_and_the_terminals_shell_stays),
	  T(a_container_with_a_cgroup_for_each_worker_goes_whole),
	  T(full_sockets_are_blamed_on_their_service_whoever_fills_them),
	  T(a_parent_does_not_pay_for_new_sockets_because_an_ended_child_once_used_many),
	  T(what_a_victim_frees_does_not_hide_the_growth_of_its_sibling),
	  T(a_loop_of_short_writers_is_stopped_with_or_without_cgroups),
	  T(a_stop_that_does_not_help_moves_up_the_tree),
	  T(the_operators_preferences_decide_between_growers),
	  T(systemds_preference_counts_only_on_roots_cgroups),
	  T(prefer_takes_an_idle_process_and_avoid_only_delays_a_grower),
	  T(the_process_group_goes_too_if_asked))
