#include "rules/shares.h"

/* Parts of the room. A build's shells hold less than the first. */
#define IDLE_DIVISOR 32
#define LITTLE_DIVISOR 8
#define FULL_DIVISOR 16

/* Another user's run may never do what its claim says. */
#define TRUST_NS (3 * SECOND_NS)

struct division {
	uint64_t total_bytes;
	uint64_t bytes[SHARES_MAX_RUNS];
	uint64_t own_user_bytes;
};

/* The level to which the demands are met, so that together they take total_bytes. */
static uint64_t shares_find_level(const uint64_t *demands, size_t count, uint64_t total_bytes)
{
	uint64_t level_bytes = 0;

	for (;;) {
		uint64_t met_bytes = 0, unmet = 0, next_bytes;

		for (size_t i = 0; i < count; i++) {
			met_bytes += demands[i] <= level_bytes ? demands[i] : 0;
			unmet += demands[i] > level_bytes;
		}
		next_bytes = unmet ? (total_bytes - met_bytes) / unmet : 0;
		if (next_bytes <= level_bytes)
			return level_bytes;
		level_bytes = next_bytes;
	}
}

/* Lists the demands of one user's runs. The run that asks is taken to want all there is. */
static size_t shares_list_demands(const struct shares_query *query, uint64_t uid,
				  uint64_t total_bytes, uint64_t *demands)
{
	size_t count = 0;

	for (size_t i = 0; i < query->count; i++) {
		if (query->all[i].uid == uid)
			demands[count++] = i ? MIN(query->all[i].claim.demand_bytes, total_bytes) :
					       total_bytes;
	}
	return count;
}

static bool shares_is_first_of_user(const struct shares_query *query, size_t run)
{
	for (size_t i = 0; i < run; i++) {
		if (query->all[i].uid == query->all[run].uid)
			return false;
	}
	return true;
}

static void shares_divide(const struct shares_query *query, struct division *division)
{
	uint64_t uids[SHARES_MAX_RUNS], wanted[SHARES_MAX_RUNS] = { 0 }, demands[SHARES_MAX_RUNS];
	uint64_t total_bytes = division->total_bytes;
	size_t users = 0;

	for (size_t i = 0; i < query->count; i++) {
		if (!shares_is_first_of_user(query, i))
			continue;

		uids[users] = query->all[i].uid;
		for (size_t run = shares_list_demands(query, uids[users], total_bytes, demands);
		     run--;)
			wanted[users] += demands[run];
		users++;
	}

	division->own_user_bytes = shares_find_level(wanted, users, total_bytes);
	for (size_t user = 0; user < users; user++) {
		size_t runs = shares_list_demands(query, uids[user], total_bytes, demands);
		uint64_t level_bytes = shares_find_level(demands, runs, division->own_user_bytes);

		for (size_t i = 0, run = 0; i < query->count && run < runs; i++) {
			if (query->all[i].uid == uids[user]) {
				division->bytes[i] = MIN(demands[run], level_bytes);
				run++;
			}
		}
	}
}

/* How much of its share a run has. One with no job running has none. */
static double shares_fill(const struct shares_query *query, const struct division *division,
			  size_t run)
{
	uint64_t bytes = query->all[run].claim.committed_bytes;

	return bytes < division->total_bytes / IDLE_DIVISOR ?
		       0 :
		       (double)bytes / (double)MAX(division->bytes[run], 1);
}

/* Whether the run waits to start a job, and goes before the one that asks. */
static bool shares_is_ahead(const struct shares_query *query, const struct division *division,
			    size_t run)
{
	const struct claimant *own = query->all, *other = &query->all[run];
	uint64_t own_ns = own->claim.waiting_since_ns ?: UINT64_MAX;
	double lead = shares_fill(query, division, 0) - shares_fill(query, division, run);

	if (!other->claim.waiting_since_ns)
		return false;
	if (lead < 0 || lead > 0)
		return lead > 0;

	return other->claim.waiting_since_ns != own_ns ? other->claim.waiting_since_ns < own_ns :
							 other->id < own->id;
}

/* What is kept for another run. */
static uint64_t shares_kept_bytes(const struct shares_query *query, const struct division *division,
				  size_t run)
{
	const struct claim *claim = &query->all[run].claim;

	return claim->committed_bytes +
	       (shares_is_ahead(query, division, run) ? claim->next_bytes : 0);
}

static void shares_allow(const struct shares_query *query, const struct division *division,
			 struct share *share)
{
	uint64_t kept_bytes = 0, own_user_bytes = 0, committed_bytes = 0;
	bool is_first = true;

	for (size_t i = 1; i < query->count; i++) {
		uint64_t bytes = shares_kept_bytes(query, division, i);

		kept_bytes += bytes;
		own_user_bytes += query->all[i].uid == query->all->uid ? bytes : 0;
		committed_bytes += query->all[i].claim.committed_bytes;
		is_first &= !shares_is_ahead(query, division, i);
		share->peers_work |= query->all[i].claim.is_working;
		share->peers_are_blocked |= query->all[i].claim.blocked_started_ns;
	}

	share->bytes = division->bytes[0];
	share->allowance_bytes = MAX(saturating_sub(division->total_bytes, kept_bytes),
				     saturating_sub(division->own_user_bytes, own_user_bytes));
	share->has_turn = is_first && (!(share->peers_work || share->peers_are_blocked) ||
				       committed_bytes < division->total_bytes / LITTLE_DIVISOR);
}

static bool shares_is_older(const struct claimant *a, uint64_t a_ns, const struct claimant *b,
			    uint64_t b_ns)
{
	return a_ns != b_ns ? a_ns < b_ns : a->id <= b->id;
}

/* The run with the oldest attempt that lacks room, or NULL. */
static const struct claimant *shares_find_needy(const struct shares_query *query)
{
	const struct claimant *needy = NULL;

	for (const struct claimant *run = query->all; run < query->all + query->count; run++) {
		if (run->claim.blocked_started_ns &&
		    (!needy || shares_is_older(run, run->claim.blocked_started_ns, needy,
					       needy->claim.blocked_started_ns)))
			needy = run;
	}
	return needy;
}

/*
 * The run with the youngest attempt that would yield to an attempt of `needy` from started_ns, or
 * NULL. Within its share a run yields to another user only if it cannot go on itself.
 */
static const struct claimant *shares_find_yielder(const struct shares_query *query,
						  const struct division *division,
						  const struct claimant *needy, uint64_t started_ns)
{
	const struct claimant *found = NULL;

	for (size_t i = 0; i < query->count; i++) {
		const struct claimant *run = &query->all[i];
		const struct claim *claim = &run->claim;

		if (shares_is_older(run, claim->youngest_started_ns, needy, started_ns) ||
		    (run->uid != needy->uid && claim->usage_bytes <= division->bytes[i] &&
		     !claim->blocked_started_ns))
			continue;
		if (!found || shares_is_older(found, found->claim.youngest_started_ns, run,
					      claim->youngest_started_ns))
			found = run;
	}
	return found;
}

/* Memory is on its way back, or a running job may end and free it at no cost. */
static bool shares_is_worth_waiting(const struct shares_query *query, const struct claimant *needy)
{
	uint64_t lost_ns = saturating_sub(query->now_ns, query->all->claim.youngest_started_ns);
	uint64_t waited_ns = saturating_sub(query->now_ns, needy->claim.blocked_since_ns);
	bool any_works = false;

	for (size_t i = 0; i < query->count; i++) {
		if (query->all[i].claim.is_freeing)
			return true;
		any_works |= query->all[i].claim.is_working;
	}
	return any_works && lost_ns >= PATIENCE_FROM_NS &&
	       (double)waited_ns < (double)lost_ns * PATIENCE;
}

static bool shares_must_yield(const struct shares_query *query, const struct division *division,
			      uint64_t least_wait_ns)
{
	const struct claimant *own = query->all, *needy = shares_find_needy(query);
	bool is_full =
		query->room_bytes < own->claim.usage_bytes + division->total_bytes / FULL_DIVISOR;

	/* Another user's word is not enough for a stop. */
	return needy && needy != own && (is_full || needy->uid == own->uid) &&
	       saturating_sub(query->now_ns, needy->claim.blocked_since_ns) >= least_wait_ns &&
	       shares_find_yielder(query, division, needy, needy->claim.blocked_started_ns) ==
		       own &&
	       !shares_is_worth_waiting(query, needy);
}

static void shares_settle_shortage(const struct shares_query *query,
				   const struct division *division, struct share *share)
{
	const struct claimant *own = query->all;
	const struct claimant *yielder = shares_find_yielder(
		query, division, own,
		own->claim.blocked_started_ns ?: own->claim.youngest_started_ns);
	struct claimant own_users[SHARES_MAX_RUNS];
	struct shares_query among_own = *query;

	among_own.all = own_users;
	among_own.count = 0;
	for (size_t i = 0; i < query->count; i++) {
		if (query->all[i].uid == own->uid)
			own_users[among_own.count++] = query->all[i];
	}

	share->peer_yields = yielder && yielder != own;
	share->must_yield = shares_must_yield(query, division, 0) ||
			    shares_must_yield(&among_own, division, TRUST_NS);
}

struct share shares_compute(const struct shares_query *query)
{
	struct share share = { .runs = query->count };
	struct division division = { 0 };

	if (query->count < 2)
		return (struct share){ 0 };

	for (size_t i = 1; i < query->count; i++)
		share.peers_bytes += query->all[i].claim.usage_bytes;
	division.total_bytes = MIN(query->room_bytes + share.peers_bytes, query->budget_bytes);
	shares_divide(query, &division);
	shares_allow(query, &division, &share);
	shares_settle_shortage(query, &division, &share);
	return share;
}

const struct claimant *shares_find_obstacle(const struct shares_query *query)
{
	const struct claim *own = &query->all->claim;
	const struct claimant *largest = NULL;

	if (!own->waiting_since_ns && !own->blocked_since_ns)
		return NULL;

	for (size_t i = 1; i < query->count; i++) {
		if (!largest ||
		    query->all[i].claim.committed_bytes > largest->claim.committed_bytes)
			largest = &query->all[i];
	}
	return largest;
}
