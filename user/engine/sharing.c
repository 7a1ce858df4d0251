#include "engine/sharing.h"

#include "base/clock.h"

/* With hundreds of runs, each reading all the others at every poll would take a CPU. */
#define REST_NS_PER_RUN (4 * MS_NS)

void sharing_open(struct sharing *sharing)
{
	*sharing = (struct sharing){ .board = getenv(SHARE_VARIABLE) ? NULL : board_open() };
}

void sharing_close(struct sharing *sharing)
{
	board_close(TAKE(sharing->board));
}

/* Together the others cannot use more than is in use. */
static size_t sharing_list_peers(struct sharing *sharing, const struct memory_reading *host,
				 struct claimant *peers, uint64_t *pids)
{
	uint64_t left_bytes = saturating_sub(host->total_bytes, host->available_bytes);
	const struct board_run *runs = NULL;
	size_t total = board_read(sharing->board, &runs), count = 0;

	for (const struct board_run *run = runs; run && run < runs + total; run++) {
		if (run->entry.room_id != host->cgroup_id)
			continue;

		peers[count] = (struct claimant){ run->id, run->uid, run->entry.claim };
		peers[count].claim.usage_bytes = MIN(run->entry.claim.usage_bytes, left_bytes);
		left_bytes -= peers[count].claim.usage_bytes;
		pids[count++] = run->entry.pid;
	}
	return count;
}

uint64_t sharing_peers_bytes(struct sharing *sharing, const struct memory_reading *host)
{
	struct claimant peers[SHARES_MAX_RUNS];
	uint64_t pids[SHARES_MAX_RUNS], total_bytes = 0;

	for (size_t i = sharing_list_peers(sharing, host, peers, pids); i--;)
		total_bytes += peers[i].claim.usage_bytes;
	return total_bytes;
}

struct share sharing_exchange(struct sharing *sharing, const struct policy *policy,
			      const struct memory_reading *host)
{
	struct shares_query query = policy_shares_query(policy, host->available_bytes);
	struct claimant all[SHARES_MAX_RUNS];
	uint64_t pids[SHARES_MAX_RUNS];
	const struct claimant *obstacle;

	sharing->share.must_yield = false;
	if (!sharing->board || clock_now_ns() < sharing->read_due_ns)
		return sharing->share;

	/* Of two runs that begin together, at least one must see the other. */
	sharing->entry.room_id = host->cgroup_id;
	if (!sharing->id)
		sharing_publish(sharing, policy);

	all[0] = (struct claimant){ sharing->id, geteuid(),
				    policy_claim(policy, sharing->epoch_ns) };
	query.all = all;
	query.count = 1 + sharing_list_peers(sharing, host, all + 1, pids + 1);
	query.now_ns = sharing->epoch_ns + policy_totals(policy)->wall_ns;
	sharing->share = shares_compute(&query);
	sharing->read_due_ns = clock_now_ns() + query.count * REST_NS_PER_RUN;

	obstacle = shares_find_obstacle(&query);
	sharing->entry = (struct board_entry){
		.room_id = host->cgroup_id,
		.poll_ns = policy_settings(policy)->poll_ns,
		.room_bytes = query.room_bytes + sharing->share.peers_bytes,
		.share_bytes = MIN(query.count > 1 ? sharing->share.bytes : query.room_bytes,
				   policy_settings(policy)->budget_bytes),
		.waits_for_pid = obstacle ? pids[obstacle - all] : 0,
	};
	return sharing->share;
}

void sharing_publish(struct sharing *sharing, const struct policy *policy)
{
	if (!sharing->board)
		return;

	sharing->published_jobs = policy_totals(policy)->active;
	sharing->entry.claim = policy_claim(policy, sharing->epoch_ns);
	sharing->id = board_publish(sharing->board, sharing->entry);
}

void sharing_publish_starts(struct sharing *sharing, const struct policy *policy)
{
	if (policy_totals(policy)->active > sharing->published_jobs)
		sharing_publish(sharing, policy);
}
