#include "daemon/policy/curves.h"

#include <math.h>
#include <string.h>

#define LEAST_BYTES (4 * MIB)

/* A curve outlasts its node by this long, because a kill by the kernel is reported afterwards. */
#define KEEP_NS (10 * SECOND_NS)

/* How far a point is from the straight line between its neighbours. */
static double curve_bend_bytes(const struct curve_point *point)
{
	const struct curve_point *before = point - 1, *after = point + 1;
	double part = (double)(point->time_ns - before->time_ns) /
		      (double)MAX(after->time_ns - before->time_ns, 1);

	return fabs((double)point->usage_bytes - (double)before->usage_bytes * (1 - part) -
		    (double)after->usage_bytes * part);
}

static void curve_add(struct curve *curve, struct curve_point point)
{
	struct curve_point *points = curve->points;
	size_t least = 1;

	if (curve->count == CURVE_POINTS) {
		for (size_t i = 2; i < CURVE_POINTS - 1; i++) {
			if (curve_bend_bytes(&points[i]) < curve_bend_bytes(&points[least]))
				least = i;
		}
		memmove(&points[least], &points[least + 1],
			(--curve->count - least) * sizeof(*points));
	}
	points[curve->count++] = point;
}

/* A node that has no curve was small at the last scan, or has started since. */
static struct curve curves_begin(const struct curves *curves, uint64_t now_ns, uint64_t age_ns)
{
	uint64_t since_ns = MAX(curves->scanned_ns, saturating_sub(now_ns, age_ns));

	return (struct curve){ .count = curves->scanned_ns != 0, .points[0].time_ns = since_ns };
}

static uint64_t curve_worth_bytes(const struct curve *curve, uint64_t now_ns)
{
	const struct curve_point *last = &curve->points[curve->count ? curve->count - 1 : 0];

	return last->time_ns + KEEP_NS > now_ns ? last->usage_bytes : 0;
}

static size_t curves_index(const struct curves *curves, uint64_t key)
{
	size_t index = 0;

	while (index < CURVES_MAX && curves->keys[index] != key)
		index++;
	return index;
}

/* When the table is full, a node takes the place of one that is less than half its size. */
static void curves_follow(struct curves *curves, uint64_t key, uint64_t age_ns,
			  struct curve_point point)
{
	size_t index = curves_index(curves, key), least = 0;

	if (index < CURVES_MAX) {
		curve_add(&curves->all[index], point);
		return;
	}
	if (point.usage_bytes < LEAST_BYTES)
		return;

	for (size_t i = 1; i < CURVES_MAX; i++) {
		if (curve_worth_bytes(&curves->all[i], point.time_ns) <
		    curve_worth_bytes(&curves->all[least], point.time_ns))
			least = i;
	}
	if (curve_worth_bytes(&curves->all[least], point.time_ns) >= point.usage_bytes / 2)
		return;

	curves->keys[least] = key;
	curves->all[least] = curves_begin(curves, point.time_ns, age_ns);
	curve_add(&curves->all[least], point);
}

void curves_update(struct curves *curves, const struct scan *scan, uint64_t now_ns)
{
	for (const struct cgroup_record *cgroup = scan->cgroups;
	     cgroup < scan->cgroups + scan->cgroup_count; cgroup++)
		curves_follow(curves, scan_cgroup_key(cgroup), UINT64_MAX,
			      (struct curve_point){ now_ns, cgroup->figures.usage_bytes });
	for (const struct process_record *process = scan->processes;
	     process < scan->processes + scan->process_count; process++)
		curves_follow(curves, scan_process_key(process), process->raw.age_ns,
			      (struct curve_point){ now_ns, process->figures.usage_bytes });
	curves->scanned_ns = now_ns;
}

struct curve curves_find(const struct curves *curves, uint64_t key, uint64_t age_ns,
			 struct curve_point last)
{
	size_t index = curves_index(curves, key);
	struct curve curve = index < CURVES_MAX ? curves->all[index] :
						  curves_begin(curves, last.time_ns, age_ns);

	while (curve.count && curve.points[curve.count - 1].time_ns >= last.time_ns)
		curve.count--;
	if (!curve.count && age_ns < last.time_ns)
		curve_add(&curve, (struct curve_point){ last.time_ns - age_ns, 0 });
	curve_add(&curve, last);
	return curve;
}
