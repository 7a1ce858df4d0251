#include "host/memory.h"

#include "fixture.h"
#include "host/keyfile.h"

static int read_memory(const struct fixture *proc, struct memory_reading *reading)
{
	struct memory *memory;
	int err;

	assert_int_equal(memory_open(proc->fd, &memory), 0);
	err = memory_read(memory, reading);
	memory_close(memory);
	return err;
}

static void write_host(const struct fixture *proc)
{
	fixture_write(proc, "meminfo",
		      "MemTotal: 8388608 kB\nMemFree: 1 kB\nMemAvailable: 4194304 kB");
}

TEST(only_whole_keys_match)
{
	const char *text = "Pss_Dirty: 1 kB\nName:\tPss: 2 kB\nPss: 3 kB\nfile_mapped 4\nfile 5";
	uint64_t value;

	assert_int_equal(keyfile_value(text, "Pss"), 3 * KIB);
	assert_int_equal(keyfile_value(text, "file"), 5);
	assert_int_equal(keyfile_find(text, "Ps", &value), -ENODATA);
}

TEST(without_cgroups_the_host_decides)
{
	struct memory_reading reading;
	FIXTURE(proc);

	write_host(&proc);
	assert_int_equal(read_memory(&proc, &reading), 0);
	assert_int_equal(reading.available_bytes, 4 * GIB);
	assert_null(reading.cgroup);

	fixture_write(&proc, "meminfo", "MemTotal: 8388608 kB\nMemFree: 1 kB\n");
	assert_int_equal(read_memory(&proc, &reading), -ENODATA);
}

TEST(more_free_swap_than_there_is_counts_as_none)
{
	struct memory_reading reading;
	FIXTURE(proc);

	fixture_write(
		&proc, "meminfo",
		"MemTotal: 8 kB\nMemAvailable: 4 kB\nSwapTotal: 0 kB\nSwapFree: 18446744073709551612 kB");
	assert_int_equal(read_memory(&proc, &reading), 0);
	assert_int_equal(reading.swap_free_bytes, 0);
}

TEST(pages_that_move_to_the_per_cpu_lists_stay_available)
{
	struct memory_reading reading;
	struct memory *memory;
	FIXTURE(proc);

	fixture_write(&proc, "zoneinfo", "  cpu: 0\n   count: 256\n   high: 9\n");
	assert_int_equal(memory_open(proc.fd, &memory), 0);
	write_host(&proc);
	fixture_write(&proc, "zoneinfo", "   count: 256\n   high: 9\n   count:    512\n");

	assert_int_equal(memory_read(memory, &reading), 0);
	assert_int_equal(reading.available_bytes, 4 * GIB + 2 * MIB);
	memory_close(memory);
}

TEST(a_v2_grandparent_limits_and_its_file_cache_is_available)
{
	struct memory_reading reading;
	FIXTURE(proc);

	write_host(&proc);
	fixture_write(&proc, "self/cgroup", "0::/a/b/c\n");
	fixture_write(&proc, "self/mountinfo", "1 0 0:1 / %s/c\\040g rw - cgroup2 none rw\n",
		      proc.root);
	fixture_write(&proc, "c g/a/b/c/memory.max", "max\n");
	fixture_write(&proc, "c g/a/memory.max", "%lu\n", 400 * MIB);
	fixture_write(&proc, "c g/a/memory.current", "%lu\n", 390 * MIB);
	fixture_write(&proc, "c g/a/memory.stat", "file 1\nactive_file %lu\ninactive_file %lu\n",
		      100 * MIB, 200 * MIB);

	assert_int_equal(read_memory(&proc, &reading), 0);
	assert_int_equal(reading.available_bytes, 310 * MIB);
	assert_int_equal(reading.total_bytes, 400 * MIB);
}

TEST(a_v1_limit_is_found_where_a_container_has_mounted_it)
{
	struct memory_reading reading;
	FIXTURE(proc);

	write_host(&proc);
	fixture_write(&proc, "self/cgroup", "5:cpu:/x\n4:memory:/docker/1/job\n0::/\n");
	fixture_write(&proc, "self/mountinfo",
		      "1 0 0:1 / /nowhere rw - cgroup cgroup rw,cpu\n"
		      "2 0 0:2 /docker/1 %s/m rw shared:1 - cgroup cgroup rw,memory\n",
		      proc.root);
	fixture_write(&proc, "m/job/memory.limit_in_bytes", "9223372036854771712\n");
	fixture_write(&proc, "m/memory.limit_in_bytes", "%lu\n", GIB);
	fixture_write(&proc, "m/memory.usage_in_bytes", "%lu\n", 100 * MIB);
	fixture_write(&proc, "m/memory.stat", "inactive_file 1\ntotal_inactive_file %lu\n",
		      76 * MIB);

	assert_int_equal(read_memory(&proc, &reading), 0);
	assert_int_equal(reading.available_bytes, 1000 * MIB);
}

RUN_TESTS(T(only_whole_keys_match), T(pages_that_move_to_the_per_cpu_lists_stay_available),
	  T(more_free_swap_than_there_is_counts_as_none), T(without_cgroups_the_host_decides),
	  T(a_v2_grandparent_limits_and_its_file_cache_is_available),
	  T(a_v1_limit_is_found_where_a_container_has_mounted_it))
