/* highwater run */
#include <math.h>
#include <sys/wait.h>

#include "base/log.h"
#include "cli/inputs.h"
#include "cli/options.h"
#include "cli/runner_options.h"
#include "cli/values.h"
#include "runner/batch.h"
#include "runner/host_memory.h"
#include "runner/input/dry_run.h"
#include "runner/output/draft.h"
#include "runner/output/joblog.h"

/* The exit status when more than 100 jobs fail, as in GNU parallel. */
#define EXIT_MANY_FAILED 101

static struct shard run_shard(const struct settings *settings)
{
	uint64_t both = settings->shard.number;

	return (struct shard){ .number = both / SHARDS_MAX,
			       .count = both ? both % SHARDS_MAX + 1 : 0 };
}

static int run_read_inputs(const struct settings *settings, char **words,
			   const struct limit_rules *rules, struct batch *batch)
{
	int err = inputs_open(settings, words, rules, &batch->job_spec, &batch->items) ?:
			  items_choose_shard(&batch->items, run_shard(settings));

	batch->queue = (struct queue){ .job_spec = &batch->job_spec,
				       .items = &batch->items,
				       .resume = settings->resume.given,
				       /* Each of these cases promises the order of the input. */
				       .longest_first = !settings->keep_order.given &&
							!settings->dry_run.given &&
							!settings->halt.number &&
							settings->jobs.number > 1 &&
							settings->max_args.number == 1 };
	if (!err && !batch->job_spec.output && batch->job_spec.command.uses & TEMPLATE_OUT)
		return log_fail(-EINVAL, "the command uses {out}, which needs --output");

	return err;
}

static struct state_request run_state_request(const struct settings *settings,
					      const struct batch *batch)
{
	return (struct state_request){ .folder = batch->folder,
				       .job_spec = &batch->job_spec,
				       .items_identity = batch->items.identity,
				       .resume = settings->resume.given };
}

static int run_dry(const struct settings *settings, char **words, struct batch *batch)
{
	const struct setup_options options = runner_options_setup(settings);
	struct policy_config config;
	struct state_request request;
	struct memory_reading host;
	struct limit_rules rules;
	int err = host_memory_read_once(&host);

	if (err)
		return err;

	config = policy_config_compute(&options.policy, &host);
	err = policy_config_check_room(&config);
	err = err ?: limit_rules_make(&options.limits, &host, ENFORCEABLE_ALL, &config, &rules);
	err = err ?: run_read_inputs(settings, words, &rules, batch);
	request = run_state_request(settings, batch);
	if (!err && request.resume)
		err = state_read_history(&request, &batch->queue.history);
	return err ?: dry_run(&batch->queue, settings->tag.given);
}

static void run_configure_halt(const struct value *halt, const struct batch *batch,
			       struct policy_config *policy)
{
	double jobs =
		ceil((double)items_total(&batch->items) / (double)batch->job_spec.chunk_items);

	policy->halt_now = halt->number & HALT_NOW;
	policy->halt_on_failure = halt->number & HALT_ON_FAILURE;
	policy->halt_on_success = halt->number & HALT_ON_SUCCESS;
	policy->halt_count = halt->percent > 0 ? (uint64_t)ceil(jobs * halt->percent / 100) :
						 halt->number / HALT_COUNT;
}

static uint64_t run_usable_cpus(void)
{
	struct value all = { 0 };

	value_jobs(NULL, "100%", &all);
	return all.number;
}

static int run_prepare(const struct settings *settings, struct setup *setup, char **words,
		       struct batch *batch)
{
	const char *joblog = settings->joblog.text;
	struct state_request request;
	int err = state_create(batch->folder) ?:
			  run_read_inputs(settings, words, &setup->rules, batch);

	if (!err && batch->job_spec.output)
		err = draft_check_template((struct template){
			batch->job_spec.output, .columns = batch->job_spec.command.columns });
	if (!err && joblog)
		err = setup_check_writable("--joblog", joblog + (*joblog == '+'));
	if (err)
		return err;

	run_configure_halt(&settings->halt, batch, &setup->runner.policy);
	batch->run_stats.cpus = run_usable_cpus();
	request = run_state_request(settings, batch);
	request.info = (struct run_info){ .config = setup->runner.policy,
					  .cpus = batch->run_stats.cpus,
					  .items = items_total(&batch->items) };
	batch->result_writer = (struct result_writer){ .job_spec = &batch->job_spec,
						       .state = &batch->state,
						       .joblog_path = joblog,
						       .keep_order = settings->keep_order.given,
						       .tag = settings->tag.given,
						       .line_buffer = settings->line_buffer.given };
	err = state_open(&request, &batch->state, &batch->queue.history);
	if (!err && joblog)
		err = joblog_open(joblog, request.resume, &batch->result_writer.joblog);
	if (err)
		return err;

	setup->runner.client = batch_client(batch);
	setup->runner.keeper.lock_fd = batch->state.lock_fd;
	return 0;
}

/*
 * After --halt, the status follows GNU parallel: 0 when halting on success, the percentage of
 * failed jobs for a percentage, and the job's own status when halting on the first failure.
 */
static int run_exit_status(const struct settings *settings, const struct setup *setup,
			   const struct action *halt)
{
	const struct policy_totals *totals = &setup->result.summary.totals;
	const struct policy_config *policy = &setup->runner.policy;
	uint64_t failed = totals->failed + totals->too_big;
	int status = (int)halt->status;

	if (halt->ended_jobs && !policy->halt_on_failure)
		return 0;
	if (halt->ended_jobs && settings->halt.percent > 0)
		return (int)howmany(failed * 100, totals->jobs);
	if (halt->ended_jobs == 1 && halt->reason == REASON_FAILED && WIFEXITED(status))
		return WEXITSTATUS(status);

	return (int)MIN(failed, EXIT_MANY_FAILED);
}

static int run_jobs(const struct settings *settings, char **words, struct batch *batch)
{
	const struct setup_options options = runner_options_setup(settings);
	struct setup setup;
	int err = setup_open(&setup, &options);

	err = err ?: run_prepare(settings, &setup, words, batch);
	err = err ?: setup_run(&setup);
	if (!setup.result.output_stalled)
		state_close(&batch->state);
	if (batch->result_writer.joblog)
		fclose(batch->result_writer.joblog);

	setup_close(&setup);
	return err ?: run_exit_status(settings, &setup, &batch->halt);
}

static int run_main(const struct settings *settings, char **words)
{
	struct batch batch = { .folder = state_shard_folder(settings->state.text,
							    run_shard(settings)),
			       .state.lock_fd = -1 };
	int result;

	if (!batch.folder)
		return log_errno(-ENOMEM, "--state");

	result = (settings->dry_run.given ? run_dry : run_jobs)(settings, words, &batch);
	free(batch.folder);
	run_stats_free(&batch.run_stats);
	queue_free(&batch.queue);
	items_free(&batch.items);
	command_free(&batch.job_spec.command);
	return result;
}

const struct subcommand subcommand_run = {
	.name = "run",
	.scope = SCOPE_RUN,
	.usage = "-- COMMAND... [::: ITEM...]\n"
		 "-c 'SHELL TEXT' [::: ITEM...]\n"
		 "< COMMAND-LINES\n"
		 "--manifest FILE",
	.about =
		"Run one job for each item, within a memory budget. Items come from :::, ::::, -a or stdin.\v"
		"Placeholders: {} the item, {.} without its extension, {/} its last part, {//} its "
		"folder, {/.} its last part without the extension, {1} its first column, {#} the job's number, {%} its slot, "
		"{out} the file that --output will publish. With none, the item is appended.\n\n"
		"Sizes are powers of 1024 (512M, 1.5G). Times take ms, s, m or h.\n\n"
		"Exit status: 0, the number of failed jobs (101 for more than 100), or 255 for an "
		"error of highwater's own.",
	.takes_command = true,
	.error_status = 255,
	.main = run_main,
};
