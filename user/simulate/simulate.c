#include "simulate/simulate.h"

#include <math.h>

#include "base/log.h"
#include "engine/job_map.h"
#include "engine/policy/order.h"

/* How far past a line a job gets before the brake has stopped it. */
#define OVERSHOOT_BYTES (512 * KIB)

struct simulated_attempt {
	uint64_t job; /* 0 while the slot is free */
	const struct profile *profile;
	size_t step;
	uint64_t running_ns;
	uint64_t usage_bytes, reported_bytes, cap_bytes;
	uint64_t paged_bytes;
	uint64_t written_ns, read_ns; /* when it will be in swap, and back from there */
	bool paused, braked, stopped;
};

struct simulated_host {
	uint64_t now_ns, used_bytes, peak_bytes, dealt_jobs;
	double total_ns, byte_ns, longest_ns;
	size_t count;
	struct simulator *runs[SHARES_MAX_RUNS];
};

/* One run. */
struct simulator {
	struct simulated_host *host;
	struct claimant published;
	struct profile *dealt, *last_dealt; /* its part of the input that others have read past */
	const struct simulation *simulation;
	const struct policy_config *config;
	struct policy *policy;
	struct job_map profiles;
	struct order order;
	uint64_t poll_due_ns, line_bytes, used_bytes, submitted;
	uint64_t ready_ns; /* when the next job is, if the run waits for that. Or 0 */
	bool asked, exhausted;
	struct simulated_attempt slots[];
};

#define for_each_attempt(it, sim)                         \
	for (struct simulated_attempt *it = (sim)->slots; \
	     it < (sim)->slots + (sim)->config->max_slots; it++)

#define for_each_run(it, host) \
	for (struct simulator *const *it = (host)->runs; it < (host)->runs + (host)->count; it++)

static struct simulated_attempt *simulate_find(struct simulator *sim, uint64_t job)
{
	for_each_attempt(attempt, sim) {
		if (attempt->job == job)
			return attempt;
	}
	return NULL;
}

static uint64_t simulate_swap_done_ns(const struct simulator *sim, uint64_t bytes)
{
	return sim->host->now_ns +
	       (uint64_t)((double)bytes / (double)sim->config->page_out_bytes_per_s *
			  (double)SECOND_NS);
}

static void simulate_carry_out(struct simulator *sim, const struct action *action)
{
	struct simulated_attempt *attempt =
		simulate_find(sim, action->kind == ACTION_START ? 0 : action->job);

	if (action->kind == ACTION_GRANT) {
		sim->line_bytes = action->line_bytes;
	} else if (action->kind == ACTION_MEASURE) {
		sim->asked = true;
	} else if (action->kind == ACTION_FINISH) {
		struct profile *profile = job_map_data(&sim->profiles, action->job);

		if (sim->simulation->note_end)
			sim->simulation->note_end(sim->simulation->context, profile,
						  sim->host->now_ns);
		profile_free(profile);
		job_map_remove(&sim->profiles, action->job);
	} else if (attempt && action->kind == ACTION_START) {
		*attempt =
			(struct simulated_attempt){ .job = action->job,
						    .profile = job_map_data(&sim->profiles,
									    action->job),
						    .cap_bytes = action->cap_bytes ?: UINT64_MAX };
	} else if (attempt && (action->kind == ACTION_PAUSE || action->kind == ACTION_RESUME)) {
		attempt->paused = action->kind == ACTION_PAUSE;
		attempt->braked = false;
		if (attempt->paged_bytes && !attempt->paused) {
			attempt->read_ns = simulate_swap_done_ns(sim, attempt->paged_bytes);
			attempt->paged_bytes = 0;
		}
	} else if (attempt && action->kind == ACTION_PAGE_OUT) {
		attempt->written_ns = simulate_swap_done_ns(sim, attempt->usage_bytes);
	} else if (attempt && action->kind == ACTION_STOP) {
		attempt->stopped = true;
	}
}

static int simulate_observe(struct simulator *sim, struct observation seen)
{
	const struct action *actions;
	int count;

	seen.time_ns = sim->host->now_ns;
	count = policy_step(sim->policy, &seen, &actions);
	for (int i = 0; i < count; i++)
		simulate_carry_out(sim, &actions[i]);
	return MIN(count, 0);
}

static bool simulate_is_running(const struct simulated_attempt *attempt)
{
	return attempt->job && !attempt->paused && !attempt->braked && !attempt->stopped &&
	       !attempt->read_ns;
}

/* Each run sees what the others have published at their last polls. */
static struct share simulate_find_share(const struct simulator *sim, uint64_t available_bytes)
{
	struct shares_query query = policy_shares_query(sim->policy, available_bytes);
	struct claimant all[SHARES_MAX_RUNS];

	if (sim->host->count == 1)
		return (struct share){ 0 };

	all[query.count++] =
		(struct claimant){ .id = sim->published.id, .claim = policy_claim(sim->policy, 1) };
	for_each_run(other, sim->host) {
		if (*other != sim && !policy_is_idle((*other)->policy))
			all[query.count++] = (*other)->published;
	}
	query.all = all;
	query.now_ns = sim->host->now_ns;
	return shares_compute(&query);
}

static void simulate_measure(struct simulator *sim, enum observation_kind kind)
{
	uint64_t swap_bytes = sim->config->swap_budget_bytes + sim->config->swap_reserve_bytes;
	uint64_t available_bytes =
		saturating_sub(sim->config->available_bytes, sim->host->used_bytes);
	bool exact = sim->asked, idle = true;

	sim->asked = false;
	for_each_attempt(attempt, sim) {
		idle &= !attempt->job || attempt->paused;
		swap_bytes = saturating_sub(swap_bytes, attempt->job ? attempt->paged_bytes : 0);
		if (!attempt->job || (!exact && attempt->usage_bytes == attempt->reported_bytes))
			continue;

		attempt->reported_bytes = attempt->usage_bytes;
		simulate_observe(
			sim, (struct observation){ .kind = OBSERVED_USAGE,
						   .job = attempt->job,
						   .usage_bytes = attempt->usage_bytes,
						   .paged_bytes = attempt->paged_bytes,
						   .exact = exact,
						   .braked = attempt->braked,
						   .unpausable = attempt->profile->unpausable });
	}
	simulate_observe(sim, (struct observation){
				      .kind = kind,
				      .swap_bytes = swap_bytes,
				      .idle = idle,
				      .blocked = idle,
				      .peak_bytes = sim->used_bytes,
				      .share = kind == OBSERVED_POLL ?
						       simulate_find_share(sim, available_bytes) :
						       (struct share){ 0 },
				      .available_bytes = available_bytes });
	if (kind == OBSERVED_POLL && sim->host->count > 1)
		sim->published.claim = policy_claim(sim->policy, 1);
}

/* Adds the profile to the lower bound, and returns its peak. */
static uint64_t simulate_add_to_bound(struct simulator *sim, const struct profile *profile)
{
	uint64_t from_ns = 0, peak_bytes = 0;

	for (size_t i = 0; i < profile->count; i++) {
		sim->host->byte_ns += (double)profile->steps[i].bytes *
				      (double)(profile->steps[i].until_ns - from_ns);
		peak_bytes = MAX(peak_bytes, profile->steps[i].bytes);
		from_ns = profile->steps[i].until_ns;
	}
	sim->host->total_ns += (double)from_ns;
	sim->host->longest_ns = MAX(sim->host->longest_ns, (double)from_ns);
	return peak_bytes;
}

static int simulate_submit(struct simulator *sim, struct profile *profile)
{
	const struct simulation *simulation = sim->simulation;
	struct observation submit = profile->request;
	uint64_t peak_bytes = simulate_add_to_bound(sim, profile);
	int err;

	submit.kind = OBSERVED_SUBMIT;
	submit.needs_look = false; /* a simulated job has no effects */
	if (submit.is_unit)
		submit.parent_job = 0;
	submit.is_unit = false; /* it would need no slot, and the simulation has only so many */
	submit.job = ++sim->submitted;
	submit.expected_bytes = simulation->history ? peak_bytes : submit.expected_bytes;
	if (simulation->cap_bytes)
		submit.cap_bytes = submit.reserved_bytes = simulation->cap_bytes;

	err = job_map_add(&sim->profiles, submit.job, "", profile);
	if (err)
		profile_free(profile);
	return err ?: simulate_observe(sim, submit);
}

/* The jobs are dealt to the runs in turn. */
static int simulate_next(struct simulator *sim, struct profile **profile)
{
	while (!sim->dealt) {
		int err = sim->simulation->next(sim->simulation->context, profile);
		struct simulator *owner =
			sim->host->runs[sim->host->dealt_jobs++ % sim->host->count];

		if (err)
			return err;

		(*profile)->next = NULL;
		*(owner->dealt ? &owner->last_dealt->next : &owner->dealt) = *profile;
		owner->last_dealt = *profile;
	}
	*profile = sim->dealt;
	sim->dealt = sim->dealt->next;
	return 0;
}

static int simulate_feed(struct simulator *sim)
{
	const struct simulation *simulation = sim->simulation;
	size_t window = simulation->history ? ORDER_WINDOW : 1;
	int err = 0;

	sim->ready_ns = 0;
	while (!err && policy_wants_jobs(sim->policy) && (!sim->exhausted || sim->order.count)) {
		struct profile *profile;
		uint64_t ready_ns;

		if (sim->exhausted || sim->order.count == window) {
			err = simulate_submit(sim, order_take(&sim->order));
			continue;
		}

		ready_ns = simulation->ready_ns ? simulation->ready_ns(simulation->context) : 0;
		if (ready_ns > sim->host->now_ns) {
			sim->ready_ns = ready_ns;
			break;
		}

		err = simulate_next(sim, &profile);
		if (err) {
			sim->exhausted = true;
			if (err != -ENODATA)
				return err;
			err = 0;
			continue;
		}

		err = order_add(&sim->order, profile_duration_ns(profile), profile);
		if (err)
			profile_free(profile);
	}
	return err ? log_errno(err, "cannot simulate") : 0;
}

static void simulate_set_usage(struct simulator *sim, struct simulated_attempt *attempt,
			       uint64_t bytes)
{
	sim->used_bytes += bytes - attempt->usage_bytes;
	sim->host->used_bytes += bytes - attempt->usage_bytes;
	sim->host->peak_bytes = MAX(sim->host->peak_bytes, sim->host->used_bytes);
	attempt->usage_bytes = bytes;
}

static void simulate_end(struct simulator *sim, struct simulated_attempt *attempt)
{
	const struct profile *profile = attempt->profile;
	double part = (double)attempt->running_ns / (double)profile_duration_ns(profile);
	struct observation ended = { .kind = OBSERVED_ENDED,
				     .job = attempt->job,
				     .status = profile->status,
				     .peak_bytes = attempt->usage_bytes,
				     .cpu_ns = (uint64_t)((double)profile->cpu_ns * part) };

	simulate_set_usage(sim, attempt, 0);
	attempt->job = 0;
	simulate_observe(sim, ended);
}

/* Grows the job toward the usage of its current step, as far as its cap and the budget allow. */
static void simulate_grow(struct simulator *sim, struct simulated_attempt *attempt)
{
	uint64_t wanted_bytes = attempt->profile->steps[attempt->step].bytes;
	uint64_t room_bytes = MIN(saturating_sub(sim->line_bytes, sim->used_bytes),
				  saturating_sub(attempt->cap_bytes, attempt->usage_bytes));

	if (!sim->config->has_brake || wanted_bytes <= attempt->usage_bytes + room_bytes) {
		simulate_set_usage(sim, attempt, wanted_bytes);
		return;
	}

	simulate_set_usage(sim, attempt,
			   MIN(wanted_bytes, attempt->usage_bytes + room_bytes + OVERSHOOT_BYTES));
	attempt->braked = true;
	sim->asked = true;
}

static void simulate_finish_page_out(struct simulator *sim, struct simulated_attempt *attempt)
{
	uint64_t bytes = attempt->usage_bytes;

	attempt->written_ns = 0;
	attempt->paged_bytes += bytes;
	simulate_set_usage(sim, attempt, 0);
	simulate_observe(sim,
			 (struct observation){ .kind = OBSERVED_PAGED_OUT,
					       .job = attempt->job,
					       .paged_bytes = attempt->paged_bytes,
					       .swap_bytes = bytes,
					       .duration_ns = simulate_swap_done_ns(sim, bytes) -
							      sim->host->now_ns });
}

/* Handles one event of this job that takes no simulated time. Returns whether there was one. */
static bool simulate_settle_attempt(struct simulator *sim, struct simulated_attempt *attempt)
{
	const struct profile_step *step = &attempt->profile->steps[attempt->step];
	bool runs;

	if (attempt->written_ns && sim->host->now_ns >= attempt->written_ns) {
		simulate_finish_page_out(sim, attempt);
		return true;
	}
	if (sim->host->now_ns >= attempt->read_ns)
		attempt->read_ns = 0;

	runs = simulate_is_running(attempt);
	if (runs && attempt->usage_bytes != step->bytes) {
		simulate_grow(sim, attempt);
		return true;
	}
	if (!attempt->stopped && (!runs || attempt->running_ns < step->until_ns))
		return false;

	if (runs && attempt->step + 1 < attempt->profile->count)
		attempt->step++;
	else
		simulate_end(sim, attempt);
	return true;
}

static bool simulate_settle_one(struct simulator *sim)
{
	if (sim->asked) {
		simulate_measure(sim, OBSERVED_MEASURED);
		return true;
	}

	for_each_attempt(attempt, sim) {
		if (attempt->job && simulate_settle_attempt(sim, attempt))
			return true;
	}
	return false;
}

/* Jobs that want more CPUs than there are all slow down by the same factor. */
static double simulate_slowdown(const struct simulated_host *host)
{
	uint64_t cpus = host->runs[0]->simulation->cpus;
	double wanted_cpus = 0;

	if (!cpus)
		return 1;

	for_each_run(run, host) {
		for_each_attempt(attempt, *run) {
			if (simulate_is_running(attempt))
				wanted_cpus += (double)attempt->profile->cpu_ns /
					       (double)profile_duration_ns(attempt->profile);
		}
	}
	return MAX(wanted_cpus / (double)cpus, 1);
}

/* The running jobs' own time until the first of them ends a step, or `ns` if that is less. */
static uint64_t simulate_next_step_ns(const struct simulated_host *host, uint64_t ns)
{
	for_each_run(run, host) {
		for_each_attempt(attempt, *run) {
			if (simulate_is_running(attempt))
				ns = MIN(ns, attempt->profile->steps[attempt->step].until_ns -
						     attempt->running_ns);
		}
	}
	return ns;
}

static void simulate_pass_time(struct simulated_host *host)
{
	double slowdown = simulate_slowdown(host);
	uint64_t to_event_ns = UINT64_MAX, ns;

	for_each_run(run, host)
		to_event_ns =
			MIN(to_event_ns, MIN((*run)->poll_due_ns, (*run)->ready_ns ?: UINT64_MAX) -
						 host->now_ns);

	ns = simulate_next_step_ns(host, (uint64_t)ceil((double)to_event_ns / slowdown));
	host->now_ns += MIN((uint64_t)ceil((double)ns * slowdown), to_event_ns);
	for_each_run(run, host) {
		for_each_attempt(attempt, *run)
			attempt->running_ns += simulate_is_running(attempt) ? ns : 0;
		if (host->now_ns == (*run)->poll_due_ns) {
			(*run)->poll_due_ns += (*run)->config->poll_ns;
			simulate_measure(*run, OBSERVED_POLL);
		}
	}
}

static int simulate_all_jobs(struct simulated_host *host)
{
	for (;;) {
		bool is_over = true, has_settled = true;

		for_each_run(run, host) {
			int err = simulate_feed(*run);

			if (err)
				return err;
			is_over &= policy_is_idle((*run)->policy) &&
				   (!(*run)->ready_ns || (*run)->ready_ns == UINT64_MAX);
			has_settled &= !simulate_settle_one(*run);
		}
		if (is_over)
			return 0;
		if (has_settled)
			simulate_pass_time(host);
	}
}

/* Nothing changes -j in a simulation, but a build's unrepeatable steps run beside the others. */
static struct policy_config simulate_size_slots(struct policy_config config)
{
	config.max_slots = config.has_dependents ?
				   MIN(policy_config_max_slots(&config), 2 * config.slots + 8) :
				   config.slots;
	return config;
}

/* The runs' polls are spread over one interval. */
static int simulate_add_run(struct simulated_host *host, const struct simulation *simulation,
			    const struct policy_config *config)
{
	AUTO_FREE struct simulator *sim =
		calloc(1, sizeof(*sim) + config->max_slots * sizeof(struct simulated_attempt));
	int err;

	if (!sim)
		return log_errno(-ENOMEM, "cannot simulate");

	*sim = (struct simulator){ .host = host,
				   .published.id = host->count,
				   .simulation = simulation,
				   .config = config,
				   .poll_due_ns =
					   config->poll_ns + config->poll_ns * host->count /
								     MAX(simulation->runs, 1) };
	err = policy_new(config, &sim->policy);
	if (err)
		return log_errno(err, "cannot simulate with these settings");

	host->runs[host->count++] = TAKE(sim);
	return 0;
}

static void simulate_free_run(struct simulator *sim)
{
	while (sim->dealt) {
		struct profile *profile = sim->dealt;

		sim->dealt = profile->next;
		profile_free(profile);
	}
	order_free(&sim->order, profile_free);
	job_map_free(&sim->profiles, profile_free);
	policy_free(sim->policy);
	free(sim);
}

static struct policy_totals simulate_add_totals(const struct simulated_host *host)
{
	struct policy_totals all = *policy_totals(host->runs[0]->policy);

	for (size_t i = 1; i < host->count; i++) {
		const struct policy_totals *run = policy_totals(host->runs[i]->policy);

		all.jobs += run->jobs;
		all.done += run->done;
		all.failed += run->failed;
		all.too_big += run->too_big;
		all.stops += run->stops;
		all.page_outs += run->page_outs;
		all.paged_out_bytes += run->paged_out_bytes;
		all.cpu_ns += run->cpu_ns;
		all.lost_cpu_ns += run->lost_cpu_ns;
		all.wall_ns = MAX(all.wall_ns, run->wall_ns);
		all.peak_bytes = host->peak_bytes;
	}
	return all;
}

int simulate_run(const struct simulation *simulation, struct summary *summary)
{
	const struct policy_config config = simulate_size_slots(*simulation->config);
	struct simulated_host host = { 0 };
	int err = 0;

	while (!err && host.count < MAX(simulation->runs, 1))
		err = simulate_add_run(&host, simulation, &config);
	err = err ?: simulate_all_jobs(&host);
	if (!err)
		*summary = (struct summary){
			.totals = simulate_add_totals(&host),
			.budget_bytes = config.budget_bytes,
			.sensor = config.has_brake ? "bpf" : "poll",
			.bound_ns = (uint64_t)MAX(
				MAX(host.total_ns / (double)(config.slots * host.count),
				    host.byte_ns / (double)MAX(config.budget_bytes, 1)),
				host.longest_ns),
		};

	for_each_run(run, &host)
		simulate_free_run(*run);
	return err;
}
