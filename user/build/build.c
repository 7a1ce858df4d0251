#include "build/build.h"

#include <inttypes.h>

#include "base/log.h"
#include "build/step.h"

/* The policy visits every job that it has at each decision, so most steps wait outside it. */
#define MAX_QUEUED_URGENT_STEPS 64

static int build_begin(void *context, struct runner *runner)
{
	struct build *build = context;

	build->runner = runner;
	build->folder = getcwd(NULL, 0) ?: strdup("");
	build->clients = calloc(1, sizeof(*build->clients));
	if (!build->folder || !build->clients)
		return -ENOMEM;

	sensor_watch_clients(build->config->sensor, build->clients);
	return step_history_start(&build->history) ?: step_listen(build);
}

static int build_submit_tool(struct build *build)
{
	struct observation submit = limits_submit(&build->tool.limits, BUILD_TOOL_JOB);

	build->last_job = BUILD_TOOL_JOB;
	submit.is_build_tool = submit.unrepeatable = true;
	return exec_submit(&build->tool, build->runner, &submit);
}

/* A parked thread handles no signal, so a step that is both signalled and paused is stopped. */
static void build_stop_signalled_steps(struct build *build)
{
	struct step *step;

	TAILQ_FOREACH(step, &build->others, link)
	{
		if (step->signalled && step->slot && step->slot->intent == SLOT_PAUSE)
			runner_withdraw(build->runner, step->job);
	}
}

static enum runner_next build_feed(void *context, struct runner *runner)
{
	const struct policy *policy = runner_policy(runner);
	struct build *build = context;
	int err = build->last_job ? 0 : build_submit_tool(build);

	build_stop_signalled_steps(build);
	while (!err && !TAILQ_EMPTY(&build->urgent) &&
	       policy_totals(policy)->queued < MAX_QUEUED_URGENT_STEPS)
		err = step_submit(TAILQ_FIRST(&build->urgent));
	while (!err && !TAILQ_EMPTY(&build->waiting) && policy_wants_jobs(policy))
		err = step_submit(TAILQ_FIRST(&build->waiting));

	if (err)
		runner_fail(runner, log_errno(err, "cannot queue a step"));
	runner_note_waiting(runner, build->waiting_count);
	return RUNNER_DONE;
}

/* The build tool's job has no data. */
static int build_describe(void *context, void *data, uint32_t slot, struct launch *launch)
{
	struct build *build = context;
	const struct step *step = data;

	launch->options.is_build_tool = !step;
	launch->options.unrepeatable = !step || step->request.unrepeatable;
	if (!step)
		return build->tool_client.describe(&build->tool, NULL, slot, launch);

	launch->options.limits = step->limits;
	return 0;
}

static int build_launch(UNUSED void *context, void *data, struct slot *slot,
			const struct launch *launch)
{
	return data ? step_give_turn(data, slot, launch) : slot_launch(slot, launch);
}

static void build_look(UNUSED void *context, void *data)
{
	step_look(data);
}

static void build_conclude(void *context, void *data, const struct action *end)
{
	struct build *build = context;
	struct step *step = data;

	if (!step) {
		build->tool_client.conclude(&build->tool, NULL, end);
		return;
	}

	step_history_add(&build->history, end, policy_totals(runner_policy(build->runner))->wall_ns,
			 &(struct step_record){ .name = step->name,
						.key = step->key,
						.request = step->submit,
						.slot = step->slot_index,
						.started_at_ns = step->started_at_ns });
	step_conclude(step, end);
}

static void build_tap(void *context, const struct record *record)
{
	struct build *build = context;
	struct step *step;

	if (record->type == RECORD_ACTION && record->action.kind == ACTION_STOP) {
		TAILQ_FOREACH(step, &build->others, link)
		{
			if (step->job == record->action.job)
				step->stop = record->action;
		}
	}

	step_history_note(
		&build->history, record,
		&(struct run_status){ .totals = policy_totals(runner_policy(build->runner)),
				      .budget_bytes = runner_budget_bytes(build->runner) });
}

static int build_end(void *context, struct summary *summary, bool delivered)
{
	struct build *build = context;
	struct step_list *lists[] = { &build->urgent, &build->waiting, &build->others };
	bool has_ended_by_itself = build->tool.finish.reason == REASON_DONE ||
				   build->tool.finish.reason == REASON_FAILED;

	build->listener = sd_event_source_disable_unref(build->listener);
	fd_close(&build->listen_fd);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		while (!TAILQ_EMPTY(lists[i]))
			step_free(TAILQ_FIRST(lists[i]));
	}

	if (build->last_job == BUILD_TOOL_JOB && build->tool.finish.reason == REASON_DONE)
		log_line(
			LOG_LEVEL_INFO,
			"the build ran no step. If it did compile, its compilers are static or it clears the environment: give it CC='highwater submit -- cc'");

	step_history_finish(&build->history, !has_ended_by_itself);
	free(build->folder);
	return build->tool_client.end(&build->tool, summary, delivered);
}

struct runner_client build_client(struct build *build)
{
	TAILQ_INIT(&build->urgent);
	TAILQ_INIT(&build->waiting);
	TAILQ_INIT(&build->others);
	build->tool_client = exec_client(&build->tool);
	return (struct runner_client){ .begin = build_begin,
				       .feed = build_feed,
				       .describe = build_describe,
				       .launch = build_launch,
				       .look = build_look,
				       .conclude = build_conclude,
				       .tap = build_tap,
				       .end = build_end,
				       .context = build };
}

/* A pipeline or a configure script takes a killed compiler for an answer, and goes on. */
int build_exit_status(const struct build *build)
{
	int status = exec_exit_status(&build->tool);

	if (status || !build->hidden_stops)
		return status;

	return log_fail(
		128 + SIGKILL,
		"the command ended with 0, but %" PRIu64
		" of its steps did not fit, so its results may be wrong. Build again from a clean state, with more room",
		build->hidden_stops);
}
