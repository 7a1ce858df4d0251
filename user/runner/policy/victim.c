/* Chooses whom to stop: the fewest jobs, youngest first, that give the room. */
#include "runner/policy/state.h"

/* Marks jobs younger than needy, with or without a cap, until they hold need_bytes in all. */
static uint64_t victim_mark(struct policy *policy, const struct job *needy, bool capped,
			    uint64_t marked_bytes, uint64_t need_bytes)
{
	for_each_job_youngest_first(job, policy) {
		if (job == needy || marked_bytes >= need_bytes)
			break;
		if (!job_is_live(job) || job->cap_is_reserved != capped)
			continue;

		job->now.victim = true;
		marked_bytes += job->now.usage_bytes;
	}
	return marked_bytes;
}

/* The last one marked may be large enough to save some that were marked before it. */
static void victim_spare(struct policy *policy, uint64_t surplus_bytes)
{
	for_each_active_job(job, policy) {
		if (job->now.victim && job->now.usage_bytes <= surplus_bytes) {
			job->now.victim = false;
			surplus_bytes -= job->now.usage_bytes;
		}
	}
}

/*
 * Stops jobs younger than needy, to free need_bytes. If they hold less than that, they go only for
 * the oldest job, which must get on. A job within its own cap was promised its memory, and goes
 * last.
 */
void victim_make_room(struct policy *policy, const struct job *needy, uint64_t need_bytes,
		      struct action why)
{
	uint64_t marked_bytes = victim_mark(policy, needy, false, 0, need_bytes);
	bool worthwhile = needy == job_oldest_live(policy);

	marked_bytes = victim_mark(policy, needy, true, marked_bytes, need_bytes);
	if (marked_bytes >= need_bytes) {
		victim_spare(policy, marked_bytes - need_bytes);
		worthwhile = true;
	}

	for_each_job_youngest_first(job, policy) {
		if (job->now.victim && worthwhile && stop_confirm(policy, NULL))
			stop_begin(policy, job, why);
		job->now.victim = false;
	}
}
