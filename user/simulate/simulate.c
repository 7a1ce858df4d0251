#include "simulate/simulate.h"

#include <math.h>

#include "base/log.h"
#include "runner/job_map.h"
#include "runner/policy/order.h"

/* How far past a line a job gets before the brake has stopped it. */
#define OVERSHOOT_BYTES (512 * KIB)

struct actor {
	uint64_t job; /* 0 while the slot is free */
	const struct profile *profile;
	size_t step;
	uint64_t running_ns;
	uint64_t usage_bytes, reported_bytes, cap_bytes;
	bool paused, braked, stopped;
};

struct stage {
	const struct simulation *simulation;
	const struct policy_config *config;
	struct policy *policy;
	struct job_map profiles;
	struct order order;
	uint64_t now_ns, poll_due_ns, line_bytes, used_bytes, submitted;
	double total_ns, byte_ns, longest_ns;
	bool asked, exhausted;
	struct actor actors[];
};

#define for_each_actor(it, stage)                                                               \
	for (struct actor *it = (stage)->actors; it < (stage)->actors + (stage)->config->slots; \
	     it++)

static struct actor *simulate_find(struct stage *stage, uint64_t job)
{
	for_each_actor(actor, stage) {
		if (actor->job == job)
			return actor;
	}
	return NULL;
}

static void simulate_act(struct stage *stage, const struct action *action)
{
	struct actor *actor = simulate_find(stage, action->kind == ACTION_START ? 0 : action->job);

	if (action->kind == ACTION_GRANT) {
		stage->line_bytes = action->line_bytes;
	} else if (action->kind == ACTION_MEASURE) {
		stage->asked = true;
	} else if (action->kind == ACTION_FINISH) {
		profile_free(job_map_data(&stage->profiles, action->job));
		job_map_remove(&stage->profiles, action->job);
	} else if (actor && action->kind == ACTION_START) {
		*actor = (struct actor){ .job = action->job,
					 .profile = job_map_data(&stage->profiles, action->job),
					 .cap_bytes = action->cap_bytes ?: UINT64_MAX };
	} else if (actor && (action->kind == ACTION_PAUSE || action->kind == ACTION_RESUME)) {
		actor->paused = action->kind == ACTION_PAUSE;
		actor->braked = false;
	} else if (actor && action->kind == ACTION_STOP) {
		actor->stopped = true;
	}
}

static int simulate_tell(struct stage *stage, struct observation seen)
{
	const struct action *actions;
	int count;

	seen.time_ns = stage->now_ns;
	count = policy_step(stage->policy, &seen, &actions);
	for (int i = 0; i < count; i++)
		simulate_act(stage, &actions[i]);
	return MIN(count, 0);
}

static void simulate_measure(struct stage *stage, enum observation_kind kind)
{
	bool exact = stage->asked;

	stage->asked = false;
	for_each_actor(actor, stage) {
		if (!actor->job || (!exact && actor->usage_bytes == actor->reported_bytes))
			continue;

		actor->reported_bytes = actor->usage_bytes;
		simulate_tell(stage, (struct observation){ .kind = OBSERVED_USAGE,
							   .job = actor->job,
							   .usage_bytes = actor->usage_bytes,
							   .exact = exact,
							   .braked = actor->braked });
	}
	simulate_tell(stage, (struct observation){
				     .kind = kind,
				     .peak_bytes = stage->used_bytes,
				     .available_bytes = saturating_sub(
					     stage->config->available_bytes, stage->used_bytes) });
}

/* Adds the profile to the lower bound, and returns its peak. */
static uint64_t simulate_weigh(struct stage *stage, const struct profile *profile)
{
	uint64_t from_ns = 0, peak_bytes = 0;

	for (size_t i = 0; i < profile->count; i++) {
		stage->byte_ns += (double)profile->steps[i].bytes *
				  (double)(profile->steps[i].until_ns - from_ns);
		peak_bytes = MAX(peak_bytes, profile->steps[i].bytes);
		from_ns = profile->steps[i].until_ns;
	}
	stage->total_ns += (double)from_ns;
	stage->longest_ns = MAX(stage->longest_ns, (double)from_ns);
	return peak_bytes;
}

static int simulate_submit(struct stage *stage, struct profile *profile)
{
	const struct simulation *simulation = stage->simulation;
	struct observation submit = profile->request;
	uint64_t peak_bytes = simulate_weigh(stage, profile);
	int err;

	submit.kind = OBSERVED_SUBMIT;
	submit.job = ++stage->submitted;
	submit.expected_bytes = simulation->history ? peak_bytes : submit.expected_bytes;
	if (simulation->cap_bytes)
		submit.cap_bytes = submit.reserved_bytes = simulation->cap_bytes;

	err = job_map_add(&stage->profiles, submit.job, "", profile);
	if (err)
		profile_free(profile);
	return err ?: simulate_tell(stage, submit);
}

static int simulate_feed(struct stage *stage)
{
	const struct simulation *simulation = stage->simulation;
	size_t window = simulation->history ? ORDER_WINDOW : 1;
	int err = 0;

	while (!err && policy_wants_jobs(stage->policy) &&
	       (!stage->exhausted || stage->order.count)) {
		struct profile *profile;

		if (stage->exhausted || stage->order.count == window) {
			err = simulate_submit(stage, order_take(&stage->order));
			continue;
		}

		err = simulation->next(simulation->context, &profile);
		if (err) {
			stage->exhausted = true;
			if (err != -ENODATA)
				return err;
			err = 0;
			continue;
		}

		err = order_add(&stage->order, profile_duration_ns(profile), profile);
		if (err)
			profile_free(profile);
	}
	return err ? log_errno(err, "cannot simulate") : 0;
}

static void simulate_set_usage(struct stage *stage, struct actor *actor, uint64_t bytes)
{
	stage->used_bytes += bytes - actor->usage_bytes;
	actor->usage_bytes = bytes;
}

static void simulate_end(struct stage *stage, struct actor *actor)
{
	const struct profile *profile = actor->profile;
	double part = (double)actor->running_ns / (double)profile_duration_ns(profile);
	struct observation ended = { .kind = OBSERVED_ENDED,
				     .job = actor->job,
				     .status = profile->status,
				     .peak_bytes = actor->usage_bytes,
				     .cpu_ns = (uint64_t)((double)profile->cpu_ns * part) };

	simulate_set_usage(stage, actor, 0);
	actor->job = 0;
	simulate_tell(stage, ended);
}

/* Takes the job as far toward its step's usage as the lines allow. */
static void simulate_grow(struct stage *stage, struct actor *actor)
{
	uint64_t wanted_bytes = actor->profile->steps[actor->step].bytes;
	uint64_t room_bytes = MIN(saturating_sub(stage->line_bytes, stage->used_bytes),
				  saturating_sub(actor->cap_bytes, actor->usage_bytes));

	if (!stage->config->has_brake || wanted_bytes <= actor->usage_bytes + room_bytes) {
		simulate_set_usage(stage, actor, wanted_bytes);
		return;
	}

	simulate_set_usage(stage, actor,
			   MIN(wanted_bytes, actor->usage_bytes + room_bytes + OVERSHOOT_BYTES));
	actor->braked = true;
	stage->asked = true;
}

static bool simulate_runs(const struct actor *actor)
{
	return actor->job && !actor->paused && !actor->braked && !actor->stopped;
}

/* Does one thing that takes no time, and says whether there was one. */
static bool simulate_settle_actor(struct stage *stage, struct actor *actor)
{
	const struct profile_step *step = &actor->profile->steps[actor->step];
	bool runs = simulate_runs(actor);

	if (runs && actor->usage_bytes != step->bytes) {
		simulate_grow(stage, actor);
		return true;
	}
	if (!actor->stopped && (!runs || actor->running_ns < step->until_ns))
		return false;

	if (runs && actor->step + 1 < actor->profile->count)
		actor->step++;
	else
		simulate_end(stage, actor);
	return true;
}

static bool simulate_settle_one(struct stage *stage)
{
	if (stage->asked) {
		simulate_measure(stage, OBSERVED_MEASURED);
		return true;
	}

	for_each_actor(actor, stage) {
		if (actor->job && simulate_settle_actor(stage, actor))
			return true;
	}
	return false;
}

/* Jobs that want more CPUs than there are all slow down by the same factor. */
static double simulate_slowdown(const struct stage *stage)
{
	double wanted_cpus = 0;

	if (!stage->simulation->cpus)
		return 1;

	for (uint64_t i = 0; i < stage->config->slots; i++) {
		const struct actor *actor = &stage->actors[i];

		if (simulate_runs(actor))
			wanted_cpus += (double)actor->profile->cpu_ns /
				       (double)profile_duration_ns(actor->profile);
	}
	return MAX(wanted_cpus / (double)stage->simulation->cpus, 1);
}

static void simulate_pass_time(struct stage *stage)
{
	double slowdown = simulate_slowdown(stage);
	uint64_t to_poll_ns = stage->poll_due_ns - stage->now_ns;
	uint64_t ns = (uint64_t)ceil((double)to_poll_ns / slowdown); /* of the jobs' own time */

	for_each_actor(actor, stage) {
		if (simulate_runs(actor))
			ns = MIN(ns,
				 actor->profile->steps[actor->step].until_ns - actor->running_ns);
	}
	for_each_actor(actor, stage)
		actor->running_ns += simulate_runs(actor) ? ns : 0;

	stage->now_ns += MIN((uint64_t)ceil((double)ns * slowdown), to_poll_ns);
	if (stage->now_ns == stage->poll_due_ns) {
		stage->poll_due_ns += stage->config->poll_ns;
		simulate_measure(stage, OBSERVED_POLL);
	}
}

static int simulate_play(struct stage *stage)
{
	int err;

	while (!(err = simulate_feed(stage)) && !policy_is_idle(stage->policy)) {
		if (!simulate_settle_one(stage))
			simulate_pass_time(stage);
	}
	return err;
}

int simulate_run(const struct simulation *simulation, struct summary *summary)
{
	const struct policy_config *config = simulation->config;
	AUTO_FREE struct stage *stage = NULL;
	struct policy *policy;
	int err = policy_new(config, &policy);

	if (err)
		return log_errno(err, "cannot simulate with these settings");

	stage = calloc(1, sizeof(*stage) + config->slots * sizeof(struct actor));
	if (!stage) {
		policy_free(policy);
		return log_errno(-ENOMEM, "cannot simulate");
	}

	*stage = (struct stage){ .simulation = simulation,
				 .config = config,
				 .policy = policy,
				 .poll_due_ns = config->poll_ns };
	err = simulate_play(stage);
	*summary = (struct summary){
		.totals = *policy_totals(policy),
		.budget_bytes = config->budget_bytes,
		.sensor = config->has_brake ? "bpf" : "poll",
		.bound_ns =
			(uint64_t)MAX(MAX(stage->total_ns / (double)config->slots,
					  stage->byte_ns / (double)MAX(config->budget_bytes, 1)),
				      stage->longest_ns),
	};

	order_free(&stage->order, profile_free);
	job_map_free(&stage->profiles, profile_free);
	policy_free(policy);
	return err;
}
