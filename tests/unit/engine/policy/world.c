#include "world.h"

#define TICK_NS (20 * MS_NS)
#define MAX_TICKS 200000

#define for_each_job(it, world)                                                                  \
	for (struct world_job *it = (world)->jobs + 1; it <= (world)->jobs + (world)->submitted; \
	     it++)

uint64_t world_roll(struct world *world, uint64_t below)
{
	world->dice = world->dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (world->dice >> 24) % below;
}

void world_init(struct world *world, uint64_t seed)
{
	*world = (struct world){ .dice = seed };
	world->config = (struct policy_config){ .budget_bytes = 1000 * MIB,
						.available_bytes = 1500 * MIB,
						.reserve_bytes = 100 * MIB,
						.margin_bytes = 50 * MIB,
						.poll_ns = 100 * MS_NS,
						.grace_ns = 500 * MS_NS,
						.pressure_grace_ns = 600 * SECOND_NS,
						.seed = seed };
	world->config.slots = 1 + world_roll(world, 8);
	world->config.max_wait_ns = (1 + world_roll(world, 10)) * SECOND_NS;
	world->config.max_stops = 1 + world_roll(world, 3);
	world->config.budget_given = world_roll(world, 2);
	world->config.stop_on_projection = world_roll(world, 2);
	world->config.has_brake = world_roll(world, 3);
	world->has_others = !world_roll(world, 3);
	world->job_count = 1 + world_roll(world, WORLD_MAX_JOBS);

	for (uint64_t id = 1; id <= world->job_count; id++) {
		struct world_job *job = &world->jobs[id];

		job->need_bytes = (1 + world_roll(world, world_roll(world, 4) ? 400 : 1600)) * MIB;
		job->cap_bytes = world_roll(world, 5) ? 0 : (1 + world_roll(world, 900)) * MIB;
		job->step_bytes = (1 + world_roll(world, 30)) * MIB;
		job->plateau_ticks = 6 + world_roll(world, 100);
		job->term_ticks = world_roll(world, 3) ? 0 : world_roll(world, 60);
		job->populates = !world_roll(world, 8);
		job->leaves_processes = !world_roll(world, 8);
	}
	assert_int_equal(policy_new(&world->config, &world->policy), 0);
}

void world_add_swap(struct world *world)
{
	world->config.swap_budget_bytes = 100 * GIB;
	world->config.page_out_bytes_per_s = 100 * GIB;
	policy_free(world->policy);
	assert_int_equal(policy_new(&world->config, &world->policy), 0);
}

static uint64_t world_used_bytes(const struct world *world)
{
	uint64_t total_bytes = 0;

	for (uint64_t id = 1; id <= world->submitted; id++)
		total_bytes += world->jobs[id].usage_bytes;
	return total_bytes;
}

static bool world_is_live(const struct world_job *job)
{
	return job->state == WORLD_RUNNING || job->state == WORLD_PAUSED;
}

static void world_start(struct world *world, struct world_job *job, const struct action *start)
{
	uint64_t active = 0;

	for_each_job(other, world)
		active += world_is_live(other) || other->state == WORLD_DYING;

	assert_true(active < world->config.slots);
	assert_int_equal(job->state, WORLD_WAITING);
	assert_false(job->is_irreversible);
	assert_int_equal(start->attempt, ++job->attempts);
	job->state = WORLD_RUNNING;
	job->ticks_left = job->plateau_ticks;
	job->braked = job->brake_reported = job->exited = job->awaits_look = false;
}

static void world_stop(struct world *world, struct world_job *job, const struct action *stop)
{
	bool oldest = true;

	assert_true(world_is_live(job));
	for (const struct world_job *older = world->jobs + 1; older < job; older++)
		oldest &= !world_is_live(older);

	/* The oldest job is never stopped to make room for another. */
	if (oldest && !world->has_effects)
		assert_true(stop->reason != REASON_ROOM && stop->reason != REASON_PROJECTION &&
			    stop->reason != REASON_MAX_WAIT);

	/* A job is stopped for its own size only if its real usage is over the limit. */
	if (stop->reason == REASON_CAP || stop->reason == REASON_TOO_BIG)
		assert_true(job->usage_bytes + job->paged_bytes > stop->limit_bytes);

	job->state = WORLD_DYING;
	job->ticks_left = job->term_ticks;
}

static void world_act(struct world *world, const struct action *action)
{
	struct world_job *job = &world->jobs[action->job];

	switch (action->kind) {
	case ACTION_START:
		world_start(world, job, action);
		break;
	case ACTION_STOP:
		world_stop(world, job, action);
		break;
	case ACTION_KILL:
		assert_int_equal(job->state, WORLD_DYING);
		job->ticks_left = 0;
		break;
	case ACTION_PAUSE:
		assert_int_equal(job->state, WORLD_RUNNING);
		job->state = WORLD_PAUSED;
		break;
	case ACTION_RESUME:
		job->state = job->state == WORLD_PAUSED ? WORLD_RUNNING : job->state;
		job->braked = job->brake_reported = false;
		job->paging_ticks = 0;
		break;
	case ACTION_REQUEUE:
	case ACTION_FINISH:
		assert_int_equal(job->state, WORLD_GONE);
		job->state = action->kind == ACTION_FINISH ? WORLD_FINISHED : WORLD_WAITING;
		job->outcome = action->reason;
		break;
	case ACTION_LOOK:
		job->awaits_look = true;
		break;
	case ACTION_PAGE_OUT:
		assert_true(world_is_live(job));
		job->paging_ticks = 1 + world_roll(world, 30);
		break;
	case ACTION_GRANT:
		world->line_bytes = action->line_bytes;
		break;
	default:
		world->asked |= action->kind == ACTION_MEASURE;
		assert_int_not_equal(action->kind, ACTION_GIVE_UP);
		break;
	}
}

static void world_tell(struct world *world, const struct world_job *job, struct observation seen)
{
	const struct action *actions;
	int count;

	seen.time_ns = world->now_ns;
	seen.job = job ? (uint64_t)(job - world->jobs) : 0;
	count = policy_step(world->policy, &seen, &actions);
	assert_true(count >= 0);

	record_write(world->trace,
		     &(struct record){ .type = RECORD_OBSERVATION, .observation = seen });
	for (int i = 0; i < count; i++) {
		record_write(world->trace,
			     &(struct record){ .type = RECORD_ACTION, .action = actions[i] });
		world_act(world, &actions[i]);
	}
}

static void world_measure(struct world *world, enum observation_kind kind)
{
	uint64_t taken_bytes = world_used_bytes(world) + world->others_bytes;
	bool exact = world->asked, idle = world->config.page_out_bytes_per_s;

	world->asked = false;
	for_each_job(job, world) {
		bool braked = job->braked && !job->brake_reported;

		job->brake_reported = job->braked;
		idle &= job->state != WORLD_RUNNING && job->state != WORLD_DYING;
		if (world_is_live(job) || job->state == WORLD_DYING)
			world_tell(world, job,
				   (struct observation){ .kind = OBSERVED_USAGE,
							 .usage_bytes = job->usage_bytes,
							 .paged_bytes = job->paged_bytes,
							 .exact = exact || braked,
							 .braked = braked });
	}
	world_tell(world, NULL,
		   (struct observation){ .kind = kind,
					 .idle = idle,
					 .swap_bytes = world->config.swap_budget_bytes,
					 .available_bytes = saturating_sub(
						 world->config.available_bytes, taken_bytes) });
}

static void world_end(struct world *world, struct world_job *job)
{
	job->state = WORLD_GONE;
	job->usage_bytes = job->paged_bytes = job->paging_ticks = 0;
	world_tell(world, job,
		   (struct observation){ .kind = OBSERVED_ENDED,
					 .cpu_ns = 1,
					 .irreversible = job->is_irreversible });
	assert_int_not_equal(job->state, WORLD_GONE);
}

static void world_grow(struct world *world, struct world_job *job)
{
	bool past;

	job->usage_bytes = MIN(job->usage_bytes + job->step_bytes, job->need_bytes);
	job->paged_bytes = saturating_sub(job->paged_bytes, job->step_bytes);
	job->is_irreversible |=
		job->irreversible_bytes && job->usage_bytes > job->irreversible_bytes;
	if (!world->config.has_brake)
		return;

	past = world_used_bytes(world) > world->line_bytes ||
	       (job->cap_bytes && job->usage_bytes > job->cap_bytes);
	if (past && job->braked &&
	    job->usage_bytes > job->brake_bytes + world->config.margin_bytes) {
		world_tell(world, job,
			   (struct observation){ .kind = OBSERVED_KILLED,
						 .usage_bytes = job->usage_bytes });
	} else if (!job->braked && (past || !world_roll(world, 100))) {
		/* Sometimes BPF brakes a job by mistake, and sometimes its alarm is lost. */
		job->braked = true;
		job->brake_bytes = job->usage_bytes;
		if (world_roll(world, 4) && !world->suspended)
			world_measure(world, OBSERVED_MEASURED);
	} else {
		world_tell(world, job,
			   (struct observation){ .kind = OBSERVED_SAMPLE,
						 .usage_bytes = job->usage_bytes *
								(world_roll(world, 50) ? 1 : 3) });
	}
}

static void world_advance(struct world *world, struct world_job *job)
{
	bool runs = job->state == WORLD_RUNNING && !job->braked;

	if (job->state == WORLD_DYING) {
		if (!job->ticks_left--)
			world_end(world, job);
	} else if (world_is_live(job) && job->usage_bytes < job->need_bytes) {
		if (runs || (job->populates && job->braked))
			world_grow(world, job);
	} else if (runs && job->ticks_left) {
		job->ticks_left--;
	} else if (runs && !job->leaves_processes) {
		world_end(world, job);
	} else if (runs && !job->exited) {
		job->exited = true;
		world_tell(world, job, (struct observation){ .kind = OBSERVED_EXITED });
	}
}

static void world_look(struct world *world, struct world_job *job)
{
	if (!world_is_live(job) ||
	    !(job->awaits_look || (job->is_irreversible && !world_roll(world, 10))))
		return;

	job->awaits_look = false;
	world_tell(world, job,
		   (struct observation){ .kind = OBSERVED_LOOKED,
					 .irreversible = job->is_irreversible,
					 .held_still = !job->is_irreversible });
}

static void world_page_out(struct world *world, struct world_job *job)
{
	uint64_t bytes = job->usage_bytes;

	if (!world_is_live(job) || !job->paging_ticks || --job->paging_ticks)
		return;
	if (world->swap_may_fail && !world_roll(world, 8))
		return;

	bytes /= world->swap_may_fail ? 1 + world_roll(world, 2) : 1;
	job->usage_bytes -= bytes;
	job->paged_bytes += bytes;
	world_tell(world, job,
		   (struct observation){ .kind = OBSERVED_PAGED_OUT,
					 .usage_bytes = job->usage_bytes,
					 .paged_bytes = job->paged_bytes,
					 .swap_bytes = bytes,
					 .duration_ns = TICK_NS });
}

static void world_tick(struct world *world)
{
	world->now_ns += TICK_NS;
	if (!world_roll(world, world->suspended ? 5 : 500)) {
		world->suspended = !world->suspended;
		world_tell(world, NULL,
			   (struct observation){ .kind = world->suspended ? OBSERVED_SUSPEND :
									    OBSERVED_CONTINUE });
	}
	if (world->suspended)
		return;

	if (world->has_others && !world_roll(world, 100))
		world->others_bytes =
			world_roll(world, 2) ? 0 : (200 + world_roll(world, 1000)) * MIB;
	if (world->submitted < world->job_count && world_roll(world, 2)) {
		const struct world_job *job = &world->jobs[++world->submitted];

		world_tell(world, job,
			   (struct observation){ .kind = OBSERVED_SUBMIT,
						 .needs_look = world->has_effects,
						 .cap_bytes = job->cap_bytes,
						 .reserved_bytes =
							 world_roll(world, 2) * job->cap_bytes });
	}

	for_each_job(job, world) {
		world_advance(world, job);
		world_look(world, job);
		world_page_out(world, job);
	}

	if (world->now_ns % world->config.poll_ns == 0)
		world_measure(world, OBSERVED_POLL);
	for (int rounds = 0; world->asked; rounds++) {
		assert_true(rounds < 3);
		world_measure(world, OBSERVED_MEASURED);
	}
	if (world->now_ns >= policy_deadline_ns(world->policy))
		world_tell(world, NULL, (struct observation){ .kind = OBSERVED_DEADLINE });
}

void world_run(struct world *world)
{
	for (int ticks = 0; world->submitted < world->job_count || !policy_is_idle(world->policy);
	     ticks++) {
		assert_true(ticks < MAX_TICKS);
		world_tick(world);
	}
}
