/* How the daemon measures the room. */
#include "base/clock.h"
#include "daemon/sensor/bpf.h"
#include "daemon/sensor/room.h"
#include "daemon/sensor/swap_room.h"
#include "fixture.h"

static struct memory_reading read_room(const struct fixture *proc)
{
	struct memory_reading reading;
	struct memory *memory;

	assert_int_equal(memory_open_cgroup(proc->fd, NULL, &memory), 0);
	assert_int_equal(memory_read(memory, &reading), 0);
	swap_room_limit(proc->fd, proc->fd, &reading);
	memory_close(memory);
	return reading;
}

static void write_meminfo(const struct fixture *proc, int anon_kib)
{
	fixture_write(proc, "meminfo",
		      "MemTotal: 8388608 kB\nMemAvailable: 102400 kB\nActive(anon): %d kB\n"
		      "SwapTotal: 3145728 kB\nSwapFree: 2621440 kB\n",
		      anon_kib);
}

TEST(the_arc_above_its_minimum_and_the_per_cpu_lists_are_available)
{
	char zones[40000] = "", *end = zones;
	FIXTURE(proc);

	for (int cpu = 0; cpu < 512; cpu++)
		end += sprintf(end,
			       "    cpu: %d\n              count: 128\n              high:  378\n",
			       cpu);
	write_meminfo(&proc, 0);
	fixture_write(&proc, "zoneinfo", "%s", zones);
	fixture_write(
		&proc, "spl/kstat/zfs/arcstats",
		"name type data\nc_min    4    %d\nc_max    4    9\nsize     4    %d\ndata_size 4 7\n",
		100 << 20, 600 << 20);
	assert_int_equal(read_room(&proc).available_bytes, (100 + 256 + 500) * MIB);
}

TEST(swap_is_room_for_what_can_be_swapped_and_zram_for_what_it_saves)
{
	FIXTURE(proc);

	write_meminfo(&proc, 4194304);
	fixture_write(
		&proc, "swaps",
		"Filename\tType\tSize\tUsed\tPriority\n/dev/zram0   partition\t2097152\t\t0\t\t100\n"
		"/swap\\040file  file\t\t1048576\t\t524288\t\t-2\n");
	fixture_write(&proc, "zram0/mm_stat", "  0 0 0 0\n");
	assert_int_equal(read_room(&proc).swap_free_bytes, (512 + 1024) * MIB);

	/* Half of zram is in use, mostly by pages of zeros, which mm_stat does not show. */
	fixture_write(&proc, "swaps", "Filename\n/dev/zram0 partition 2097152 1048576 100\n");
	fixture_write(&proc, "zram0/mm_stat", "536870912 260000000 268435456 0\n");
	assert_in_range(read_room(&proc).swap_free_bytes, 766 * MIB, 768 * MIB);
	fixture_write(&proc, "zram0/mm_stat", "1073741824 1073741824 1073745920 0\n");
	assert_in_range(read_room(&proc).swap_free_bytes, 0, 2 * MIB);

	/* The first 2 MiB have shrunk to a quarter, but take 2.5 MiB of blocks. */
	fixture_write(&proc, "swaps", "Filename\n/dev/zram0 partition 49152 2048 100\n");
	fixture_write(&proc, "zram0/mm_stat", "2097152 524288 2621440 0\n");
	assert_in_range(read_room(&proc).swap_free_bytes, 24 * MIB, 35 * MIB);

	/* With a third of the device in use, two thirds of what it can save are left. */
	fixture_write(&proc, "swaps", "Filename\n/dev/zram0 partition 49152 16384 100\n");
	fixture_write(&proc, "zram0/mm_stat", "16777216 8388608 8388608 0\n");
	assert_int_equal(read_room(&proc).swap_free_bytes, 16 * MIB);
	assert_int_equal(read_room(&proc).swap_total_bytes, 24 * MIB);

	fixture_write(&proc, "swaps", "Filename\n/swap file 1048576 0 -2\n");
	write_meminfo(&proc, 10240);
	assert_int_equal(read_room(&proc).swap_free_bytes, 10 * MIB);
}

TEST(zoneinfo_is_read_only_near_the_reserve_and_then_rarely)
{
	struct room_meter meter = { .pressure_path = "/nonexistent" };
	struct memory *memory;
	FIXTURE(proc);

	fixture_write(&proc, "meminfo", "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n");
	fixture_write(&proc, "zoneinfo", " count: 2560\n");
	assert_int_equal(memory_open_cgroup(proc.fd, NULL, &memory), 0);
	meter.memory = memory;
	meter.proc_fd = proc.fd;
	room_measure(&meter, 0, true);
	assert_int_equal(meter.room.available_bytes, 4 * GIB);

	write_meminfo(&proc, 0);
	room_measure(&meter, 0, false);
	assert_int_equal(meter.room.available_bytes, 110 * MIB);

	/* Until the next read, growth is taken to have come from the lists. */
	fixture_write(&proc, "zoneinfo", " count: 5120\n");
	meter.listed_ns = clock_now_ns();
	room_measure(&meter, 4 * MIB, false);
	assert_int_equal(meter.room.available_bytes, 106 * MIB);
	room_measure(&meter, 0, true);
	assert_int_equal(meter.room.available_bytes, 120 * MIB);
	memory_close(memory);
}

TEST(one_step_of_the_rss_counter_makes_no_fast_grower)
{
	assert_int_equal(daemon_bpf_fast_grower_bytes(8, 12), 3 * MIB);
	assert_true(daemon_bpf_fast_grower_bytes(384, 12) > 6 * MIB);
	assert_true(daemon_bpf_fast_grower_bytes(24, 16) > 6 * MIB);
}

RUN_TESTS(T(the_arc_above_its_minimum_and_the_per_cpu_lists_are_available),
	  T(swap_is_room_for_what_can_be_swapped_and_zram_for_what_it_saves),
	  T(zoneinfo_is_read_only_near_the_reserve_and_then_rarely),
	  T(one_step_of_the_rss_counter_makes_no_fast_grower))
