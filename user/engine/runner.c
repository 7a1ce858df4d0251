/* Sets up the event loop, runs it until all jobs are over, and shuts it down. */
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/printer.h"
#include "base/timer.h"
#include "engine/loop.h"
#include "engine/messages.h"

int runner_submit(struct runner *runner, const struct observation *submit, const char *name,
		  void *data)
{
	if (submit->is_root)
		runner->root_job = submit->job;
	return job_map_add(&runner->job_map, submit->job, name, data) ?:
		       dispatch_observe(runner, *submit, name);
}

void runner_describe_action(const struct runner *runner, const struct action *action,
			    struct action_message *message)
{
	messages_for_action(action, policy_settings(runner->policy), &runner->job_map, message);
}

void runner_withdraw(struct runner *runner, uint64_t job)
{
	dispatch_observe(runner, (struct observation){ .kind = OBSERVED_WITHDRAWN, .job = job },
			 NULL);
}

sd_event *runner_loop(const struct runner *runner)
{
	return runner->loop;
}

const struct policy *runner_policy(const struct runner *runner)
{
	return runner->policy;
}

uint64_t runner_budget_bytes(const struct runner *runner)
{
	return MIN(policy_settings(runner->policy)->budget_bytes, runner->line_bytes);
}

uint64_t runner_now_ns(const struct runner *runner)
{
	return clock_now_ns() - runner->began_ns;
}

bool runner_was_told_to_end(const struct runner *runner)
{
	return runner->signal || runner->has_forwarded_end;
}

void runner_note_waiting(struct runner *runner, uint64_t jobs, bool has_more_input)
{
	runner->waiting_jobs = jobs;
	runner->has_more_input = has_more_input;
}

struct worker *runner_printer(const struct runner *runner)
{
	return runner->printer;
}

void runner_fail(struct runner *runner, int err)
{
	runner->err = runner->err ?: err;
}

static int runner_on_idle_worker(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
				 UNUSED void *context)
{
	eventfd_t count;

	eventfd_read(fd, &count);
	return 0;
}

int runner_watch_worker(struct runner *runner, const struct worker *worker)
{
	return sd_event_add_io(runner->loop, NULL, worker_idle_fd(worker), EPOLLIN,
			       runner_on_idle_worker, NULL);
}

static void runner_add_activity(const struct runner *runner, struct observation *poll)
{
	enum activity activity = sensor_read_activity(runner->config->sensor);
	uint64_t job = policy_may_be_resting(runner->policy);

	poll->spinning = activity == ACTIVITY_SPINNING;
	poll->idle = activity <= ACTIVITY_WAITING;
	poll->blocked = activity == ACTIVITY_BLOCKED;
	if (sensor_job_rests(runner->config->sensor, job))
		poll->job = job;
}

static void runner_observe_poll(struct runner *runner, struct observation poll)
{
	struct runner_config *config = runner->config;

	if (config->policy.has_dependents)
		poll.waiting_steps = runner->waiting_jobs + policy_totals(runner->policy)->queued;
	units_poll(runner->units);
	if (policy_wants_activity(runner->policy))
		runner_add_activity(runner, &poll);
	poll.share =
		sharing_exchange(&config->sharing, runner->policy, sensor_host(config->sensor));
	dispatch_observe(runner, poll, NULL);
	sharing_publish(&config->sharing, runner->policy);
}

static void runner_observe(void *context, struct observation observation)
{
	if (observation.kind == OBSERVED_POLL)
		runner_observe_poll(context, observation);
	else
		dispatch_observe(context, observation, NULL);
}

static int runner_on_deadline(UNUSED sd_event_source *source, UNUSED uint64_t due_us, void *context)
{
	runner_observe(context, (struct observation){ .kind = OBSERVED_DEADLINE });
	return 0;
}

/*
 * Tells the policy of failures that occurred while its actions were carried out. That cannot be
 * done at the time, because policy_step() is not reentrant. Returns whether there were any.
 */
bool runner_report_failures(struct runner *runner)
{
	bool any = (runner->err && !runner->ending) || runner->unlaunched_count;

	if (runner->err && !runner->ending) {
		runner->ending = true;
		runner_observe(runner, (struct observation){ .kind = OBSERVED_INTERRUPT });
	}

	while (runner->unlaunched_count) {
		uint64_t job = runner->unlaunched[--runner->unlaunched_count];

		runner_observe(runner, (struct observation){ .kind = OBSERVED_ENDED, .job = job });
	}
	return any;
}

static bool runner_output_wait_expired(const struct runner *runner)
{
	return runner->signal &&
	       clock_now_ns() - runner->signal_ns > runner->config->policy.grace_ns + SECOND_NS;
}

static enum runner_next runner_prepare(struct runner *runner)
{
	const struct runner_client *client = &runner->config->client;
	enum runner_next next = client->feed(client->context, runner);
	uint64_t deadline_ns;

	if (runner_report_failures(runner) || slot_serve_waiting(&runner->slot_host) ||
	    units_report(runner->units))
		return RUNNER_CALL_AGAIN;

	sharing_publish_starts(&runner->config->sharing, runner->policy);
	if ((runner->slots[0].job && !runner->slot_host.waiting) ||
	    policy_totals(runner->policy)->wall_ns >= runner->config->policy.poll_ns)
		sensor_begin_loading(runner->config->sensor);
	status_server_tick(runner->status_server);
	signals_suspend_when_ready(runner);
	deadline_ns = policy_deadline_ns(runner->policy);
	timer_arm(runner->deadline,
		  deadline_ns == UINT64_MAX ? deadline_ns : runner->began_ns + deadline_ns);
	if (!policy_is_idle(runner->policy))
		return next ?: RUNNER_WAIT;

	/* Wait for pending output inside the loop, so that a signal can still end the wait. */
	next = next ?: worker_backlog(runner->printer) ? RUNNER_WAIT : RUNNER_DONE;
	runner->stalled = next && runner_output_wait_expired(runner);
	return runner->stalled ? RUNNER_DONE : next;
}

static int runner_open_slots(struct runner *runner)
{
	uint64_t max_slots = policy_config_max_slots(&runner->config->policy);

	/*
	 * Each slot takes two descriptors. The keeper is already forked, so jobs keep the old
	 * limit.
	 */
	file_raise_limit();

	runner->slot_host = (struct slot_host){ .loop = runner->loop,
						.sensor = runner->config->sensor,
						.keeper = &runner->keeper,
						.proc_fd = runner->config->keeper.proc_fd,
						.report = dispatch_reaper_message,

						.context = runner };
	runner->slots = calloc(max_slots, sizeof(*runner->slots));
	if (!runner->slots)
		return -ENOMEM;

	runner->slot_count = runner->config->policy.slots;
	for (uint32_t i = 0; i < max_slots; i++)
		runner->slots[i] =
			(struct slot){ .host = &runner->slot_host, .index = i, .cgroup_fd = -1 };
	return 0;
}

static int runner_open(struct runner *runner)
{
	struct runner_config *config = runner->config;
	int err;

	sigprocmask(SIG_BLOCK, NULL, &config->keeper.job_signal_mask);
	err = keeper_start(&runner->keeper, &config->keeper);

	/*
	 * As one among dozens of busy jobs, the loop would wait for a CPU while they grow. Jobs
	 * come from the keeper, so they do not inherit this. Without the right, it fails.
	 */
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);

	err = err ?: policy_new(&config->policy, &runner->policy);
	err = err ?: sd_event_new(&runner->loop);
	err = err ?: signals_start(runner);
	err = err ?: timer_add(runner->loop, &runner->deadline, runner_on_deadline, runner);
	err = err   ?:
		      action_log_new(runner->loop, runner->policy, config->manner.long_wait_ns,
				     &runner->job_map, &runner->action_log);
	err = err ?: runner_open_slots(runner);
	err = err ?: printer_start(&runner->printer);
	err = err ?: runner_watch_worker(runner, runner->printer);
	err = err ?: status_source_start(runner);
	err = err ?: control_start(runner);
	if (!err && config->client.begin)
		err = config->client.begin(config->client.context, runner);
	err = err   ?:
		      sensor_start(config->sensor, runner->loop, config->policy.margin_bytes,
				   runner_observe, runner);
	if (!err && config->policy.max_units)
		err = units_open(runner, &runner->units);
	if (err)
		return log_errno(err, "cannot set up the run");

	err = config->record_path ? trace_writer_open(&runner_trace_format, config->record_path, 0,
						      &runner->trace) :
				    0;
	if (err)
		return output_file_log_error(err, "--record", config->record_path);

	record_write(runner->trace,
		     &(struct record){ .type = RECORD_HEADER, .config = config->policy });
	runner->began_ns = clock_now_ns();
	config->sharing.epoch_ns = clock_read_ns(CLOCK_REALTIME);
	sensor_poll(config->sensor);
	return 0;
}

static void runner_summarize(struct runner *runner, struct runner_result *result)
{
	const struct runner_config *config = runner->config;
	struct summary *summary = &result->summary;

	*summary = (struct summary){ .budget_bytes = config->policy.budget_bytes,
				     .sensor = sensor_name(config->sensor),
				     .job_noun = policy_config_job_noun(&config->policy),
				     .has_cgroups = config->keeper.cgroups->jobs_fd >= 0,
				     .brake = sensor_brake_name(config->sensor),
				     .brakes = sensor_brake_counts(config->sensor),
				     .losses = sensor_losses(config->sensor) };
	if (runner->policy) {
		summary->totals = *policy_totals(runner->policy);
		summary->budget_bytes = policy_settings(runner->policy)->budget_bytes;
		summary->needs = policy_needs(runner->policy);
	}
	result->advice = runner->advice;
	if (!runner->stalled)
		dispatch_flush_stats(runner, true);
	runner_fail(runner, config->client.end(config->client.context, summary, !runner->stalled));
	result->signal = runner->signal;
	result->was_hung_up = runner->was_hung_up;

	if (summary->losses.processes)
		log_line(LOG_LEVEL_INFO,
			 "BPF's table was full, so %" PRIu64 " processes were only polled",
			 summary->losses.processes);
	if (summary->losses.signals)
		log_line(LOG_LEVEL_VERBOSE, "the kernel refused %" PRIu64 " of BPF's signals",
			 summary->losses.signals);
}

static void runner_close(struct runner *runner, struct runner_result *result)
{
	bool survivors = runner->policy && policy_totals(runner->policy)->active;
	int err;

	signals_limit_closing(runner);
	sharing_close(&runner->config->sharing);
	units_close(TAKE(runner->units));
	result->output_stalled = runner->stalled;
	runner_summarize(runner, result);
	status_server_close(runner->status_server);
	if (!runner->stalled)
		printer_finish(runner->printer);

	for (uint64_t i = 0; i < runner->slot_count; i++)
		slot_close(&runner->slots[i]);
	keeper_finish(&runner->keeper, !survivors);
	result->survivors = survivors;

	/* This comes last, because the trace's reader may have stopped reading. */
	err = trace_writer_close(runner->trace);
	if (err)
		runner_fail(runner,
			    output_file_log_error(err, "--record", runner->config->record_path));

	free(runner->slots);
	run_stats_free(&runner->stats);
	lock_hints_free(&runner->lock_hints);
	action_log_free(runner->action_log);
	job_map_free(&runner->job_map, NULL);
	policy_free(runner->policy);
	sd_event_source_unref(runner->deadline);
	sd_event_unref(runner->loop);
}

int runner_run(struct runner_config *config, struct runner_result *result)
{
	struct runner runner = { .config = config, .stats.cpus = config->cpus };
	int err = runner_open(&runner);
	enum runner_next next;

	while (err >= 0 && (next = runner_prepare(&runner))) {
		err = sd_event_run(runner.loop, next == RUNNER_WAIT ? UINT64_MAX : 0);
		if (err < 0)
			log_error("the event loop has failed: %s", strerror(-err));
	}

	runner_fail(&runner, MIN(err, 0));
	runner_close(&runner, result);
	return runner.err;
}
