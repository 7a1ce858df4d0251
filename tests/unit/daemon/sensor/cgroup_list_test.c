/* How the daemon reads a tree of cgroups, here a fixture. */
#include "daemon/sensor/cgroup_list.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "fixture.h"

static struct cgroup_lister lister;
static struct scan scan;

static void add_cgroup(const struct fixture *root, const char *path, uint64_t mib, bool has_process)
{
	char name[128];
	struct stat folder;

	snprintf(name, sizeof(name), "%s/memory.current", path);
	fixture_write(root, name, "%" PRIu64 "\n", mib * MIB);
	snprintf(name, sizeof(name), "%s/memory.stat", path);
	fixture_write(root, name, "anon %" PRIu64 "\n", mib * MIB);
	assert_int_equal(fstatat(root->fd, path, &folder, 0), 0);
	if (has_process)
		scan_add_process(&scan, &(struct process_record){ .pid = mib,
								  .raw.cgroup_id = folder.st_ino });
}

static void read_tree(const struct fixture *root)
{
	lister.proc_fd = -1;
	lister.top_fd = root->fd;
	lister.top_path = "";
	lister.small_bytes = 4 * MIB;
	cgroup_list_read(&lister, &(struct cgroup_list_request){ .is_for_policy = true }, &scan);
	scan_index_processes(&scan);
}

static const char *path_of(uint64_t pid)
{
	static char path[CGROUP_PATH_BYTES];

	assert_int_not_equal(scan_find_process(&scan, pid), ID_MAP_NONE);
	scan_cgroup_path(&scan, scan.processes[scan_find_process(&scan, pid)].cgroup, path);
	return path;
}

TEST(usage_is_what_reclaim_cannot_drop_and_empty_cgroups_are_left_out)
{
	FIXTURE(root);

	scan_clear(&scan);
	add_cgroup(&root, "a.slice", 100, false);
	add_cgroup(&root, "a.slice/app.service", 7, true);
	add_cgroup(&root, "a.slice/empty.service", 5, false);
	add_cgroup(&root, "b.slice/empty.service", 5, false);
	fixture_write(
		&root, "a.slice/app.service/memory.stat",
		"anon 1\nfile 90000\nkernel 660\nsock 2000\nshmem 30000\nzswap 200\nswapcached 100000\nslab_reclaimable 400\n");
	fixture_write(&root, "a.slice/app.service/memory.swap.current", "500000\n");
	fixture_write(&root, "a.slice/app.service/memory.oom.group", "1\n");
	read_tree(&root);

	assert_int_equal(scan.cgroup_count, 3);
	assert_string_equal(path_of(7), "/a.slice/app.service");
	assert_int_equal(scan.cgroups[2].figures.usage_bytes, 432061);
	assert_true(scan.cgroups[2].oom_group);
}

TEST(shmem_that_is_in_swap_or_on_its_way_there_stays_in_its_pool)
{
	FIXTURE(root);

	scan_clear(&scan);
	add_cgroup(&root, "app.service", 7, true);
	scan.processes[0].raw.swapped_bytes = 300000;
	/* Of the swap cache, 20000 are being written, and 5000 have been read back. */
	fixture_write(
		&root, "app.service/memory.stat",
		"anon 100000\nkernel 0\nshmem 4000\nswapcached 25000\nactive_anon 24000\ninactive_anon 100000\n");
	fixture_write(&root, "app.service/memory.current", "124000\n");
	fixture_write(&root, "app.service/memory.swap.current", "905000\n");
	read_tree(&root);

	assert_int_equal(scan.cgroups[1].raw.pool_bytes[POOL_SHMEM], 604000);
	assert_int_equal(scan.cgroups[1].figures.frees_bytes, 400000);
	assert_int_equal(scan.cgroups[1].figures.usage_bytes, 1004000);
}

TEST(locked_files_count_and_so_does_kernel_memory_before_linux_5_18)
{
	FIXTURE(root);

	scan_clear(&scan);
	add_cgroup(&root, "app.service", 7, true);
	fixture_write(
		&root, "app.service/memory.stat",
		"anon 1\nfile 900000\nkernel_stack 20\npagetables 300\npercpu 4000\nslab_unreclaimable 50000\n"
		"slab_reclaimable 7\nactive_file 100000\ninactive_file 200000\nunevictable 600000\n");
	fixture_write(&root, "app.service/memory.current", "7954328\n");
	read_tree(&root);

	/* The 7000000 that memory.stat does not show are pipes or the like. */
	assert_int_equal(scan.cgroups[1].figures.usage_bytes, 7654321);
}

TEST(limits_and_protection_are_read_and_pause_is_inherited)
{
	struct cgroup_rule rule = { .key = KEY_PAUSE, .is_set = true, .pattern = "a.slice" };
	FIXTURE(root);

	scan_clear(&scan);
	add_cgroup(&root, "a.slice", 7, false);
	add_cgroup(&root, "a.slice/app.service", 7, true);
	fixture_write(&root, "a.slice/memory.max", "104857600\n");
	fixture_write(&root, "a.slice/memory.low", "max\n");
	fixture_write(&root, "a.slice/app.service/memory.min", "4096\n");
	fixture_write(&root, "a.slice/app.service/memory.high", "2097152\n");
	lister.rules = (struct cgroup_rules){ &rule, 1 };
	read_tree(&root);
	lister.rules.count = 0;

	assert_int_equal(scan.cgroups[1].limit_bytes, 100 * MIB);
	assert_true(scan.cgroups[1].protection_bytes > 1000 * GIB && !scan.cgroups[1].is_at_limit);
	assert_int_equal(scan.cgroups[2].protection_bytes, 4096);
	assert_true(scan.cgroups[2].is_at_limit && !scan.cgroups[2].limit_bytes);
	assert_true(scan.cgroups[2].raw.never_pauses && !scan.cgroups[0].raw.never_pauses);
}

TEST(many_small_cgroups_do_not_hide_a_large_one)
{
	FIXTURE(root);

	scan_clear(&scan);
	for (int i = 0; i < 1100; i++) {
		char path[32];

		snprintf(path, sizeof(path), "unit-%d.service", i);
		add_cgroup(&root, path, i % 100 ? 1 : 100 + i, true);
	}
	read_tree(&root);

	for (int i = 0; i < 1100; i += 100)
		assert_int_equal(strtol(path_of(100 + i) + strlen("/unit-"), NULL, 10), i);
}

RUN_TESTS(T(usage_is_what_reclaim_cannot_drop_and_empty_cgroups_are_left_out),
	  T(shmem_that_is_in_swap_or_on_its_way_there_stays_in_its_pool),
	  T(locked_files_count_and_so_does_kernel_memory_before_linux_5_18),
	  T(limits_and_protection_are_read_and_pause_is_inherited),
	  T(many_small_cgroups_do_not_hide_a_large_one))
