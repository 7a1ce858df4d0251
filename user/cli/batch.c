#include "cli/batch.h"

#include <math.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "batch/input/dry_run.h"
#include "batch/input/program.h"
#include "batch/input/shell.h"
#include "batch/launch.h"
#include "batch/output/draft.h"
#include "batch/output/results.h"
#include "cli/inputs.h"
#include "cli/overlap.h"
#include "cli/runner_options.h"
#include "cli/values.h"
#include "engine/host_memory.h"
#include "host/account.h"

/* The exit status when more than 100 jobs fail, as in GNU parallel. */
#define EXIT_MANY_FAILED 101
#define EXIT_OWN_ERROR 255

static struct shard run_shard(const struct settings *settings)
{
	uint64_t both = settings->shard.number;

	return (struct shard){ .number = both / SHARDS_MAX,
			       .count = both ? both % SHARDS_MAX + 1 : 0 };
}

static bool run_has_temporary_state(const struct settings *settings, const struct batch *batch)
{
	return batch->job_spec.dialect.leaves_no_state && !settings->state.given;
}

static const char *run_temporary_folder(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : P_tmpdir;
}

static bool run_resumes(const struct settings *settings)
{
	return settings->resume.given || settings->batch.resume_failed.given ||
	       settings->batch.resume_missing.given;
}

static int run_read_done_numbers(const struct settings *settings, struct queue *queue)
{
	int err = 0;

	if (!settings->joblog.given && !queue->job_spec->results)
		return log_fail(-EINVAL, "--resume and --resume-failed need --joblog or --results");

	if (settings->batch.shuf.given)
		return log_fail(-EINVAL,
				"--resume goes by the jobs' numbers, which --shuf changes");

	if (settings->resume.given && queue->job_spec->results)
		err = results_read_numbers(queue);
	if (!err && settings->joblog.given)
		err = joblog_read_numbers(settings->joblog.text,
					  settings->batch.resume_failed.given, &queue->resume);
	return err;
}

static int run_read_inputs(const struct settings *settings, char **words,
			   const struct limit_rules *rules, struct batch *batch)
{
	const struct dialect *dialect = &batch->job_spec.dialect;
	int err = inputs_open(settings, words, rules, &batch->job_spec, &batch->items) ?:
			  items_choose_shard(&batch->items, run_shard(settings))       ?:
			  batch_check_items(batch);

	batch->queue = (struct queue){
		.job_spec = &batch->job_spec,
		.items = &batch->items,
		.resume = { .by_identity = run_resumes(settings) && !dialect->resumes_by_number,
			    .reruns_missing = settings->batch.resume_missing.given },
		/* Each of these flags promises the order of the input. */
		.longest_first = !settings->keep_order.given && !settings->dry_run.given &&
				 !settings->halt.number && settings->jobs.number > 1 &&
				 batch->job_spec.chunk_items == 1 && !dialect->keeps_input_order &&
				 !batch->items.blocks,
	};
	if (!err && dialect->resumes_by_number && run_resumes(settings))
		err = run_read_done_numbers(settings, &batch->queue);
	return err;
}

static struct state_request run_state_request(const struct settings *settings, struct batch *batch)
{
	return (struct state_request){ .folder = batch->folder,
				       .key = batch_state_key(batch),
				       .recover = batch_recover,
				       .context = batch,
				       .items_identity = batch->items.identity,
				       .resume = batch->queue.resume.by_identity,
				       .is_temporary = run_has_temporary_state(settings, batch) };
}

static int run_dry(const struct settings *settings, char **words, struct batch *batch)
{
	const struct setup_options options = runner_options_setup(settings);
	struct policy_config config;
	struct state_request request;
	struct memory_reading host;
	struct limit_rules rules;
	struct account account;
	int err = account_return() ?: account_find(options.user, &account);

	err = err ?: host_memory_read_once(&host);
	err = err ?: account_switch(&account);
	if (err)
		return err;

	batch->items.spool_folder = run_temporary_folder();
	config = policy_config_compute(&options.policy, &host);
	err = policy_config_check_room(&config);
	err = err ?: limit_rules_make(&options.limits, &host, ENFORCEABLE_ALL, &config, &rules);
	err = err ?: run_read_inputs(settings, words, &rules, batch);
	request = run_state_request(settings, batch);
	if (!err && request.resume)
		err = state_read_history(&request, &batch->queue.resume.history);
	if (batch->items.blocks)
		blocks_set_folder(batch->items.blocks, batch->items.spool_folder);
	return err ?: dry_run(&batch->queue);
}

static void run_configure_policy(const struct settings *settings, const struct batch *batch,
				 struct policy_config *policy)
{
	const struct value *halt = &settings->halt;
	double jobs =
		ceil((double)items_total(&batch->items) / (double)batch->job_spec.chunk_items);

	policy->chunk_items = batch->job_spec.chunk_items;
	policy->delay_ns = settings->batch.delay.number;
	/* GNU parallel's --memsuspend acts once less than twice its size is free. */
	policy->start_free_bytes =
		MAX(settings->batch.memfree.number, 2 * settings->batch.memsuspend.number);
	policy->halt_now = halt->number & HALT_NOW;
	policy->halt_on_failure = halt->number & HALT_ON_FAILURE;
	policy->halt_on_success = halt->number & HALT_ON_SUCCESS;
	policy->halt_count = halt->percent > 0 ?
				     (uint64_t)ceil(MIN(jobs, UINT32_MAX) * halt->percent / 100) :
				     halt->number / HALT_COUNT;
}

static int run_create_state(const struct settings *settings, struct batch *batch)
{
	char *folder;

	if (!run_has_temporary_state(settings, batch))
		return state_create(settings->state.text) ?: state_create(batch->folder);

	folder = text_format("%s/highwater-XXXXXX", run_temporary_folder());
	free(TAKE(batch->folder));
	if (!folder || !mkdtemp(folder)) {
		free(folder);
		return log_errno(last_error(), "cannot write in the folder %s",
				 run_temporary_folder());
	}

	batch->folder = folder;
	return 0;
}

static void run_configure_output(const struct settings *settings, struct batch *batch)
{
	struct result_writer *result_writer = &batch->result_writer;

	result_writer->job_spec = &batch->job_spec;
	result_writer->items = &batch->items;
	result_writer->state = &batch->state;
	result_writer->joblog.path = settings->joblog.text;
	result_writer->joblog.is_plain = batch->job_spec.dialect.has_gnu_joblog;
	result_writer->keep_order = settings->keep_order.given;
	result_writer->line_buffer =
		(settings->line_buffer.given || settings->batch.ungroup.given) &&
		!batch->job_spec.results;

	if (!run_has_temporary_state(settings, batch))
		batch->failures_command = runner_options_failures_command(settings);
	if (settings->batch.bar.given)
		batch->progress_style = PROGRESS_BAR;
	else if (settings->batch.eta.given || settings->batch.progress.given)
		batch->progress_style = PROGRESS_OFTEN;
	else
		batch->progress_style =
			batch->job_spec.dialect.is_quiet ? PROGRESS_NONE : PROGRESS_USUAL;
}

/* Also writes the rows that an earlier run had recorded when it was killed. */
static int run_open_joblog(const struct settings *settings, struct batch *batch)
{
	CLEANUP(strings_free) struct strings rows = { 0 };
	struct joblog *joblog = &batch->result_writer.joblog;
	struct journal *journal = batch->state.journal;
	int err = joblog->path ? joblog_open(joblog, run_resumes(settings)) : 0;

	if (err || !batch->state.is_alone || (!joblog->path && batch->queue.resume.by_identity))
		return err;

	if (batch->queue.resume.by_identity)
		err = journal_read_joblog_rows(journal, &rows) ?: joblog_restore(joblog, &rows);
	return err ?: journal_drop_joblog_rows(journal, true) ?: journal_commit(journal);
}

static int run_check_files(const struct settings *settings, struct batch *batch)
{
	const struct job_spec *job_spec = &batch->job_spec;
	int err = overlap_check(settings, batch);

	if (!err && job_spec->output)
		err = draft_check_template(
			command_plain_template(&job_spec->command, job_spec->output));
	if (!err && settings->joblog.given)
		err = setup_check_writable("--joblog", joblog_file(settings->joblog.text));
	return err;
}

static int run_prepare(const struct settings *settings, struct setup *setup, char **words,
		       struct batch *batch)
{
	AUTO_FREE char *title = NULL;
	struct state_request request;
	int err;

	batch->items.spool_folder = batch->folder;
	err = run_read_inputs(settings, words, &setup->rules, batch) ?:
		      run_check_files(settings, batch);
	if (err)
		return err;

	run_configure_policy(settings, batch, &setup->runner.policy);
	run_configure_output(settings, batch);
	batch->spare_fds = setup->runner.spare_fds;
	request = run_state_request(settings, batch);
	request.title = title = strings_join(&batch->job_spec.command.words);
	request.info = (struct run_info){ .config = setup->runner.policy,
					  .cpus = setup->runner.cpus,
					  .items = items_total(&batch->items) };
	err = state_open(&request, &batch->state, &batch->queue.resume.history) ?:
		      run_open_joblog(settings, batch);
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
static int run_halt_status(const struct settings *settings, const struct setup *setup,
			   const struct batch *batch)
{
	const struct policy_totals *totals = &setup->result.summary.totals;
	const struct action *halt = &batch->halt;
	uint64_t failed = totals->failed + totals->too_big;
	int status = (int)halt->status;

	if (!setup->runner.policy.halt_on_failure)
		return 0;
	if (settings->halt.percent > 0)
		return (int)howmany(failed * 100, totals->jobs);
	if (halt->ended_jobs == 1 && halt->reason == REASON_FAILED && WIFEXITED(status))
		return WEXITSTATUS(status);
	if (halt->ended_jobs == 1 && halt->reason != REASON_DONE &&
	    batch->job_spec.dialect.has_gnu_endings)
		return halt->reason == REASON_FAILED ? EXIT_SIGNALED + WTERMSIG(status) :
						       EXIT_OWN_ERROR;

	return (int)MIN(failed, EXIT_MANY_FAILED);
}

static int run_exit_status(const struct settings *settings, const struct setup *setup,
			   const struct batch *batch)
{
	const struct policy_totals *totals = &setup->result.summary.totals;

	if (batch->halt.ended_jobs)
		return run_halt_status(settings, setup, batch);

	/* Unfinished jobs count as failed, except after GNU parallel's own way to drain. */
	if (batch->is_complete || setup->result.was_hung_up)
		return (int)MIN(totals->failed + totals->too_big, EXIT_MANY_FAILED);

	return (int)MIN(MAX(totals->jobs - totals->done, 1), EXIT_MANY_FAILED);
}

static void run_set_manner(const struct dialect *dialect, struct runner_manner *manner)
{
	manner->drains_on_hangup = dialect->has_gnu_endings;
	manner->hides_failures = dialect->is_quiet;
	if (dialect->is_quiet)
		manner->first_line = manner->first_line_without_bpf = manner->last_line =
			LOG_LEVEL_VERBOSE;
}

static int run_jobs(const struct settings *settings, char **words, struct batch *batch)
{
	const struct dialect *dialect = &batch->job_spec.dialect;
	struct setup_options options = runner_options_setup(settings);
	struct setup setup;
	bool has_folder;
	int err;

	options.error_status = EXIT_OWN_ERROR;
	run_set_manner(dialect, &options.manner);
	err = setup_open(&setup, &options) ?: run_create_state(settings, batch);
	has_folder = !err;
	err = err ?: run_prepare(settings, &setup, words, batch);
	err = err ?: setup_run(&setup);
	if (!setup.result.output_stalled) {
		state_close(&batch->state);
		joblog_close(&batch->result_writer.joblog);
	}
	if (has_folder && run_has_temporary_state(settings, batch))
		file_remove_tree(batch->folder);

	if (dialect->has_gnu_endings && err == -EPIPE && batch->result_writer.stdout_failed)
		setup.result.signal = setup.result.signal ?: SIGPIPE;

	/* GNU parallel exits with 255 after SIGTERM, where `run` dies by the signal. */
	if (dialect->has_gnu_endings && setup.result.signal == SIGTERM &&
	    !setup.result.output_stalled) {
		setup.result.signal = 0;
		err = -ECANCELED;
	}
	return setup_close(&setup, err ?: run_exit_status(settings, &setup, batch));
}

static int run_find_shell(const char *name, char **path)
{
	if (!shell_is_posix(name))
		return log_fail(
			-EINVAL,
			"the shell %s is not supported, because it has other rules for quotes. Add --shell bash",
			name);

	return program_find(name, path) || !*path ?
		       log_fail(-ENOENT, "cannot run the shell %s", name) :
		       0;
}

int run_batch(const struct settings *settings, char **words, const char *shell,
	      struct dialect dialect)
{
	AUTO_FREE char *shell_path = NULL;
	int result = run_find_shell(shell, &shell_path);
	struct batch batch = {
		.folder = state_shard_folder(settings->state.text, run_shard(settings)),
		.job_spec = { .dialect = dialect, .command.shell = shell_path },
		.state.lock_fd = -1,
		.result_writer.joblog.fd = -1,
	};

	if (!result && !batch.folder)
		result = log_errno(-ENOMEM, "--state");
	result = result ?: (settings->dry_run.given ? run_dry : run_jobs)(settings, words, &batch);

	queue_free(&batch.queue);
	items_free(&batch.items);
	command_free(&batch.job_spec.command);
	strings_free(&batch.result_writer.own_paths);
	free(batch.failures_command);
	free(batch.folder);
	return result;
}
