/* Passes each observation to the policy, carries out its actions, and records both in the trace. */
#include "engine/loop.h"
#include "engine/messages.h"

/* Returns the slot that runs `job`, or with job 0 the first free slot. */
static struct slot *dispatch_find_slot(const struct runner *runner, uint64_t job)
{
	struct slot *likely = &runner->slots[runner->slot_host.hints[job % SLOT_HINTS]];

	if (job && likely->job == job)
		return likely;

	for (uint64_t i = 0; i < runner->slot_count; i++) {
		if (runner->slots[i].job == job)
			return &runner->slots[i];
	}
	return NULL;
}

static void dispatch_start(struct runner *runner, const struct action *start)
{
	CLEANUP(launch_free)
	struct launch launch = {
		.options = { .job = start->job,
			     .attempt = start->attempt,
			     .unbraked = start->unbraked,
			     .margin_bytes = runner->config->policy.margin_bytes,
			     .limits_swap = runner->config->keeper.cgroups->limits_swap,
			     .limits_hugetlb = runner->config->keeper.cgroups->limits_hugetlb }
	};
	const struct runner_client *client = &runner->config->client;
	/* Some jobs may run beside the -j others. The policy keeps within max_slots. */
	struct slot *slot = dispatch_find_slot(runner, 0) ?: &runner->slots[runner->slot_count++];
	void *data = job_map_data(&runner->job_map, start->job);
	int err = client->describe(client->context, data, slot->index, &launch);

	/* --grow may have raised the cap. */
	launch.options.limits.mem.bytes = start->cap_bytes;
	if (!err)
		err = client->launch ? client->launch(client->context, data, slot, &launch) :
				       slot_launch(slot, &launch);
	if (!err)
		return;

	if (!runner->err)
		log_error("cannot start %s: %s", job_map_name(&runner->job_map, start->job),
			  strerror(-err));
	runner_fail(runner, err);
	runner->unlaunched[runner->unlaunched_count++] = start->job;
}

/* If this fails, the new job has no data, and so fails to start. */
static void dispatch_split(struct runner *runner, const struct action *split)
{
	const struct runner_client *client = &runner->config->client;
	const char *name;
	void *rest = client->split(client->context, job_map_data(&runner->job_map, split->job),
				   split->items, &name);

	job_map_add(&runner->job_map, split->new_job, name, rest);
}

static void dispatch_signal(struct slot *slot, const struct action *action)
{
	/* dispatch_to_all_slots() carries out the pauses and resumes of Ctrl-Z. */
	if (action->reason == REASON_SUSPEND && action->kind != ACTION_KILL)
		return;

	if (action->kind == ACTION_PAUSE)
		slot_pause(slot);
	else if (action->kind == ACTION_RESUME)
		slot_resume(slot);
	else if (action->kind == ACTION_STOP)
		slot_stop(slot, action->kill_bytes);
	else if (action->kind == ACTION_KILL)
		slot_kill(slot);
	else if (action->kind == ACTION_PAGE_OUT)
		sensor_page_out(slot->host->sensor, slot->index, action->limits_page_out);
	else if (action->kind == ACTION_LOOK)
		slot_look(slot);
	else if (action->kind == ACTION_FOLLOW || action->kind == ACTION_LEAD)
		sensor_set_follower(slot->host->sensor, slot->index, action->kind == ACTION_FOLLOW);
	else if (action->kind == ACTION_IRREVERSIBLE)
		sensor_note_irreversible(slot->host->sensor, slot->index);
}

/* memory.max is the last resort: one margin above the kill line, so two above the line. */
static void dispatch_raise_backstop(const struct runner *runner, bool shmem_was_left)
{
	run_cgroups_raise_backstop(runner->config->keeper.cgroups,
				   runner->line_bytes + 2 * runner->config->policy.margin_bytes,
				   shmem_was_left);
}

/* A job that ends for its size is parked where it was growing. A slot is its group there. */
static void dispatch_sample_stack(const struct runner *runner, const struct action *stop)
{
	struct attempt_stats *stats = job_map_data(&runner->stats.attempts, stop->job);
	const struct slot *slot = dispatch_find_slot(runner, stop->job);
	const struct runner_unit *unit = units_find(runner->units, stop->job);
	uint32_t group;

	if (!stats || (!slot && !unit) || stop->after_stop != AFTER_STOP_FINISH ||
	    (stop->reason != REASON_TOO_BIG && stop->reason != REASON_CAP &&
	     stop->reason != REASON_NO_ROOM))
		return;

	group = slot ? slot->index : unit->slot;
	sensor_park_grower(runner->config->sensor, group);
	stack_sampler_start(&stats->sampler, sensor_parking(runner->config->sensor),
			    runner->config->keeper.proc_fd, group);
}

static void dispatch_carry_out(struct runner *runner, const struct action *action)
{
	const struct runner_client *client = &runner->config->client;
	struct slot *slot;

	if (action->kind == ACTION_STOP)
		dispatch_sample_stack(runner, action);
	if (units_carry_out(runner->units, action))
		return;

	switch (action->kind) {
	case ACTION_START:
		dispatch_start(runner, action);
		break;
	case ACTION_GRANT:
		runner->line_bytes = action->line_bytes;
		dispatch_raise_backstop(runner, false);
		sensor_grant(runner->config->sensor, action->line_bytes,
			     action->followers_line_bytes, action->unit_bytes);
		break;
	case ACTION_HOLD_SPAWNERS:
	case ACTION_FREE_SPAWNERS:
		sensor_hold_spawners(runner->config->sensor, action->kind == ACTION_HOLD_SPAWNERS);
		break;
	case ACTION_MEASURE:
		sensor_request(runner->config->sensor, action->job);
		break;
	case ACTION_REQUEUE:
	case ACTION_FINISH:
		client->conclude(client->context, job_map_data(&runner->job_map, action->job),
				 action,
				 run_stats_end_attempt(&runner->stats, action,
						       policy_totals(runner->policy)->wall_ns));
		break;
	case ACTION_SPLIT:
		dispatch_split(runner, action);
		break;
	case ACTION_SET_SLOTS:
		runner->slot_count = MAX(runner->slot_count, action->slots);
		break;
	case ACTION_GIVE_UP:
		runner->err = -ETIMEDOUT;
		runner->ending = true;
		break;
	default:
		slot = action->job ? dispatch_find_slot(runner, action->job) : NULL;
		if (slot)
			dispatch_signal(slot, action);
		break;
	}

	if (client->notice && (action->kind == ACTION_STOP || action->kind == ACTION_HALT))
		client->notice(client->context, job_map_data(&runner->job_map, action->job),
			       action);
}

void dispatch_flush_stats(struct runner *runner, bool last)
{
	const struct runner_client *client = &runner->config->client;
	struct stats_flush flush;

	if (run_stats_take_flush(&runner->stats, last, &flush))
		client->store_stats(client->context, &flush);
}

static void dispatch_record(struct runner *runner, const struct record *record)
{
	record_write(runner->trace, record);
	lock_hints_note(&runner->lock_hints, record, policy_totals(runner->policy)->wall_ns,
			&runner->job_map);
	if (!runner->config->client.store_stats)
		return;

	run_stats_note(&runner->stats, record,
		       &(struct run_status){ .totals = policy_totals(runner->policy),
					     .settings = policy_settings(runner->policy),
					     .budget_bytes = runner_budget_bytes(runner),
					     .more_input = runner->has_more_input });
	dispatch_flush_stats(runner, false);
}

static void dispatch_log_action(struct runner *runner, const struct action *action)
{
	bool is_hidden = runner->config->manner.hides_failures && action->reason == REASON_FAILED &&
			 action->kind != ACTION_HALT && !action->irreversible;

	dispatch_record(runner,
			&(struct record){ .type = RECORD_ACTION,
					  .action = *action,
					  .name = action->kind == ACTION_SPLIT ?
							  (char *)job_map_name(&runner->job_map,
									       action->new_job) :
							  NULL });
	action_log_note(runner->action_log, is_hidden ? LOG_LEVEL_VERBOSE : messages_level(action),
			action);
	if (action->job != runner->root_job)
		advice_note(&runner->advice, action, policy_settings(runner->policy),
			    &runner->job_map);
}

/* These concern every busy slot, whatever the policy has decided for its job. */
static void dispatch_to_all_slots(const struct runner *runner, enum observation_kind kind)
{
	if (kind != OBSERVED_POLL && kind != OBSERVED_SUSPEND && kind != OBSERVED_CONTINUE)
		return;

	for (struct slot *slot = runner->slots; slot < runner->slots + runner->slot_count; slot++) {
		/* The terminal suspends the job in the foreground, but may not reach the others. */
		bool is_ours_to_suspend = slot->index || !runner->config->manner.in_foreground;

		if (slot->job && kind == OBSERVED_POLL)
			slot_retry(slot);
		else if (slot->job && is_ours_to_suspend && slot->intent != SLOT_STOP &&
			 slot->suspended != (kind == OBSERVED_SUSPEND))
			slot_set_suspended(slot, kind == OBSERVED_SUSPEND);
	}
}

int dispatch_observe(struct runner *runner, struct observation observation, const char *name)
{
	const struct action *actions;
	int count;

	observation.time_ns = runner_now_ns(runner);
	count = policy_step(runner->policy, &observation, &actions);
	/* Only the caller of a submit handles an error. */
	if (count < 0 && observation.kind != OBSERVED_SUBMIT)
		runner_fail(runner, log_errno(count, "cannot carry out a decision"));
	if (count < 0)
		return count;

	/*
	 * Carry out every action before recording or logging any, so that signals are not delayed.
	 */
	for (int i = 0; i < count; i++)
		dispatch_carry_out(runner, &actions[i]);
	dispatch_to_all_slots(runner, observation.kind);

	dispatch_record(runner, &(struct record){ .type = RECORD_OBSERVATION,
						  .observation = observation,
						  .name = (char *)name });
	for (int i = 0; i < count; i++)
		dispatch_log_action(runner, &actions[i]);
	for (int i = 0; i < count; i++) {
		if (actions[i].kind == ACTION_FINISH)
			job_map_remove(&runner->job_map, actions[i].job);
	}
	return 0;
}

void dispatch_reaper_message(void *context, struct slot *slot, struct message *message)
{
	struct observation seen = { .kind = OBSERVED_EXITED, .job = slot->job };
	const struct effect_report *effects = &message->effects;
	struct runner *runner = context;
	const struct runner_client *client = &runner->config->client;

	if (*effects->deed)
		job_map_set_note(&runner->job_map, slot->job, effects->deed);
	if (message->kind == MESSAGE_LOOKED)
		seen = (struct observation){ .kind = OBSERVED_LOOKED,
					     .job = slot->job,
					     .irreversible = *effects->deed,
					     .held_still = effects->is_suspended };
	if (message->kind != MESSAGE_ENDED) {
		dispatch_observe(runner, seen, NULL);
		return;
	}

	if (*message->error && !(message->error_is_ours && runner->err))
		log_error("%s: %s", job_map_name(&runner->job_map, slot->job), message->error);
	if (message->error_is_ours) {
		runner_fail(runner, -EIO);
		runner_report_failures(runner);
	}

	/*
	 * Free the slot first. sensor_end() may report a last kill, and no process is left to
	 * signal.
	 */
	slot->job = 0;
	seen = sensor_end(runner->config->sensor, slot->index, &message->exit_stats);
	seen.status = (uint64_t)message->status;
	seen.irreversible = *effects->deed;
	seen.reaper_died = message->reaper_died;
	if (client->collect)
		client->collect(client->context, job_map_data(&runner->job_map, seen.job), message);
	dispatch_raise_backstop(runner, seen.shmem_bytes);

	dispatch_observe(runner, seen, NULL);
}
