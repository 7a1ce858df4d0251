#include "build/build.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"
#include "build/step.h"

/* The policy visits every job that it has at each decision, so most steps wait outside it. */
#define MAX_QUEUED_URGENT_STEPS 64

/* Further large processes stay with the build tool's job, until one of these has ended. */
#define MAX_UNITS 1024

/* A build's output is the build tool's, so only a wait that looks like a hang is worth a line. */
#define LONG_WAIT_NS (60 * SECOND_NS)

static int build_begin(void *context, struct runner *runner)
{
	struct build *build = context;

	build->runner = runner;
	build->folder = getcwd(NULL, 0) ?: strdup("");
	build->family = calloc(1, sizeof(*build->family));
	if (!build->folder || !build->family)
		return -ENOMEM;

	sensor_watch_family(build->config->sensor, build->family);
	build->servers = servers_watch(build->config->keeper.proc_fd);
	return step_history_start(&build->history) ?: step_listen(build);
}

static int build_submit_tool(struct build *build)
{
	struct observation submit = limits_submit(&build->tool.limits, BUILD_TOOL_JOB);

	build->last_job = BUILD_TOOL_JOB;
	submit.is_root = submit.unrepeatable = true;
	return foreground_submit(&build->tool, build->runner, &submit);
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
	runner_note_waiting(runner, build->waiting_count, false);
	return RUNNER_DONE;
}

/* The build tool's job has no data. */
static int build_describe(void *context, void *data, UNUSED uint32_t slot, struct launch *launch)
{
	struct build *build = context;
	const struct step *step = data;

	launch->options.is_root = !step;
	launch->options.unrepeatable = !step || step->request.unrepeatable;
	if (!step)
		return foreground_describe(&build->tool, launch);

	launch->options.limits = step->limits;
	return 0;
}

static int build_launch(UNUSED void *context, void *data, struct slot *slot,
			const struct launch *launch)
{
	return data ? step_give_turn(data, slot, launch) : slot_launch(slot, launch);
}

static void build_collect(UNUSED void *context, void *data, struct message *ended)
{
	if (data)
		step_note_end(data, ended);
}

static void build_notice(UNUSED void *context, void *data, const struct action *stop)
{
	struct step *step = data;

	if (step)
		step->stop = *stop;
}

static void build_conclude(void *context, void *data, const struct action *end,
			   struct attempt_stats *stats)
{
	struct build *build = context;
	struct step *step = data;

	if (!step) {
		build->tool.finish = *end;
		build->tool_stats = stats;
		return;
	}

	step_history_add(&build->history,
			 &(struct step_record){ .name = step->name,
						.key = step->key,
						.submit = step->submit,
						.slot = step->slot_index,
						.started_at_ns = step->started_at_ns,
						.end = *end,
						.stats = stats,
						.stderr_fd = fd_take(&step->stderr_fd) });
	if (end->reason == REASON_INTERRUPT)
		timeout_hint_note(&build->timeout_hint, step->name,
				  runner_now_ns(build->runner) - step->asked_ns, end->duration_ns);
	step_conclude(step, end);
}

static void build_number_unit(void *context, struct runner_unit *unit)
{
	struct build *build = context;

	unit->submit.job = ++build->last_job;
	unit->submit.expected_bytes =
		step_history_peak_bytes(&build->history, text_hash(TEXT_HASH_START, unit->name));
}

static void build_conclude_unit(void *context, const struct runner_unit *unit,
				const struct action *end, struct attempt_stats *stats)
{
	struct build *build = context;

	build->hidden_stops += end->kind == ACTION_FINISH && reason_is_stop(end->reason);
	step_history_add(&build->history,
			 &(struct step_record){ .name = unit->name,
						.key = text_hash(TEXT_HASH_START, unit->name),
						.submit = unit->submit,
						.slot = unit->slot,
						.started_at_ns = unit->started_at_ns,
						.end = *end,
						.stats = stats,
						.stderr_fd = -1 });
	if (unit->was_ended_waiting && !reason_is_stop(end->reason))
		timeout_hint_note(&build->timeout_hint, unit->name,
				  runner_now_ns(build->runner) - unit->submit.time_ns,
				  end->duration_ns);
}

static void build_store_stats(void *context, const struct stats_flush *flush)
{
	struct build *build = context;

	step_history_flush(&build->history, flush);
}

/* A pipeline or a configure script takes a killed compiler for an answer, and goes on. */
static int build_status(const struct build *build)
{
	return foreground_exit_status(&build->tool) ?:
		       build->hidden_stops	    ? EXIT_SIGNALED + SIGKILL :
						      0;
}

/* A build tool may answer a signal with any status. A crash, or a stop for memory, is a failure. */
static bool build_was_cancelled(const struct build *build)
{
	const struct action *end = &build->tool.finish;
	int signal = WIFSIGNALED((int)end->status) ? WTERMSIG((int)end->status) : 0;

	if (!build->runner || runner_was_told_to_end(build->runner))
		return true;
	if (end->reason != REASON_FAILED)
		return end->reason != REASON_DONE && !reason_is_stop(end->reason);

	return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT ||
	       (signal == SIGKILL && !build->hidden_stops);
}

static int build_finish_history(struct build *build, struct summary *summary)
{
	AUTO_FREE char *name = text_escape(basename(build->tool.argv[0]));
	const struct step_ending ending = { .tool = { .name = name,
						      .end = build->tool.finish,
						      .stats = build->tool_stats,
						      .stderr_fd = -1 },
					    .needs = summary->needs,
					    .exit_status = build_status(build),
					    .was_cancelled = build_was_cancelled(build) };
	int err = step_history_finish(&build->history, &ending);

	summary->errors_are_ignored = !ending.exit_status;
	summary->was_cancelled = ending.was_cancelled;
	if (ending.exit_status && !build->history.has_failed)
		summary->failures_command = build->failures_command;
	if (ending.exit_status && !ending.was_cancelled)
		timeout_hint_log(&build->timeout_hint);
	return err;
}

static int build_end(void *context, struct summary *summary, UNUSED bool delivered)
{
	struct build *build = context;
	struct step_list *lists[] = { &build->urgent, &build->waiting, &build->others };
	int err;

	servers_end_watch(build->servers);
	build->listener = sd_event_source_disable_unref(build->listener);
	fd_close(&build->listen_fd);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		while (!TAILQ_EMPTY(lists[i]))
			step_free(TAILQ_FIRST(lists[i]));
	}

	err = build_finish_history(build, summary);
	attempt_stats_free(build->tool_stats);
	free(build->timeout_hint.name);
	free(build->folder);
	foreground_close(&build->tool);
	return err;
}

static void build_adapt_options(const struct build *build, struct setup_options *options)
{
	struct runner_manner *manner = &options->manner;

	options->is_on_terminal = build->tool.terminal_fd >= 0;
	options->policy.config.has_dependents = true;
	options->policy.config.max_units = MAX_UNITS;
	/* Compilers grow fast and level off, so stops on a projection would waste work. */
	options->policy.stop_on_given = true;

	manner->in_foreground = manner->hides_failures = true;
	manner->long_wait_ns = LONG_WAIT_NS;
	manner->drain_refusal =
		"a build cannot be drained, because its build tool waits for every step";
}

struct runner_client build_client(struct build *build, struct setup_options *options)
{
	TAILQ_INIT(&build->urgent);
	TAILQ_INIT(&build->waiting);
	TAILQ_INIT(&build->others);
	foreground_open(&build->tool);
	build_adapt_options(build, options);
	return (struct runner_client){ .begin = build_begin,
				       .feed = build_feed,
				       .describe = build_describe,
				       .launch = build_launch,
				       .collect = build_collect,
				       .notice = build_notice,
				       .conclude = build_conclude,
				       .number_unit = build_number_unit,
				       .conclude_unit = build_conclude_unit,
				       .store_stats = build_store_stats,
				       .end = build_end,
				       .context = build };
}

int build_exit_status(const struct build *build)
{
	int status = build_status(build);

	if (status == foreground_exit_status(&build->tool))
		return status;

	return log_fail(
		status,
		"the command ended with 0, but %" PRIu64
		" of its processes did not fit, so its results may be wrong. Build again from a clean state, with more room",
		build->hidden_stops);
}
