#include "script.h"

struct policy_config script_config(uint64_t slots)
{
	return (struct policy_config){ .slots = slots,
				       .budget_bytes = 1000 * MIB,
				       .available_bytes = 4100 * MIB,
				       .reserve_bytes = 100 * MIB,
				       .margin_bytes = 50 * MIB,
				       .poll_ns = 100 * MS_NS,
				       .grace_ns = 2 * SECOND_NS,
				       .max_wait_ns = 300 * SECOND_NS,
				       .pressure_grace_ns = 600 * SECOND_NS,
				       .max_stops = 3,
				       .budget_given = true,
				       .has_brake = true };
}

struct script script_start(struct policy_config config, uint64_t jobs)
{
	struct script script = { .available_mib = config.available_bytes / MIB };

	assert_int_equal(policy_new(&config, &script.policy), 0);
	while (jobs--)
		script_submit(&script, 0);

	/* Only one job starts per poll until the policy has seen one level off. */
	script_wait(&script, policy_totals(script.policy)->jobs ? 400 : 0);
	script_forget(&script);
	return script;
}

void script_free(struct script *script)
{
	policy_free(script->policy);
}

/* Says whether the policy has asked for a measurement. */
static bool script_step(struct script *script, struct observation observation)
{
	const struct action *actions;
	bool asked = false;
	int count;

	observation.time_ns = script->now_ns;
	count = policy_step(script->policy, &observation, &actions);
	for (int i = 0; i < count; i++) {
		asked |= actions[i].kind == ACTION_MEASURE;
		if (actions[i].kind != ACTION_GRANT ||
		    script->count < ARRAY_SIZE(script->actions) / 2)
			script->actions[script->count++] = actions[i];
		assert_true(script->count < ARRAY_SIZE(script->actions));
	}
	return asked;
}

static void script_measure(struct script *script, bool exact, uint64_t braked)
{
	for (uint64_t job = 1; job <= script->jobs; job++)
		script_step(script,
			    (struct observation){ .kind = OBSERVED_USAGE,
						  .job = job,
						  .usage_bytes = script->usage_mib[job] * MIB,
						  .paged_bytes = script->paged_mib[job] * MIB,
						  .exact = exact,
						  .braked = job == braked });
}

void script_see(struct script *script, struct observation observation)
{
	if (!script_step(script, observation))
		return;

	script_measure(script, true, 0);
	assert_false(script_step(script, (struct observation){ .kind = OBSERVED_MEASURED }));
}

void script_add(struct script *script, struct observation request, uint64_t ms)
{
	request.kind = OBSERVED_SUBMIT;
	request.job = ++script->jobs;
	script_see(script, request);
	script_wait(script, ms);
}

void script_submit(struct script *script, uint64_t cap_mib)
{
	script_see(script, (struct observation){ .kind = OBSERVED_SUBMIT,
						 .job = ++script->jobs,
						 .cap_bytes = cap_mib * MIB,
						 .reserved_bytes = cap_mib * MIB });
}

void script_sample(struct script *script, uint64_t job, uint64_t mib)
{
	script_see(script, (struct observation){
				   .kind = OBSERVED_SAMPLE, .job = job, .usage_bytes = mib * MIB });
}

void script_brake(struct script *script, uint64_t job, uint64_t mib)
{
	script->usage_mib[job] = mib;
	script_measure(script, true, job);
	script_see(script, (struct observation){ .kind = OBSERVED_MEASURED });
}

void script_end(struct script *script, uint64_t job, uint64_t status)
{
	script->usage_mib[job] = 0;
	script_see(script, (struct observation){ .kind = OBSERVED_ENDED,
						 .job = job,
						 .status = status,
						 .cpu_ns = SECOND_NS });
}

void script_wait(struct script *script, uint64_t ms)
{
	while (ms--) {
		uint64_t available_mib = script->available_mib;

		script->now_ns += MS_NS;
		if (script->now_ns % (100 * MS_NS))
			continue;

		for (uint64_t job = 1; job <= script->jobs; job++)
			available_mib = saturating_sub(available_mib, script->usage_mib[job]);
		script_measure(script, false, 0);
		script_see(script, (struct observation){ .kind = OBSERVED_POLL,
							 .pressure = script->pressure,
							 .own_pressure = script->own_pressure,
							 .swap_bytes = script->swap_free_mib * MIB,
							 .idle = script->idle || script->blocked,
							 .blocked = script->blocked,
							 .spinning = script->spinning,
							 .job = script->resting_job,
							 .available_bytes = available_mib * MIB });
	}
}

void script_await(struct script *script, enum action_kind kind)
{
	for (int polls = 0; !script_did(script, kind, 0); polls++) {
		assert_true(polls < 100);
		script_wait(script, 100);
	}
}

void script_settle(struct script *script, const uint64_t *mib)
{
	/* Slowly, so that no projection passes the budget on the way. */
	for (uint64_t step = 1; step <= 100; step++) {
		for (size_t i = 0; mib[i]; i++)
			script->usage_mib[i + 1] = mib[i] * step / 100;
		script_wait(script, 100);
		script_forget(script);
	}
	script_wait(script, 300);
	script_forget(script);
}

const struct action *script_did(const struct script *script, enum action_kind kind, uint64_t job)
{
	for (size_t i = 0; i < script->count; i++) {
		if (script->actions[i].kind == kind && (!job || script->actions[i].job == job))
			return &script->actions[i];
	}
	return NULL;
}

size_t script_count(const struct script *script, enum action_kind kind)
{
	size_t count = 0;

	for (size_t i = 0; i < script->count; i++)
		count += script->actions[i].kind == kind;
	return count;
}

void script_forget(struct script *script)
{
	script->count = 0;
}
