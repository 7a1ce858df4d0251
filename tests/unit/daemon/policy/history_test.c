/* What the history tells the daemon's policy, over minutes and over a week. Sizes are MiB. */
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "daemon/messages.h"
#include "daemon/policy/fake_host.h"
#include "daemon/state/history_file.h"
#include "fixture.h"

#define HOUR_S 3600
#define DAY_S (24 * HOUR_S)

static void leak_for(struct fake_host *host, struct fake_process *leaker, int seconds)
{
	for (int tenth = 0; tenth < 10 * seconds; tenth++) {
		fake_grow(host, leaker, 0.025);
		fake_wake(host, 100);
	}
}

/* Returns whether the backup has finished. The other process goes on leaking this much a second. */
static bool back_up(struct fake_host *host, struct fake_process *other, double leak_mib_per_s)
{
	struct fake_process *backup = fake_start(host, "/backup.service", "backup", NULL, 0);

	for (int mib = 0; mib < 150; mib++) {
		fake_grow(host, backup, 1);
		fake_grow(host, other, leak_mib_per_s / 50);
		fake_wake(host, 20);
	}
	if (backup->is_alive)
		fake_exit(host, backup);
	return !backup->was_stopped;
}

TEST(with_its_history_a_restarted_daemon_stops_the_leaker_and_no_backup)
{
	struct fake_host *host = fake_host_new(220);
	struct fake_process *leaker = fake_start(host, "/app.service", "app", NULL, 630);

	leak_for(host, leaker, 60);
	fake_restart_daemon(host, true);
	for (int i = 0; i < 3; i++)
		assert_true(back_up(host, leaker, 0.25));
	assert_true(leaker->was_stopped);
}

TEST(without_history_the_fast_grower_goes_once_and_then_the_leaker)
{
	struct fake_host *host = fake_host_new(220);
	struct fake_process *leaker = fake_start(host, "/app.service", "app", NULL, 630);

	leak_for(host, leaker, 60);
	fake_restart_daemon(host, false);
	assert_false(back_up(host, leaker, 0.25));
	leak_for(host, leaker, 3);
	assert_true(back_up(host, leaker, 0.25));
	assert_true(leaker->was_stopped);
}

TEST(a_database_that_has_levelled_off_is_no_leaker)
{
	struct fake_host *host = fake_host_new(220);
	struct fake_process *database = fake_start(host, "/db.service", "db", NULL, 630);

	leak_for(host, database, 60);
	fake_wait(host, 15000);
	for (int i = 0; i < 3; i++)
		assert_false(back_up(host, database, 0));
	assert_false(database->was_stopped);
}

static void resize(struct fake_host *host, struct fake_process *process, double mib)
{
	fake_grow(host, process, mib - (double)process->record.figures.usage_bytes / MIB);
}

/* From 0 to 1, by a fixed sequence. */
static double noise(uint64_t *seed)
{
	*seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (double)(*seed >> 40) / (1 << 24);
}

/*
 * A cache that fills and levels off, one that fills evenly up to its limit, a heap with a sawtooth,
 * a server with a daily cycle that is restarted every two days, and a nightly backup.
 */
static void live_healthily(struct fake_host *host, uint64_t seed, int days,
			   double leak_mib_per_hour)
{
	struct fake_process *cache =
		fake_start(host, "/system.slice/cache.service", "cache", NULL, 0);
	struct fake_process *lru = fake_start(host, "/system.slice/lru.service", "lru", NULL, 0);
	struct fake_process *heap = fake_start(host, "/system.slice/heap.service", "java", NULL, 0);
	struct fake_process *web = fake_start(host, "/system.slice/web.service", "web", NULL, 0);
	struct fake_process *backup =
		fake_start(host, "/system.slice/backup.service", "tar", NULL, 0);
	struct fake_process *app = fake_start(host, "/system.slice/app.service", "app", NULL, 0);
	double cache_s = (1 + 20 * noise(&seed)) * HOUR_S, lru_s = (1 + 40 * noise(&seed)) * HOUR_S;

	for (int second = 0; second < days * DAY_S && !host->counts[DAEMON_STOP]; second += 60) {
		double hour = fmod((double)second / HOUR_S, 24);

		resize(host, cache, 200 * (1 - exp(-second / cache_s)) + 3 * noise(&seed));
		resize(host, lru, 120 * MIN(second / lru_s, 1));
		resize(host, heap, 40 + 60 * fmod(second / 1700.0, 1));
		resize(host, web,
		       MIN(second % (2 * DAY_S) / 1800.0, 1) * (90 - 40 * cos(hour * M_PI / 12)) +
			       5 * noise(&seed));
		resize(host, backup, hour >= 2 && hour < 3.5 ? 100 * (hour - 2) : 0);
		resize(host, app, 10 + leak_mib_per_hour * MAX(second - DAY_S, 0) / HOUR_S);
		fake_wake(host, 60000);
	}
}

TEST(a_week_of_healthy_services_gives_no_stop_and_no_warning)
{
	for (uint64_t seed = 1; seed <= 2; seed++) {
		struct fake_host *host = fake_host_new(900);

		live_healthily(host, seed, 7, 0);
		assert_int_equal(host->counts[DAEMON_STOP], 0);
		assert_string_equal(host->last_warning.name, "");
	}
}

TEST(a_leak_among_healthy_services_is_warned_of_once_and_then_stopped)
{
	static const double mib_per_hour[] = { 5, 40 };

	for (size_t i = 0; i < ARRAY_SIZE(mib_per_hour); i++) {
		struct fake_host *host = fake_host_new(900);

		live_healthily(host, 4, 7, mib_per_hour[i]);
		assert_string_equal(host->last[DAEMON_STOP].candidate.name, "app");
		assert_string_equal(host->last_warning.name, "app.service");
		assert_int_equal(host->warnings, 1);
	}
}

TEST(a_warning_gives_the_rate_and_the_time_left)
{
	struct fake_host *host = fake_host_new(100 + 9 * 40 + 20);
	struct fake_process *app = fake_start(host, "/system.slice/app.service", "app", NULL, 20);
	char text[WARNING_BYTES];

	while (!host->warnings) {
		fake_grow(host, app, 40.0 / 60);
		fake_wake(host, 60000);
	}
	daemon_message_warning(&host->last_warning, text);
	assert_string_equal(
		text,
		"app.service has grown 40 MiB an hour for 6 hours, and reaches the reserve in about 4 hours");
}

TEST(version_1_of_the_history_file_still_shows_its_leak)
{
	static struct history loaded;

	assert_int_equal(
		history_file_read(AT_FDCWD, "tests/fixtures/history-v1", "sample", &loaded), 0);
	assert_int_equal(loaded.count, 2);
	assert_in_range(series_find_trend(&loaded.entries[0].series).rise_bytes, 13 * MIB,
			16 * MIB);
}

TEST(version_2_of_the_history_file_still_shows_its_leak_and_a_usual_size)
{
	static struct history loaded;

	assert_int_equal(
		history_file_read(AT_FDCWD, "tests/fixtures/history-v2", "sample", &loaded), 0);
	assert_in_range(series_find_trend(&loaded.entries[0].series).rise_bytes, 13 * MIB,
			16 * MIB);
	assert_int_equal(loaded.usual.entries[1].steady_bytes, 45 * MIB);
}

/* A service rereads 100 MiB a second for 30 s, beside a process that has grown by this much. */
static struct fake_host *reread_beside(double growth_mib, bool is_at_limit)
{
	struct fake_host *host = fake_host_new(170 + (uint64_t)growth_mib);
	struct fake_process *app = fake_start(host, "/system.slice/app.service", "app", NULL, 1);
	struct cgroup_record *files = fake_cgroup(host, "/system.slice/files.service");

	fake_start(host, "/system.slice/files.service", "files", NULL, 5);
	files->raw.cache_bytes = 120 * MIB;
	files->is_at_limit = is_at_limit;
	fake_wake(host, 100);
	fake_grow(host, app, growth_mib);
	for (int second = 0; second < 30; second++) {
		files->raw.refault_bytes += 100 * MIB;
		fake_wake(host, 1000);
	}
	return host;
}

TEST(growth_that_squeezes_a_file_cache_is_warned_of_once_with_both_names)
{
	struct fake_host *host = reread_beside(300, false);
	char text[WARNING_BYTES];

	assert_int_equal(host->warnings, 1);
	daemon_message_warning(&host->last_warning, text);
	assert_non_null(strstr(text, "app.service has grown by 2"));
	assert_non_null(strstr(text, "files.service has too little file cache"));

	assert_int_equal(reread_beside(300, true)->warnings, 0);
	assert_int_equal(reread_beside(10, false)->warnings, 0);
}

TEST(the_history_file_comes_back_whole_or_not_at_all)
{
	static struct history loaded;
	struct fake_host *host = fake_host_new(220);
	AUTO_FREE struct history_file *file = NULL;
	AUTO_CLOSE int fd = -1;
	FIXTURE(folder);

	leak_for(host, fake_start(host, "/app.service", "app", NULL, 630), 60);
	file = history_file_pack(&host->history, "boot");
	assert_int_equal(history_file_read(folder.fd, "history", "boot", &loaded), -ENOENT);
	assert_int_equal(history_file_write(folder.fd, "history", file), 0);
	assert_int_equal(history_file_read(folder.fd, "history", "other boot", &loaded), -ESTALE);

	fd = openat(folder.fd, "history", O_WRONLY);
	assert_int_equal(pwrite(fd, "x", 1, 2000), 1);
	assert_int_equal(history_file_read(folder.fd, "history", "boot", &loaded), -EBADMSG);
	assert_int_equal(ftruncate(fd, 100), 0);
	assert_int_equal(history_file_read(folder.fd, "history", "boot", &loaded), -EBADMSG);
	assert_int_equal(pwrite(fd, &(uint32_t){ 3 }, 4, 8), 4);
	assert_int_equal(history_file_read(folder.fd, "history", "boot", &loaded),
			 -EPROTONOSUPPORT);
	assert_int_equal(loaded.count, 0);

	assert_int_equal(history_file_write(folder.fd, "history", file), 0);
	assert_int_equal(history_file_read(folder.fd, "history", "boot", &loaded), 0);
	assert_memory_equal(&loaded, &host->history, sizeof(loaded));
}

RUN_TESTS(T(with_its_history_a_restarted_daemon_stops_the_leaker_and_no_backup),
	  T(without_history_the_fast_grower_goes_once_and_then_the_leaker),
	  T(a_database_that_has_levelled_off_is_no_leaker),
	  T(a_week_of_healthy_services_gives_no_stop_and_no_warning),
	  T(a_leak_among_healthy_services_is_warned_of_once_and_then_stopped),
	  T(a_warning_gives_the_rate_and_the_time_left),
	  T(version_1_of_the_history_file_still_shows_its_leak),
	  T(version_2_of_the_history_file_still_shows_its_leak_and_a_usual_size),
	  T(growth_that_squeezes_a_file_cache_is_warned_of_once_with_both_names),
	  T(the_history_file_comes_back_whole_or_not_at_all))
