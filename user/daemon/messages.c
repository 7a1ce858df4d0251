#include "daemon/messages.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/policy/lines.h"
#include "daemon/sensor/unit.h"

static void daemon_message_name(FILE *out, const struct candidate *candidate)
{
	if (candidate->unit == VICTIM_SERVICE)
		fprintf(out, "service %s", candidate->cgroup);
	else if (candidate->unit == VICTIM_SLURM_JOB)
		fprintf(out, "Slurm job %" PRIu64, unit_slurm_job(candidate->cgroup));
	else
		fprintf(out, "%s%s (pid %" PRIu64 ")",
			candidate->unit == VICTIM_JOB ? "the highwater job of " : "",
			candidate->name, candidate->pid);
}

static void daemon_message_room(FILE *out, const struct room *room)
{
	fprintf(out, "%s is available", SIZE(room->available_bytes));
	if (room->swap_total_bytes)
		fprintf(out, ", with %s of swap free",
			PART(room->swap_free_bytes, room->swap_total_bytes));
}

static void daemon_message_stop(FILE *out, const struct daemon_action *action,
				const struct daemon_config *config)
{
	const struct candidate *victim = &action->candidate;

	fputs(config->dry_run ? "would stop " : "stopped ", out);
	daemon_message_name(out, victim);
	fputs(": ", out);
	daemon_message_room(out, &action->room);
	if (action->reason == DAEMON_THRASHING)
		fprintf(out, ", and the host is thrashing (full pressure %g%%, above %g%% for %s)",
			(double)action->room.pressure / 100, (double)config->thrash_pressure / 100,
			DURATION(config->thrash_ns));
	else
		fprintf(out, ", and the reserve is %s", SIZE(action->reserve_bytes));

	fprintf(out, ". It uses %s", SIZE(victim->usage_bytes));
	if (victim->processes > 1)
		fprintf(out, " in %" PRIu64 " processes", victim->processes);
	if (victim->growth_bytes < MIB)
		fputs(", and is not growing", out);
	else
		fprintf(out, ", of which %s is growth", SIZE(victim->growth_bytes));
	if (victim->processes == 1 && victim->rate_bytes_per_s)
		fprintf(out, " (%s/s)", SIZE(victim->rate_bytes_per_s));
	if (victim->preferred || victim->avoided)
		fprintf(out, ". It matches %s", victim->preferred ? "--prefer" : "--avoid");
}

static void daemon_message_kill(FILE *out, const struct daemon_action *action)
{
	fputs("killed ", out);
	daemon_message_name(out, &action->candidate);
	if (action->reason == DAEMON_GRACE) {
		fprintf(out, ": it was still there %s (--grace) after SIGTERM",
			DURATION(action->duration_ns));
	} else if (action->reason == DAEMON_KILL_LINE) {
		fprintf(out, ": it grew by %s (--margin) after SIGTERM", SIZE(action->limit_bytes));
	} else {
		fputs(": there is no time to wait, as only ", out);
		daemon_message_room(out, &action->room);
	}
}

static void daemon_message_spare(FILE *out, const struct daemon_action *action)
{
	fputs("stopping nothing, though only ", out);
	daemon_message_room(out, &action->room);
	if (action->reason == DAEMON_SHMEM) {
		fprintf(out,
			": shmem (a tmpfs such as /dev/shm) holds %s, which no stop would free. Delete its files",
			SIZE(action->room.shmem_bytes));
	} else if (action->reason == DAEMON_RUNNER) {
		fputs(": the cause is ", out);
		daemon_message_name(out, &action->candidate);
		fputs(", and its runner has the first turn", out);
	} else {
		fputs(": no process that may be stopped is growing, or large enough to help", out);
	}
	fprintf(out, ". For now the reserve is %s", SIZE(action->reserve_bytes));
}

static void daemon_message_end(FILE *out, const struct daemon_action *action)
{
	daemon_message_name(out, &action->candidate);
	if (action->kind == DAEMON_SURVIVOR)
		fputs(" has survived SIGKILL, stuck in the kernel, and is passed over from now on: ",
		      out);
	else
		fprintf(out, " has gone after %s: ", DURATION(action->duration_ns));
	daemon_message_room(out, &action->room);
}

static void daemon_message_write(FILE *out, const struct daemon_action *action,
				 const struct daemon_config *config)
{
	switch (action->kind) {
	case DAEMON_GRANT:
		fprintf(out, "%s the brake, %s from the reserve",
			action->reason ? "armed" : "disarmed", SIZE(action->limit_bytes));
		break;
	case DAEMON_PAUSE:
		fputs("paused ", out);
		daemon_message_name(out, &action->candidate);
		fprintf(out, ": it was growing, at %s, when the reserve of %s was reached",
			SIZE(action->candidate.own_usage_bytes), SIZE(action->reserve_bytes));
		break;
	case DAEMON_RESUME:
		fprintf(out, "lifted the brake after %s: ", DURATION(action->duration_ns));
		daemon_message_room(out, &action->room);
		break;
	case DAEMON_STOP:
		daemon_message_stop(out, action, config);
		break;
	case DAEMON_KILL:
		daemon_message_kill(out, action);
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

	if (action->kind == DAEMON_SCAN ||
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

enum log_level daemon_message_level(const struct daemon_action *action)
{
	if (action->kind == DAEMON_GRANT)
		return LOG_LEVEL_VERBOSE;

	return action->kind == DAEMON_STOP || action->kind == DAEMON_SURVIVOR ? LOG_LEVEL_ERROR :
										LOG_LEVEL_INFO;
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
