/* What the daemon reads of the host: real room, and what a cgroup's name says. */
#include "daemon/sensor/unit.h"
#include "fixture.h"
#include "host/swap.h"

static struct memory_reading read_room(const struct fixture *proc)
{
	struct memory_reading reading;
	struct memory *memory;

	assert_int_equal(memory_open_cgroup(proc->fd, NULL, &memory), 0);
	assert_int_equal(memory_read(memory, &reading), 0);
	swap_keep_real(proc->fd, &reading);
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

TEST(swap_is_room_only_on_a_disk_and_for_what_can_be_swapped)
{
	FIXTURE(proc);

	write_meminfo(&proc, 4194304);
	fixture_write(
		&proc, "swaps",
		"Filename\tType\tSize\tUsed\tPriority\n/dev/zram0   partition\t2097152\t\t0\t\t100\n"
		"/swap\\040file  file\t\t1048576\t\t524288\t\t-2\n");
	assert_int_equal(read_room(&proc).swap_total_bytes, GIB);
	assert_int_equal(read_room(&proc).swap_free_bytes, 512 * MIB);

	write_meminfo(&proc, 10240);
	assert_int_equal(read_room(&proc).swap_free_bytes, 10 * MIB);
}

TEST(slices_and_sessions_are_no_services)
{
	static const char *const loose[] = { "",
					     "/",
					     "/system.slice",
					     "/init.scope",
					     "/user.slice/user-7.slice/session-c3.scope",
					     "/user.slice/user-7.slice/user@7.service",
					     "/a.scope/highwater.run.1/keeper" };

	for (size_t i = 0; i < ARRAY_SIZE(loose); i++)
		assert_int_equal(unit_of_cgroup(loose[i]), VICTIM_PROCESS);
	assert_int_equal(unit_of_cgroup("/system.slice/web.service"), VICTIM_SERVICE);
	assert_int_equal(
		unit_of_cgroup("/user.slice/user-7.slice/user@7.service/app.slice/a.service"),
		VICTIM_SERVICE);
	assert_int_equal(
		unit_slurm_job("/system.slice/slurmstepd.scope/job_42/step_batch/user/task_0"), 42);
	assert_int_equal(
		unit_slurm_job("/user.slice/user-7.slice/user@7.service/slurmstepd.scope/job_42"),
		0);
}

RUN_TESTS(T(the_arc_above_its_minimum_and_the_per_cpu_lists_are_available),
	  T(swap_is_room_only_on_a_disk_and_for_what_can_be_swapped),
	  T(slices_and_sessions_are_no_services))
