#include "daemon/messages.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/policy/lines.h"

static void daemon_message_write_name(FILE *out, const struct candidate *candidate)
{
	char container[CGROUP_LABEL_BYTES], job[SLURM_JOB_BYTES];
	bool is_in_container = names_container(candidate->cgroup, container);

	if (candidate->kind == VICTIM_SLURM_JOB && names_slurm_job(candidate->cgroup, job)) {
		fprintf(out, "Slurm job %s", job);
	} else if (candidate->kind == VICTIM_SERVICE && is_in_container) {
		fputs(container, out);
	} else if (candidate->kind == VICTIM_SERVICE) {
		fprintf(out, "service %s", candidate->cgroup);
	} else {
		fprintf(out, "%s%s (pid %" PRIu64 ")",
			candidate->kind == VICTIM_JOB ? "the highwater job of " : "",
			candidate->name, candidate->pid);
		if (candidate->kind == VICTIM_GROUP && candidate->processes > 1)
			fprintf(out, " with %" PRIu64 " related process%s",
				candidate->processes - 1, candidate->processes > 2 ? "es" : "");
		if (is_in_container)
			fprintf(out, " in %s", container);
	}
}

char *daemon_message_name(const struct candidate *candidate)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;

	daemon_message_write_name(out, candidate);
	return text_close(out, &text);
}

static void daemon_message_room(FILE *out, const struct room *room)
{
	fprintf(out, "%s is available", SIZE(room->available_bytes));
	if (room->swap_total_bytes)
		fprintf(out, ", with %s of swap free",
			PART(room->swap_free_bytes, room->swap_total_bytes));
}

static void daemon_message_figures(FILE *out, const struct candidate *candidate)
{
	static const char *const kinds[MEMORY_KINDS] = {
		[MEMORY_SNAPSHOT] = "old copies of pages that its parent has changed",
		[MEMORY_SHMEM] = "shared memory or tmpfs files",
		[MEMORY_DELETED] = "deleted files that it holds open",
		[MEMORY_TABLES] = "page tables",
		[MEMORY_STACKS] = "thread stacks",
		[MEMORY_LOCKED] = "locked files",
		[MEMORY_KERNEL] = "kernel memory, as for sockets or pipes",
		[MEMORY_UNACCOUNTED] =
			"memory that its cgroup is charged for, and that no process accounts for",
	};

	fprintf(out, "holds %s", SIZE(candidate->usage_bytes));
	if (candidate->processes > 1)
		fprintf(out, " in %" PRIu64 " processes", candidate->processes);
	if (candidate->growth_bytes < MIB)
		fputs(", and is not growing", out);
	else
		fprintf(out, ", after %sgrowth of %s",
			candidate->leak_bytes > candidate->growth_bytes / 2 ? "steady " : "",
			SIZE(candidate->growth_bytes));
	if (candidate->processes == 1 && candidate->rate_bytes_per_s &&
	    candidate->growth_bytes >= MIB)
		fprintf(out, " (%s/s)", SIZE(candidate->rate_bytes_per_s));
	if (candidate->memory)
		fprintf(out, ", mostly in %s", kinds[candidate->memory]);
}

static void daemon_message_notes(FILE *out, const struct candidate *victim)
{
	static const char *const rules[VICTIM_RULES] = {
		[RULE_RESERVATION] =
			"What grows is within its reservation, and this is beyond its own",
		[RULE_EARLIER] = "It has lately taken the memory that is now missing",
		[RULE_RISING] = "It is still growing, and there is no room left for that",
		[RULE_LARGEST] = "Nothing has grown, the host stalls, and this is the largest",
	};

	if (rules[victim->rule])
		fprintf(out, ". %s", rules[victim->rule]);
	if (victim->leaves_bytes >= MAX(victim->usage_bytes / 4, MIB))
		fprintf(out, ". The %s that it has added to tmpfs or shared memory may outlive it",
			SIZE(victim->leaves_bytes));
	if (victim->preferred)
		fputs(". It matches --prefer or `stop = first`", out);
	if (victim->avoided)
		fputs(". It was to go last, but nothing else is to blame", out);
	if (victim->main_pid)
		fprintf(out,
			". Its main process %" PRIu64
			" gets SIGKILL, so that its end counts as a failure",
			victim->main_pid);
	if (victim->left_parent)
		fprintf(out, ". Its parent %s (pid %" PRIu64 ") was left running",
			victim->parent_name, victim->left_parent);
	if (victim->left_parent && victim->memory != MEMORY_SNAPSHOT &&
	    names_cgroup_role(victim->cgroup) == ROLE_SERVICE)
		fprintf(out, ": if that now hangs, set `stop_whole = true` in [cgroup %s]",
			victim->cgroup);
}

static void daemon_message_stop(FILE *out, const struct daemon_action *action,
				const struct daemon_config *config)
{
	fputs(config->dry_run ? "would stop " : "stopped ", out);
	daemon_message_write_name(out, &action->candidate);
	fputs(": ", out);
	daemon_message_room(out, &action->room);
	if (action->reason == DAEMON_THRASHING)
		fprintf(out, ", and the host is thrashing (full pressure %g%%, above %g%% for %s)",
			(double)action->room.pressure / 100, (double)config->thrash_pressure / 100,
			DURATION(config->thrash_ns));
	else
		fprintf(out, ", and the reserve is %s", SIZE(action->reserve_bytes));

	fputs(". It ", out);
	daemon_message_figures(out, &action->candidate);
	daemon_message_notes(out, &action->candidate);
}

static void daemon_message_kill(FILE *out, const struct daemon_action *action)
{
	fputs("killed ", out);
	daemon_message_write_name(out, &action->candidate);
	if (action->reason == DAEMON_GRACE) {
		fprintf(out, ": it was still there %s (--grace) after SIGTERM",
			DURATION(action->since_stop_ns));
	} else if (action->reason == DAEMON_SNAPSHOT) {
		fputs(": its parent would have to stay paused until it had gone", out);
	} else if (action->reason == DAEMON_KILL_LINE) {
		fprintf(out, ": it grew by %s (--margin) after SIGTERM",
			SIZE(action->margin_bytes));
	} else {
		fputs(": there is no time to wait, as only ", out);
		daemon_message_room(out, &action->room);
	}
}

static void daemon_message_not_sent(FILE *out, const struct daemon_action *action)
{
	const struct signal_outcome *outcome = &action->outcome;

	if (outcome->failed)
		fprintf(out, "cannot signal %" PRIu64 " of the processes of ", outcome->failed);
	daemon_message_write_name(out, &action->candidate);
	if (outcome->failed)
		fprintf(out, ": %s", strerror((int)outcome->error));
	else
		fputs(" was chosen, but had already exited, so no signal was sent", out);
}

static void daemon_message_spare(FILE *out, const struct daemon_action *action)
{
	fputs("stopping nothing, though only ", out);
	daemon_message_room(out, &action->room);
	if (action->reason == DAEMON_SHMEM) {
		fprintf(out,
			": nothing is growing enough to be the cause, and shmem (tmpfs files and shared segments) holds %s",
			SIZE(action->room.shmem_bytes));
	} else if (action->reason == DAEMON_RUNNER) {
		fputs(": the cause is ", out);
		daemon_message_write_name(out, &action->candidate);
		fputs(", and its runner may act first", out);
	} else if (action->reason == DAEMON_PROTECTED && action->candidate.pid) {
		fputs(": the cause is ", out);
		daemon_message_write_name(out, &action->candidate);
		fputs(", which is protected", out);
	} else if (action->reason == DAEMON_PROTECTED) {
		fputs(": what is growing is protected", out);
	} else if (action->reason == DAEMON_EXCUSED) {
		fputs(": what is growing is ", out);
		daemon_message_write_name(out, &action->candidate);
		fputs(", which is within its reservation, its usual size or a bound that fits",
		      out);
	} else if (action->reason == DAEMON_UNACCOUNTED) {
		fputs(": memory is going that no process accounts for", out);
	} else if (action->reason == DAEMON_OWN_LIMIT) {
		fputs(": the pressure comes from ", out);
		daemon_message_write_name(out, &action->candidate);
		fputs(" stalling at its own limit, and is not the host's", out);
	} else {
		fputs(": nothing has grown enough to be the cause", out);
	}
	fprintf(out, ". For now the reserve is %s", SIZE(action->reserve_bytes));
}

static void daemon_message_pause(FILE *out, const struct daemon_action *action)
{
	fputs("paused ", out);
	daemon_message_write_name(out, &action->candidate);
	fprintf(out, ": it used %s, and was growing, when the reserve of %s was reached",
		SIZE(action->candidate.own_usage_bytes), SIZE(action->reserve_bytes));
	if (!action->parked)
		fputs(". It was suspended with SIGSTOP, which it or its parent may notice", out);
}

static void daemon_message_end(FILE *out, const struct daemon_action *action)
{
	daemon_message_write_name(out, &action->candidate);
	if (action->kind == DAEMON_SURVIVOR)
		fprintf(out,
			" has been killed but is still there after %s, and will not be chosen again: ",
			DURATION(action->since_stop_ns));
	else
		fprintf(out, " has gone after %s: ", DURATION(action->since_stop_ns));
	daemon_message_room(out, &action->room);
}

static void daemon_message_requeued(FILE *out, const struct daemon_action *action)
{
	const struct requeue_cost *cost = &action->cost;

	fprintf(out,
		"compilers no longer have to take turns, after %s: %" PRIu64
		" rewound, which lost %s of CPU time, %" PRIu64 " paused, and %" PRIu64
		" held at their start",
		DURATION(action->episode_ns), cost->rewinds, DURATION(cost->lost_cpu_ns),
		cost->pauses, cost->holds);
}

static void daemon_message_write(FILE *out, const struct daemon_action *action,
				 const struct daemon_config *config)
{
	switch (action->kind) {
	case DAEMON_GRANT:
		fprintf(out, "%s the brake, %s from the reserve",
			action->reason ? "armed" : "disarmed", SIZE(action->line_distance_bytes));
		break;
	case DAEMON_PAUSE:
		daemon_message_pause(out, action);
		break;
	case DAEMON_RESUME:
		fprintf(out, "lifted the brake after %s: ", DURATION(action->paused_ns));
		daemon_message_room(out, &action->room);
		break;
	case DAEMON_RUNNER_UP:
		fputs("  suspect: ", out);
		daemon_message_write_name(out, &action->candidate);
		fputs(" ", out);
		daemon_message_figures(out, &action->candidate);
		break;
	case DAEMON_STOP:
	case DAEMON_STOPPED:
		daemon_message_stop(out, action, config);
		break;
	case DAEMON_KILLED:
		daemon_message_kill(out, action);
		break;
	case DAEMON_NOT_SENT:
		daemon_message_not_sent(out, action);
		break;
	case DAEMON_REQUEUE:
		fputs("compilers have to take turns, of which the largest is ", out);
		daemon_message_write_name(out, &action->candidate);
		fprintf(out, " with %s: ", SIZE(action->candidate.usage_bytes));
		daemon_message_room(out, &action->room);
		break;
	case DAEMON_YIELD:
		fprintf(out, "rewinding the youngest compilers, to free %s",
			SIZE(action->compiler_bytes));
		break;
	case DAEMON_ADMIT:
		fprintf(out, "letting compilers go on, with %s to spare",
			SIZE(action->compiler_bytes));
		break;
	case DAEMON_REQUEUED:
		daemon_message_requeued(out, action);
		break;
	case DAEMON_SPARE:
		daemon_message_spare(out, action);
		break;
	default:
		daemon_message_end(out, action);
		break;
	}
}

char *daemon_message_text(const struct daemon_action *action, const struct daemon_config *config,
			  bool *armed)
{
	char *text = NULL;
	size_t size;
	FILE *out;

	/* A signal is logged only once its outcome is known. */
	if (action->kind == DAEMON_SCAN || action->kind == DAEMON_KILL ||
	    (action->kind == DAEMON_STOP && !config->dry_run) ||
	    (action->kind == DAEMON_GRANT && *armed == !!action->reason))
		return NULL;
	if (action->kind == DAEMON_GRANT)
		*armed = action->reason;

	out = open_memstream(&text, &size);
	if (!out)
		return NULL;

	daemon_message_write(out, action, config);
	return text_close(out, &text);
}

char *daemon_message_kernel_kill(const struct candidate *victim, uint64_t limit_bytes)
{
	AUTO_FREE char *name = daemon_message_name(victim);

	return text_format("the kernel has killed %s, which held %s, %s%s", name ?: "",
			   SIZE(victim->usage_bytes),
			   limit_bytes ? "at a cgroup's limit of " : "for lack of memory",
			   limit_bytes ? SIZE(limit_bytes) : "");
}

enum log_level daemon_message_level(const struct daemon_action *action)
{
	switch (action->kind) {
	case DAEMON_GRANT:
	case DAEMON_RUNNER_UP:
	case DAEMON_YIELD:
	case DAEMON_ADMIT:
		return LOG_LEVEL_VERBOSE;
	case DAEMON_STOP:
	case DAEMON_STOPPED:
	case DAEMON_SURVIVOR:
		return LOG_LEVEL_ERROR;
	case DAEMON_NOT_SENT:
		return action->outcome.failed ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO;
	default:
		return action->reason == DAEMON_TURNS ? LOG_LEVEL_VERBOSE : LOG_LEVEL_INFO;
	}
}

char *daemon_message_describe_rules(const struct daemon_config *config)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;

	fprintf(out, "acting at %s available (SIGKILL at %s) with free swap under ",
		PART(config->reserve_bytes, config->total_bytes), SIZE(config->kill_reserve_bytes));
	if (config->swap_reserve_bytes < UNITS_MAX_BYTES)
		fprintf(out, "%s%s", SIZE(config->swap_reserve_bytes),
			config->swap_reserve_part < LINES_WHOLE ? " and " : "");
	if (config->swap_reserve_bytes >= UNITS_MAX_BYTES ||
	    config->swap_reserve_part < LINES_WHOLE)
		fprintf(out, "%g%%", (double)config->swap_reserve_part * 100 / LINES_WHOLE);
	if (config->thrash_pressure)
		fprintf(out, ", or at full pressure above %g%% for %s with under %s available",
			(double)config->thrash_pressure / 100, DURATION(config->thrash_ns),
			SIZE(config->thrash_available_bytes));
	if (config->dry_run)
		fputs(". This is a dry run", out);
	return text_close(out, &text);
}

struct time_unit {
	uint64_t ns;
	const char *one, *many;
};

/* The largest unit of which the time has at least two. */
static const struct time_unit *daemon_message_time_unit(uint64_t ns)
{
	static const struct time_unit units[] = { { 86400 * SECOND_NS, "a day", "days" },
						  { 3600 * SECOND_NS, "an hour", "hours" },
						  { 60 * SECOND_NS, "a minute", "minutes" },
						  { SECOND_NS, "a second", "seconds" } };
	size_t i = 0;

	while (i < ARRAY_SIZE(units) - 1 && ns < 2 * units[i].ns)
		i++;
	return &units[i];
}

void daemon_message_warning(const struct unit_forecast *unit, char text[WARNING_BYTES])
{
	const struct time_unit *past = daemon_message_time_unit(unit->trend.duration_ns);
	const struct time_unit *left = daemon_message_time_unit(unit->reserve_in_ns);

	if (*unit->squeezed) {
		snprintf(
			text, WARNING_BYTES,
			"%s has grown by %s, and %s has too little file cache left: it keeps rereading its files",
			unit->name, SIZE(unit->squeezing_bytes), unit->squeezed);
		return;
	}

	snprintf(text, WARNING_BYTES,
		 "%s has grown %s %s for %" PRIu64 " %s, and reaches the reserve in about %" PRIu64
		 " %s",
		 unit->name, SIZE(trend_bytes_in(&unit->trend, past->ns)), past->one,
		 (unit->trend.duration_ns + past->ns / 2) / past->ns, past->many,
		 MAX((unit->reserve_in_ns + left->ns / 2) / left->ns, 2), left->many);
}
