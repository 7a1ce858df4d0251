/* What a curve keeps of a process's past. */
#include "daemon/policy/curves.h"

#include "test.h"

#define OLD_NS (1000000 * SECOND_NS)

static struct curves curves;
static struct scan scan;

static void add_process(uint64_t pid, uint64_t mib)
{
	scan_add_process(&scan, &(struct process_record){ .pid = pid,
							  .raw.age_ns = OLD_NS,
							  .figures.usage_bytes = mib * MIB });
}

static void scan_at(uint64_t seconds)
{
	curves_update(&curves, &scan, seconds * SECOND_NS);
	scan_clear(&scan);
}

static struct curve curve_of(uint64_t pid, uint64_t seconds, uint64_t mib)
{
	return curves_find(&curves, scan_process_key(&(struct process_record){ .pid = pid }),
			   OLD_NS, (struct curve_point){ seconds * SECOND_NS, mib * MIB });
}

static bool has_point(const struct curve *curve, uint64_t seconds, uint64_t mib)
{
	for (size_t i = 0; i < curve->count; i++) {
		if (curve->points[i].time_ns == seconds * SECOND_NS)
			return curve->points[i].usage_bytes == mib * MIB;
	}
	return false;
}

TEST(a_long_past_keeps_its_start_its_spike_and_its_bend)
{
	struct curve curve;

	curves = (struct curves){ 0 };
	for (uint64_t second = 1; second < 5000; second++) {
		add_process(7, second == 300 ? 900 : 100 + saturating_sub(second, 4000));
		scan_at(second);
	}
	curve = curve_of(7, 5000, 1100);
	assert_true(has_point(&curve, 1, 100));
	assert_true(has_point(&curve, 300, 900));
	assert_true(has_point(&curve, 4000, 100));
	assert_true(has_point(&curve, 5000, 1100));
}

TEST(a_grower_gets_a_curve_on_a_host_with_more_processes_than_curves)
{
	struct curve curve;

	curves = (struct curves){ 0 };
	for (uint64_t second = 1; second < 10; second++) {
		for (uint64_t pid = 100; pid < 100 + 2 * CURVES_MAX; pid++)
			add_process(pid, 20);
		add_process(7, second * 20);
		scan_at(second);
	}
	curve = curve_of(7, 10, 200);
	assert_true(has_point(&curve, 4, 80));
	assert_true(has_point(&curve, 9, 180));
}

RUN_TESTS(T(a_long_past_keeps_its_start_its_spike_and_its_bend),
	  T(a_grower_gets_a_curve_on_a_host_with_more_processes_than_curves))
