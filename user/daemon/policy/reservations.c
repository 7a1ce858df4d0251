#include "daemon/policy/reservations.h"

#include <string.h>

/* The oom_score_adj that kubelet gives, plus 1000. Burstable pods lie between the two. */
#define GUARANTEED_WEIGHT 3
#define BURSTABLE_MIN_WEIGHT 1002
#define BEST_EFFORT_WEIGHT 2000

/* Of a cgroup's children together. */
struct claims {
	uint64_t claimed_bytes; /* what they use of their protection */
	uint64_t set_bytes;	/* all of it */
};

static uint64_t reservations_claim(const struct cgroup_record *cgroup)
{
	return MIN(cgroup->figures.usage_bytes, cgroup->protection_bytes);
}

static uint64_t reservations_scale(uint64_t bytes, uint64_t part, uint64_t whole)
{
	return part >= whole ? bytes : (uint64_t)((double)bytes * (double)part / (double)whole);
}

/*
 * As the kernel does under memory_recursiveprot, which systemd sets. Children that claim more than
 * their parent has get that in proportion, and the rest is shared by their other usage. Unlike the
 * kernel, this lends out nothing that is set aside for a child, which may be growing into it.
 */
static uint64_t reservations_share(const struct cgroup_record *cgroup,
				   const struct cgroup_record *parent, uint64_t parents_bytes,
				   const struct claims *claims)
{
	uint64_t claimed_bytes = claims->claimed_bytes;
	uint64_t spare_bytes =
		saturating_sub(parent->protection_bytes ?: parents_bytes, claims->set_bytes);
	uint64_t claim_bytes = reservations_claim(cgroup);

	if (parent->is_boundary)
		return claim_bytes;
	if (claimed_bytes >= parents_bytes)
		return reservations_scale(claim_bytes, parents_bytes, claimed_bytes);

	return claim_bytes +
	       reservations_scale(cgroup->figures.usage_bytes - claim_bytes,
				  MIN(parents_bytes - claimed_bytes, spare_bytes),
				  saturating_sub(parent->figures.usage_bytes, claimed_bytes));
}

/*
 * Without its MemoryQoS feature, kubelet sets no memory.min. A Guaranteed container's request is
 * then its limit, and a Burstable one has an oom_score_adj of 1000 less its request in thousandths
 * of the memory.
 */
static uint64_t reservations_request_bytes(const struct scan *scan,
					   const struct process_record *process,
					   uint64_t total_bytes)
{
	size_t cgroup = scan_cgroup_of(scan, process);
	char path[CGROUP_PATH_BYTES];

	if (process->weight == 1000 || scan->cgroups[cgroup].owner_uid)
		return 0;

	scan_cgroup_path(scan, cgroup, path);
	if (!strstr(path, "/kubepods"))
		return 0;
	if (process->weight <= GUARANTEED_WEIGHT)
		return scan->cgroups[cgroup].limit_bytes;

	return process->weight >= BURSTABLE_MIN_WEIGHT ?
		       total_bytes / 1000 * saturating_sub(BEST_EFFORT_WEIGHT, process->weight) :
		       0;
}

static void reservations_reserve(struct reservation *reservation,
				 const struct cgroup_record *cgroup, uint64_t bytes)
{
	bytes = MIN(bytes, cgroup->figures.usage_bytes);
	if (bytes <= reservation->reserved_bytes)
		return;

	reservation->reserved_bytes = bytes;
	reservation->beyond_reserved_bytes = cgroup->figures.usage_bytes - bytes;
}

void reservations_find(struct reservation *all, const struct scan *scan, uint64_t total_bytes)
{
	static const struct reservation none = { .beyond_reserved_bytes = RESERVATION_NONE,
						 .beyond_usual_bytes = RESERVATION_NONE,
						 .to_limit_bytes = RESERVATION_NONE };
	struct claims claims[SCAN_MAX_CGROUPS] = { 0 };

	for (size_t i = 1; i < scan->cgroup_count; i++) {
		struct claims *sum = &claims[scan->cgroups[i].parent];

		sum->claimed_bytes += reservations_claim(&scan->cgroups[i]);
		sum->set_bytes += MIN(scan->cgroups[i].protection_bytes, total_bytes);
	}

	for (size_t i = 0; i < scan->cgroup_count; i++) {
		const struct cgroup_record *cgroup = &scan->cgroups[i];
		uint64_t usage_bytes = cgroup->figures.usage_bytes;
		size_t parent = cgroup->parent;

		all[i] = none;
		if (!i || cgroup->is_boundary)
			continue;

		reservations_reserve(&all[i], cgroup,
				     reservations_share(cgroup, &scan->cgroups[parent],
							all[parent].reserved_bytes,
							&claims[parent]));
		all[i].usual_bytes = cgroup->usual_bytes ?: all[parent].usual_bytes;
		all[i].beyond_usual_bytes =
			cgroup->usual_bytes ? saturating_sub(usage_bytes, cgroup->usual_bytes) :
					      all[parent].beyond_usual_bytes;
		all[i].to_limit_bytes =
			MIN(all[parent].to_limit_bytes,
			    cgroup->limit_bytes ? saturating_sub(cgroup->limit_bytes, usage_bytes) :
						  RESERVATION_NONE);
	}

	for (size_t i = 0; scan->cgroup_count && i < scan->process_count; i++) {
		size_t cgroup = scan_cgroup_of(scan, &scan->processes[i]);

		reservations_reserve(
			&all[cgroup], &scan->cgroups[cgroup],
			reservations_request_bytes(scan, &scan->processes[i], total_bytes));
	}
}
