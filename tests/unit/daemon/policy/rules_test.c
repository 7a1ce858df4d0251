/* Each rule that chooses a victim among real services. Sizes are MiB, and times ms. */
#include <string.h>

#include "daemon/messages.h"
#include "daemon/policy/fake_host.h"

#define APP "/system.slice/app.service"
#define DB "/system.slice/db.service"
#define SESSION "/user.slice/user-7.slice/session-1.scope"
#define CONTAINER \
	"/system.slice/docker-3f2a9c1b7d4e00112233445566778899aabbccddeeff00112233445566778899.scope"
#define SPARE_POD "/kubepods.slice/kubepods-besteffort.slice/spare.scope"
#define SURE_POD "/kubepods.slice/sure.scope"

static struct fake_process *database;

static struct fake_host *host_with_database(uint64_t available_mib)
{
	struct fake_host *host = fake_host_new(available_mib);

	database = fake_start(host, DB, "db", NULL, 400);
	fake_wake(host, 100);
	return host;
}

/* Grows the process by that much, or until it is stopped, in steps of 2. */
static void grow_by(struct fake_host *host, struct fake_process *process, int mib)
{
	for (; mib > 0; mib -= 2) {
		fake_grow(host, process, 2);
		fake_wake(host, 20);
	}
}

static void assert_logged(const struct fake_host *host, enum daemon_action_kind kind,
			  const char *part)
{
	bool armed = false;
	AUTO_FREE char *text = daemon_message_text(&host->last[kind], &host->policy.config, &armed);

	if (!strstr(text, part))
		fail_msg("'%s' lacks '%s'", text, part);
}

/* The host has 80 available, and a job stalls at its limit. */
static struct fake_host *stall_with(uint64_t database_pressure)
{
	struct fake_host *host = fake_host_new(80);

	host->policy.config.reserve_bytes = 20 * MIB;
	fake_start(host, DB, "db", NULL, 400);
	fake_start(host, "/system.slice/job.service", "job", NULL, 3);
	fake_cgroup(host, "/system.slice/job.service")->is_at_limit = true;
	fake_cgroup(host, "/system.slice/job.service")->pressure = 9000;
	fake_cgroup(host, "/system.slice")->pressure = host->room.pressure = 9000;
	fake_cgroup(host, DB)->pressure = database_pressure;
	fake_wait(host, 60000);
	return host;
}

TEST(a_stall_at_a_cgroups_own_limit_is_not_the_hosts_and_hides_none)
{
	struct fake_host *host = stall_with(0);

	assert_int_equal(host->counts[DAEMON_STOP], 0);
	assert_int_equal(host->counts[DAEMON_SPARE], 1);
	assert_logged(host, DAEMON_SPARE, "job.service stalling at its own limit");

	assert_int_equal(stall_with(6000)->last[DAEMON_STOP].candidate.rule, RULE_LARGEST);
}

TEST(a_fork_bomb_goes_whole_though_its_members_have_lost_their_parents)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *shell = fake_start(host, SESSION, "bash", NULL, 3), *parent = shell;

	shell->record.has_terminal = true;
	while (!host->counts[DAEMON_STOP]) {
		parent = fake_start(host, SESSION, "bash", host->process_count % 3 ? parent : NULL,
				    0);
		parent->record.has_terminal = parent->record.is_fork = true;
		fake_grow(host, parent, 1);
		fake_wake(host, 5);
	}
	assert_int_equal(host->last[DAEMON_STOP].candidate.processes, host->process_count - 2);
	assert_false(shell->was_stopped || database->was_stopped);
}

TEST(a_fork_bomb_goes_whole_though_one_branch_has_most_of_it)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *bomb = fake_start(host, SESSION, "bash", NULL, 1);

	for (size_t i = 0; !host->counts[DAEMON_STOP]; i++) {
		struct fake_process *child = fake_start(host, SESSION, "bash", bomb + i / 2, 0);

		child->record.is_fork = true;
		fake_grow(host, child, 1);
		fake_wake(host, 5);
	}
	assert_int_equal(host->last[DAEMON_STOP].candidate.processes, host->process_count - 1);
}

TEST(a_swarm_is_named_after_its_members_though_their_shell_has_grown_last)
{
	struct fake_host *host = host_with_database(204);
	struct fake_process *shell = fake_start(host, SESSION, "sh", NULL, 1);

	for (int i = 0; i < 50; i++)
		grow_by(host, fake_start(host, SESSION, "child", shell, 0), 2);
	assert_string_equal(fake_run_away(host, shell, 4).name, "child");
	assert_int_equal(host->last[DAEMON_STOP].candidate.processes, 51);
}

TEST(a_service_goes_without_small_newcomers_that_have_its_name)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *other = fake_start(host, "/system.slice/b.service", "java", NULL, 0);

	grow_by(host, other, 10);
	while (!host->counts[DAEMON_STOP])
		grow_by(host, fake_start(host, APP, "java", NULL, 0), 10);
	assert_string_equal(host->last[DAEMON_STOP].candidate.cgroup, APP);
	assert_true(other->is_alive);
}

TEST(the_holder_of_deleted_files_goes_and_not_their_writer)
{
	static const uint64_t step_ms[] = { 20, 60000 };

	for (size_t i = 0; i < ARRAY_SIZE(step_ms); i++) {
		struct fake_host *host = host_with_database(400);
		struct fake_process *writer = fake_start(host, APP, "writer", NULL, 5);
		struct fake_process *holder = fake_start(host, "/ship.service", "shipper", NULL, 2);
		struct holding *logs = fake_hold(host, holder, 1, APP);

		for (uint64_t mib = 2; !host->counts[DAEMON_STOP]; mib += 2) {
			fake_write_shmem(host, writer, 2);
			logs->bytes = mib / 70 * 70 * MIB;
			fake_wake(host, step_ms[i]);
		}
		fake_wait(host, 3000);
		assert_true(holder->was_stopped && writer->is_alive);
		assert_int_equal(host->last[DAEMON_STOP].candidate.usage_bytes, 282 * MIB);
		assert_logged(host, DAEMON_STOPPED, "deleted files");
	}
}

TEST(shared_memory_is_freed_only_with_its_last_holder)
{
	for (int is_whole = false; is_whole <= true; is_whole++) {
		struct fake_host *host = host_with_database(300);
		struct fake_process *server = fake_start(host, APP, "server", NULL, 5);
		struct fake_process *worker = fake_start(host, APP, "worker", server, 0);

		fake_cgroup(host, APP)->oom_group = is_whole;
		fake_hold(host, server, 1, NULL)->bytes = 150 * MIB;
		fake_hold(host, worker, 1, NULL)->bytes = 150 * MIB;
		assert_int_equal(fake_run_away(host, worker, 2).usage_bytes,
				 (is_whole ? 355 : 200) * MIB);
	}
}

/* A pod that has 300 reserved grows by 500, beside an idle one of 200 that has nothing reserved. */
static void grow_pod(struct fake_host *host, uint64_t weight)
{
	struct fake_process *spare = fake_start(host, SPARE_POD, "spare", NULL, 200);
	struct fake_process *pod = fake_start(host, SURE_POD, "sure", NULL, 0);

	spare->record.weight = 2000;
	pod->record.weight = weight;
	grow_by(host, pod, 290);
	assert_true(spare->was_stopped && pod->is_alive);
	assert_int_equal(host->last[DAEMON_STOP].candidate.rule, RULE_RESERVATION);

	grow_by(host, pod, 210);
	assert_true(pod->was_stopped && database->is_alive);
	assert_int_equal(host->last[DAEMON_STOP].candidate.rule, RULE_GROWTH);
}

TEST(growth_within_memory_min_or_a_pods_request_costs_the_one_beyond_its_own)
{
	struct fake_host *host = host_with_database(300);

	fake_cgroup(host, "/kubepods.slice")->protection_bytes = 300 * MIB;
	fake_cgroup(host, SURE_POD)->protection_bytes = 300 * MIB;
	grow_pod(host, 1000);

	grow_pod(host_with_database(300), 1700);

	/* What the pod has yet to take of its reservation does not protect the other. */
	host = host_with_database(300);
	fake_cgroup(host, "/kubepods.slice")->protection_bytes = 600 * MIB;
	fake_cgroup(host, SURE_POD)->protection_bytes = 600 * MIB;
	fake_start(host, SPARE_POD, "spare", NULL, 200)->record.weight = 2000;
	assert_string_equal(
		fake_run_away(host, fake_start(host, SURE_POD, "sure", NULL, 0), 2).name, "spare");

	host = host_with_database(300);
	fake_cgroup(host, SURE_POD)->limit_bytes = 300 * MIB;
	fake_start(host, SPARE_POD, "spare", NULL, 200)->record.weight = 2000;
	fake_start(host, SURE_POD, "sure", NULL, 0)->record.weight = 3;
	assert_string_equal(fake_run_away(host, &host->processes[2], 2).name, "spare");
}

TEST(a_reservation_counts_only_as_far_as_the_parent_has_one)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *app = fake_start(host, "/a.slice/app.service", "app", NULL, 0);

	fake_cgroup(host, "/a.slice")->protection_bytes = 50 * MIB;
	fake_cgroup(host, "/a.slice/app.service")->protection_bytes = 300 * MIB;
	assert_int_equal(fake_run_away(host, app, 2).reserved_bytes, 50 * MIB);
	assert_true(app->was_stopped);
}

TEST(reserved_cgroups_are_judged_apart_whatever_their_parent_is_called)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *sure = fake_start(host, "/jobs/sure", "sure", NULL, 0);

	fake_start(host, "/jobs/spare", "spare", NULL, 200)->record.weight = 1500;
	fake_cgroup(host, "/jobs")->protection_bytes = 300 * MIB;
	fake_cgroup(host, "/jobs/sure")->protection_bytes = 300 * MIB;
	assert_string_equal(fake_run_away(host, sure, 2).name, "spare");
	assert_true(sure->is_alive);
}

TEST(a_snapshots_fork_goes_before_its_server)
{
	struct fake_host *host = fake_host_new(700);
	struct fake_process *server = fake_start(host, APP, "redis", NULL, 0), *fork;

	/* The server has been filling steadily, so its own score is the higher. */
	for (int mib = 0; mib < 500; mib += 5) {
		fake_grow(host, server, 5);
		fake_wake(host, 3000);
	}
	fork = fake_start(host, APP, "redis", server, 0);
	fork->record.is_snapshot = true;
	assert_int_equal(fake_run_away(host, fork, 2).processes, 1);
	assert_int_equal(host->last[DAEMON_KILLED].reason, DAEMON_SNAPSHOT);
	assert_true(fork->was_stopped && server->is_alive);
}

TEST(a_server_that_goes_alone_frees_nothing_that_its_fork_shares)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *server = fake_start(host, APP, "server", NULL, 100);

	fake_start(host, APP, "reader", server, 0)->record.shared_bytes = 100 * MIB;
	assert_int_equal(fake_run_away(host, server, 2).usage_bytes, 200 * MIB);
}

/* A backend fills a segment of that size, at ten times the pace of a leak beside it. */
static struct fake_process *warm_beside_leak(struct fake_host *host, uint64_t segment_mib)
{
	struct fake_process *backend = fake_start(host, DB, "backend", database, 5);
	struct fake_process *leaker = fake_start(host, APP, "leaker", NULL, 0);

	for (uint64_t mib = 5; mib <= segment_mib && backend->is_alive; mib += 5) {
		fake_write_shmem(host, backend, 5);
		backend->record.raw.segment_bytes = mib * MIB;
		backend->record.to_bound_bytes = (segment_mib - mib) * MIB;
		fake_grow(host, leaker, 0.5);
		fake_wake(host, 20);
	}
	return backend;
}

TEST(growth_with_no_bound_goes_before_a_segment_that_fits)
{
	struct fake_host *host = host_with_database(700);

	assert_true(warm_beside_leak(host, 650)->is_alive);
	assert_int_equal(host->counts[DAEMON_STOP], 1);
	assert_string_equal(host->last[DAEMON_STOP].candidate.name, "leaker");

	host = host_with_database(450);
	assert_false(warm_beside_leak(host, 2000)->is_alive);
	assert_int_equal(host->counts[DAEMON_STOP], 1);
	assert_int_equal(host->last[DAEMON_STOP].candidate.usage_bytes, 5 * MIB);
}

TEST(growth_up_to_a_limit_may_use_the_reserve_but_not_the_last_of_it)
{
	static const int limit_mib[] = { 260, 298 };

	for (size_t i = 0; i < ARRAY_SIZE(limit_mib); i++) {
		struct fake_host *host = host_with_database(300);
		struct fake_process *app = fake_start(host, APP, "app", NULL, 0);

		fake_cgroup(host, APP)->limit_bytes = (uint64_t)limit_mib[i] * MIB;
		grow_by(host, app, limit_mib[i]);
		assert_int_equal(host->last[DAEMON_STOP].candidate.rule,
				 i ? RULE_RISING : RULE_NONE);
		assert_logged(host, DAEMON_SPARE, "a bound that fits");
	}
}

TEST(a_service_that_restarts_gets_its_usual_size_back_and_no_more)
{
	struct fake_host *host = host_with_database(110);
	struct fake_process *app = fake_start(host, APP, "app", NULL, 0), *job;

	host->room.available_bytes += 100 * MIB;
	grow_by(host, app, 100);
	fake_wait(host, 20000);
	fake_exit(host, app);
	job = fake_start(host, SESSION, "job", NULL, 0);
	grow_by(host, job, 100);
	fake_wait(host, 30000);

	fake_cgroup(host, APP)->id = 777;
	app = fake_start(host, APP, "app", NULL, 0);
	grow_by(host, app, 100);
	assert_true(app->is_alive && job->was_stopped && database->is_alive);
	assert_int_equal(host->last[DAEMON_STOP].candidate.rule, RULE_EARLIER);
	assert_int_equal(fake_run_away(host, app, 2).usual_bytes, 100 * MIB);
}

TEST(a_leak_does_not_become_the_usual_size)
{
	struct fake_host *host = host_with_database(400);

	for (uint64_t start = 0; start < 2; start++) {
		struct fake_process *app = fake_start(host, APP, "app", NULL, 0);

		fake_cgroup(host, APP)->id = 700 + start;
		while (app->is_alive) {
			fake_grow(host, app, 1);
			fake_wake(host, 10000);
		}
		assert_int_equal(host->last[DAEMON_STOP].candidate.rule, RULE_GROWTH);
		assert_in_range(host->last[DAEMON_STOP].candidate.usual_bytes, 0, 40 * MIB);
	}
}

TEST(a_containers_main_process_gets_sigkill_also_under_an_init)
{
	static const char *const parents[] = { NULL, "tini", "server" };

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		struct fake_host *host = host_with_database(300);
		struct fake_process *parent =
			parents[i] ? fake_start(host, CONTAINER, parents[i], NULL, 1) : NULL;
		struct fake_process *app = fake_start(host, CONTAINER, "app", parent, 0);

		assert_int_equal(fake_run_away(host, app, 2).main_pid, i < 2 ? app->record.pid : 0);
	}
}

TEST(a_hole_in_the_accounts_costs_the_cgroup_whose_charge_rose_and_never_an_idle_process)
{
	struct fake_host *host = host_with_database(300);
	struct fake_process *shell = fake_start(host, SESSION, "bash", NULL, 3);

	while (!host->counts[DAEMON_STOP]) {
		fake_fill_sockets(host, SESSION, NULL, 2);
		fake_wake(host, 20);
	}
	assert_true(shell->was_stopped && database->is_alive);
	assert_int_equal(host->last[DAEMON_STOP].candidate.rule, RULE_RISING);
	assert_logged(host, DAEMON_STOPPED, "no process accounts for");

	host = host_with_database(300);
	host->room.pressure = 2000;
	while (host->room.available_bytes > 4 * MIB) {
		fake_fill_sockets(host, "/", NULL, 2);
		fake_wake(host, 20);
	}
	assert_true(database->is_alive);
	assert_logged(host, DAEMON_SPARE, "no process accounts for");
}

TEST(a_host_that_thrashes_for_unaccounted_memory_keeps_what_loaded_before)
{
	struct fake_host *host = host_with_database(400);
	struct fake_process *loader = fake_start(host, APP, "loader", NULL, 0);
	struct fake_process *shell = fake_start(host, SESSION, "bash", NULL, 3);

	grow_by(host, loader, 250);
	fake_wait(host, 3000);
	host->room.pressure = 5000;
	while (!host->counts[DAEMON_STOP]) {
		fake_fill_sockets(host, SESSION, NULL, 0.2);
		fake_wake(host, 100);
	}
	assert_int_equal(host->last[DAEMON_STOP].reason, DAEMON_THRASHING);
	assert_true(shell->was_stopped && loader->is_alive);
}

/* A process takes 380, which leaves 40 of room. At once 60 go to huge pages or the like. */
static struct fake_process *load_and_lose_the_room(struct fake_host *host)
{
	struct fake_process *loader = fake_start(host, APP, "loader", NULL, 0);

	grow_by(host, loader, 380);
	host->room.available_bytes -= 60 * MIB;
	fake_wake(host, 20);
	return loader;
}

TEST(growth_that_ended_with_room_left_does_not_pay_for_what_took_that_room)
{
	struct fake_host *host = host_with_database(520);
	struct fake_process *loader = load_and_lose_the_room(host);

	fake_wait(host, 10000);
	assert_true(loader->is_alive);
	assert_logged(host, DAEMON_SPARE, "no process accounts for");
}

TEST(growth_that_goes_on_gets_only_one_step_of_the_reserve_for_uncounted_memory)
{
	struct fake_host *host = host_with_database(520);
	struct fake_process *loader = load_and_lose_the_room(host);

	grow_by(host, loader, 2);
	host->room.available_bytes -= 20 * MIB;
	fake_wake(host, 20);
	assert_true(loader->was_stopped);
	assert_int_equal(host->counts[DAEMON_SPARE], 1);
}

TEST(jitter_of_the_available_memory_does_not_put_off_a_stop)
{
	struct fake_host *host = host_with_database(520);
	struct fake_process *runaway = fake_start(host, APP, "runaway", NULL, 0);

	grow_by(host, runaway, 412);
	host->room.available_bytes -= 10 * MIB;
	fake_wake(host, 20);
	assert_true(runaway->was_stopped);
	assert_int_equal(host->counts[DAEMON_SPARE], 0);
}

TEST(a_runaway_with_a_garbage_collectors_sawtooth_is_growth)
{
	struct fake_host *host = host_with_database(500);
	struct fake_process *app = fake_start(host, APP, "app", NULL, 0);

	while (app->is_alive) {
		grow_by(host, app, 90);
		fake_grow(host, app, -60);
		fake_wake(host, 20);
	}
	assert_int_equal(host->last[DAEMON_STOP].candidate.rule, RULE_GROWTH);
	assert_int_equal(host->counts[DAEMON_SPARE], 0);
}

RUN_TESTS(T(a_stall_at_a_cgroups_own_limit_is_not_the_hosts_and_hides_none),
	  T(a_fork_bomb_goes_whole_though_its_members_have_lost_their_parents),
	  T(a_fork_bomb_goes_whole_though_one_branch_has_most_of_it),
	  T(a_swarm_is_named_after_its_members_though_their_shell_has_grown_last),
	  T(a_service_goes_without_small_newcomers_that_have_its_name),
	  T(the_holder_of_deleted_files_goes_and_not_their_writer),
	  T(shared_memory_is_freed_only_with_its_last_holder),
	  T(growth_within_memory_min_or_a_pods_request_costs_the_one_beyond_its_own),
	  T(a_reservation_counts_only_as_far_as_the_parent_has_one),
	  T(reserved_cgroups_are_judged_apart_whatever_their_parent_is_called),
	  T(a_snapshots_fork_goes_before_its_server),
	  T(a_server_that_goes_alone_frees_nothing_that_its_fork_shares),
	  T(growth_with_no_bound_goes_before_a_segment_that_fits),
	  T(growth_up_to_a_limit_may_use_the_reserve_but_not_the_last_of_it),
	  T(a_service_that_restarts_gets_its_usual_size_back_and_no_more),
	  T(a_leak_does_not_become_the_usual_size),
	  T(a_containers_main_process_gets_sigkill_also_under_an_init),
	  T(a_hole_in_the_accounts_costs_the_cgroup_whose_charge_rose_and_never_an_idle_process),
	  T(a_host_that_thrashes_for_unaccounted_memory_keeps_what_loaded_before),
	  T(growth_that_ended_with_room_left_does_not_pay_for_what_took_that_room),
	  T(growth_that_goes_on_gets_only_one_step_of_the_reserve_for_uncounted_memory),
	  T(jitter_of_the_available_memory_does_not_put_off_a_stop),
	  T(a_runaway_with_a_garbage_collectors_sawtooth_is_growth))
