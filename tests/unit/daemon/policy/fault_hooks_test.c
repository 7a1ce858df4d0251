/* When the daemon pays for the page-fault hooks. */
#include "daemon/policy/fault_hooks.h"

#include "test.h"

static struct fault_hooks hooks;
static struct scan scan;

static void start(void)
{
	hooks = (struct fault_hooks){ .tick_bytes = 128 * MIB,
				      .reach_bytes = 384 * MIB,
				      .significant_bytes = 800 * MIB };
}

static bool at_room(uint64_t seconds, uint64_t room_mib, uint64_t free_mib)
{
	fault_hooks_follow_room(&hooks, &(struct fault_hooks_room){ .now_ns = seconds * SECOND_NS,
								    .room_bytes = room_mib * MIB,
								    .free_bytes = free_mib * MIB });
	return fault_hooks_are_needed(&hooks, seconds * SECOND_NS);
}

struct host_mib {
	uint64_t plain, hidden, service_kernel, drift;
};

static bool at_scan(uint64_t seconds, struct host_mib host)
{
	uint64_t kernel_bytes = (100 + host.service_kernel + host.drift) * MIB;

	scan_clear(&scan);
	scan_add_cgroup(&scan, &(struct cgroup_record){
				       .is_boundary = true,
				       .figures.usage_bytes =
					       (50 + host.plain + host.hidden) * MIB + kernel_bytes,
				       .raw.pool_bytes[POOL_KERNEL] = kernel_bytes });
	scan_add_cgroup(&scan, &(struct cgroup_record){ .raw.is_accounted = true,
							.raw.pool_bytes[POOL_KERNEL] =
								host.service_kernel * MIB });
	scan_add_process(&scan, &(struct process_record){ .raw.plain_bytes = host.plain * MIB });
	fault_hooks_follow_scan(&hooks, &scan, seconds * SECOND_NS);
	return fault_hooks_are_needed(&hooks, seconds * SECOND_NS);
}

TEST(growth_needs_them_only_within_reach_of_the_line)
{
	start();
	assert_false(at_room(1, 8000, 9600));
	assert_false(at_room(2, 500, 2100));
	assert_true(at_room(3, 370, 1970));
}

TEST(a_tight_host_needs_them_only_while_its_room_falls)
{
	start();
	assert_false(at_room(1, 40, 1640));
	assert_false(at_room(2, 39, 1639));
	assert_true(at_room(3, 37, 1637));
	assert_true(at_room(8, 37, 1637));
	assert_false(at_room(20, 37, 1637));
}

TEST(they_stay_where_one_tick_could_take_all_that_is_left)
{
	start();
	assert_true(at_room(1, 40, 100));
	assert_true(at_room(100, 40, 100));
}

TEST(memory_that_rss_does_not_show_needs_them_however_far_the_line_is)
{
	start();
	assert_false(at_scan(1, (struct host_mib){ 0 }));
	assert_false(at_scan(2, (struct host_mib){ .plain = 3000, .drift = 500 }));
	assert_true(at_scan(3, (struct host_mib){ .hidden = 120 }));
	assert_false(at_scan(20, (struct host_mib){ 0 }));
	assert_true(at_scan(21, (struct host_mib){ .service_kernel = 120 }));
}

TEST(they_stay_between_the_steps_of_a_slow_hidden_leak)
{
	start();
	at_scan(1, (struct host_mib){ 0 });
	at_scan(100, (struct host_mib){ .hidden = 100 });
	at_scan(200, (struct host_mib){ .hidden = 200 });
	assert_true(at_scan(299, (struct host_mib){ .hidden = 299 }));
	assert_false(at_scan(500, (struct host_mib){ .hidden = 299 }));
}

RUN_TESTS(T(growth_needs_them_only_within_reach_of_the_line),
	  T(a_tight_host_needs_them_only_while_its_room_falls),
	  T(they_stay_where_one_tick_could_take_all_that_is_left),
	  T(memory_that_rss_does_not_show_needs_them_however_far_the_line_is),
	  T(they_stay_between_the_steps_of_a_slow_hidden_leak))
