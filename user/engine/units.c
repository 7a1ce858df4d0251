#include "engine/units.h"

#include <signal.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "brake/rewind.h"
#include "engine/loop.h"
#include "host/keyfile.h"

/* How much of a command line a name shows. */
#define NAME_BYTES 72

enum unit_state {
	UNIT_FREE,
	UNIT_RUNNING, /* or paused */
	UNIT_REWINDING,
	UNIT_REWOUND,	 /* the policy has yet to stop it */
	UNIT_END_IS_DUE, /* it has been stopped, and the policy waits for the attempt's end */
	UNIT_QUEUED,
};

struct unit {
	struct units *units;
	enum unit_state state;
	struct process process;
	sd_event_source *exit;
	struct runner_unit record;
	uint64_t reported_cpu_ns; /* of earlier attempts */
	bool is_paused, has_signal;
};

struct units {
	struct runner *runner;
	struct rewinder *rewinder; /* NULL where nothing can be rewound */
	sd_event_source *answers;
	size_t count; /* later ones have never been used */
	struct unit all[];
};

#define for_each_unit(it, units) \
	for (struct unit *it = (units)->all; it < (units)->all + (units)->count; it++)

static struct sensor *unit_sensor(const struct unit *unit)
{
	return unit->units->runner->config->sensor;
}

static int units_proc_fd(const struct units *units)
{
	return units->runner->config->keeper.proc_fd;
}

/* A unit's slot is also its group for parking and for the rewinder. */
static uint32_t units_first_slot(const struct units *units)
{
	return (uint32_t)policy_config_max_slots(&units->runner->config->policy);
}

static struct unit *units_find_job(const struct units *units, uint64_t job)
{
	for (size_t i = 0; units && job && i < units->count; i++) {
		if (units->all[i].state && units->all[i].record.submit.job == job)
			return (struct unit *)&units->all[i];
	}
	return NULL;
}

const struct runner_unit *units_find(const struct units *units, uint64_t job)
{
	const struct unit *unit = units_find_job(units, job);

	return unit ? &unit->record : NULL;
}

pid_t units_pid(const struct units *units, uint64_t job)
{
	const struct unit *unit = units_find_job(units, job);

	return unit ? unit->process.pid : 0;
}

/* A report of BPF's may be so late that its pid has passed to a stranger. */
static bool units_is_descendant(const struct units *units, struct process process)
{
	while (process.parent && process.parent != getpid()) {
		if (process_read_pid(units_proc_fd(units), process.parent, &process))
			return false;
	}
	return process.parent;
}

/* The job of the nearest unit above the process, or 0. */
static uint64_t units_find_ancestor(struct units *units, struct process process)
{
	while (process.parent && process.parent != getpid()) {
		for_each_unit(unit, units) {
			if (unit->state && unit->process.pid == process.parent)
				return unit->record.submit.job;
		}
		if (process_read_pid(units_proc_fd(units), process.parent, &process))
			break;
	}
	return 0;
}

/* The start of the command line, with each path cut to its last part. */
static char *units_make_name(int proc_fd, pid_t pid)
{
	char file[32], words[4 * KIB] = "", name[NAME_BYTES] = "";
	size_t length = 0;

	snprintf(file, sizeof(file), "%d/cmdline", pid);
	file_read(proc_fd, file, words, sizeof(words) - 1);
	for (const char *word = words; *word && length < sizeof(name); word += strlen(word) + 1)
		length += (size_t)snprintf(
			name + length, sizeof(name) - length, "%s%s", length ? " " : "",
			*word == '/' && !strchr(word, ' ') ? basename(word) : word);
	if (length >= sizeof(name))
		memset(name + sizeof(name) - sizeof("..."), '.', strlen("..."));
	return *name ? text_escape(name) : NULL;
}

static void unit_free(struct unit *unit)
{
	sensor_disown_unit(unit_sensor(unit), unit->record.slot, unit->process.pid);
	sd_event_source_disable_unref(unit->exit);
	free(unit->record.name);
	*unit = (struct unit){ 0 };
}

/* Its parent may reap it before its end is heard of, so each poll reads this too. */
static void unit_read_cpu(struct unit *unit)
{
	struct process now;

	if (!process_read_pid(units_proc_fd(unit->units), unit->process.pid, &now) &&
	    now.start_ticks == unit->process.start_ticks)
		unit->process.cpu_ticks = now.cpu_ticks;
}

/* Only its parent learns a process's status, so the attempt counts as done. */
static void unit_end_attempt(struct unit *unit)
{
	uint64_t tick_ns = SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);
	struct exit_stats used = { 0 };

	unit_read_cpu(unit);
	used.cpu_ns = saturating_sub(unit->process.cpu_ticks * tick_ns, unit->reported_cpu_ns);
	unit->reported_cpu_ns += used.cpu_ns;
	unit->state = UNIT_QUEUED;
	sensor_release_brake(unit_sensor(unit), unit->record.slot);
	dispatch_observe(unit->units->runner,
			 sensor_end(unit_sensor(unit), unit->record.slot, &used), NULL);
}

/* A process that dies while it is rewound is requeued first, and then taken from the queue. */
static int unit_on_exit(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
			void *context)
{
	struct unit *unit = context;

	unit->record.was_ended_waiting |= unit->is_paused || unit->state == UNIT_QUEUED;
	if (unit->state != UNIT_QUEUED)
		unit_end_attempt(unit);
	if (unit->state == UNIT_QUEUED)
		runner_withdraw(unit->units->runner, unit->record.submit.job);
	if (unit->state == UNIT_QUEUED)
		unit_free(unit);
	return 0;
}

static struct unit *units_find_free(struct units *units)
{
	for_each_unit(unit, units) {
		if (!unit->state)
			return unit;
	}
	if (units->count == units->runner->config->policy.max_units)
		return NULL;

	return &units->all[units->count++];
}

static int unit_watch_exit(struct unit *unit, pid_t pid)
{
	AUTO_CLOSE int fd = pidfd_open(pid, 0);
	int err = fd < 0 ? last_error() :
			   process_read_pid(units_proc_fd(unit->units), pid, &unit->process);

	if (!err && !units_is_descendant(unit->units, unit->process))
		err = -ESRCH;
	if (!err)
		err = sd_event_add_io(unit->units->runner->loop, &unit->exit, fd, EPOLLIN,
				      unit_on_exit, unit);
	if (err)
		return err;

	fd_take(&fd);
	return sd_event_source_set_io_fd_own(unit->exit, true);
}

/* A process that cannot become a unit stays a part of the root. */
static void units_on_found(void *context, pid_t pid)
{
	struct runner *runner = context;
	const struct runner_client *client = &runner->config->client;
	struct units *units = runner->units;
	struct unit *unit = units && !runner->ending ? units_find_free(units) : NULL;
	AUTO_FREE char *name = unit ? units_make_name(units_proc_fd(units), pid) : NULL;
	struct runner_unit *record;
	int err;

	if (!name)
		return;

	unit->units = units;
	if (unit_watch_exit(unit, pid))
		return;

	record = &unit->record;
	*record = (struct runner_unit){
		.name = TAKE(name),
		.slot = units_first_slot(units) + (uint32_t)(unit - units->all),
		.submit = { .kind = OBSERVED_SUBMIT,
			    .time_ns = runner_now_ns(runner),
			    .is_unit = true,
			    .parent_pid = (uint64_t)unit->process.parent,
			    .parent_job = units_find_ancestor(units, unit->process) },
	};
	record->submit.needs_look =
		units->rewinder && !unit->process.forked &&
		rewind_knows_program(units_proc_fd(units), pid, runner->config->repeatable);
	record->submit.unrepeatable = !record->submit.needs_look;
	client->number_unit(client->context, record);

	unit->state = UNIT_RUNNING;
	sensor_adopt_unit(runner->config->sensor, record->slot, record->submit.job, &unit->process);
	err = runner_submit(runner, &record->submit, record->name, NULL);
	if (err)
		runner_fail(runner, log_errno(err, "cannot watch %s", record->name));
	else
		sensor_report_unit(runner->config->sensor, record->slot);
}

static void unit_report_look(struct unit *unit, const char *deed)
{
	struct runner *runner = unit->units->runner;

	if (deed)
		job_map_set_note(&runner->job_map, unit->record.submit.job, deed);
	unit->state = deed ? UNIT_RUNNING : UNIT_REWOUND;
	dispatch_observe(runner,
			 (struct observation){ .kind = OBSERVED_LOOKED,
					       .job = unit->record.submit.job,
					       .irreversible = deed,
					       .held_still = !deed },
			 NULL);
}

static int units_on_answer(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
			   void *context)
{
	struct units *units = context;
	struct rewind_answer answer;

	while (rewinder_take_answer(units->rewinder, &answer)) {
		struct unit *unit = &units->all[answer.job - units_first_slot(units)];

		if (unit->state == UNIT_REWINDING && answer.result != REWIND_GONE)
			unit_report_look(unit, answer.result == REWIND_DONE ? NULL : answer.deed);
	}
	return 0;
}

static void unit_start(struct unit *unit)
{
	unit->record.started_at_ns = clock_read_ns(CLOCK_REALTIME);
	if (unit->state != UNIT_QUEUED)
		return;

	unit->state = UNIT_RUNNING;
	unit->is_paused = false;
	sensor_begin(unit_sensor(unit), unit->record.slot,
		     &(struct sensor_attempt){ .job = unit->record.submit.job,
					       .unrepeatable = true,
					       .unit = unit->process });
	rewinder_release(unit->units->rewinder, unit->process.pid);
}

/* If the rewind cannot start, the policy's wait for the answer runs out, and that pins the unit. */
static void unit_rewind(struct unit *unit)
{
	unit->state = UNIT_REWINDING;
	sensor_pause(unit_sensor(unit), unit->record.slot);
	rewinder_start(unit->units->rewinder, &unit->process, unit->record.slot);
}

static void unit_give_up_rewind(struct unit *unit)
{
	if (unit->state == UNIT_RUNNING)
		return;

	unit->state = UNIT_RUNNING;
	rewinder_release(unit->units->rewinder, unit->process.pid);
}

/*
 * A unit that must end dies as under the kernel's OOM killer, so that its parent sees a failure and
 * cleans up. When the run ends, the root's SIGTERM reaches the unit too.
 */
static void unit_stop(struct unit *unit, const struct action *stop)
{
	if (stop->kind == ACTION_STOP && stop->after_stop != AFTER_STOP_FINISH) {
		unit->state = UNIT_END_IS_DUE;
		return;
	}

	if (stop->kind == ACTION_KILL || stop->reason != REASON_INTERRUPT)
		process_signal(units_proc_fd(unit->units), &unit->process, SIGKILL);
	unit_give_up_rewind(unit);
	sensor_release_brake(unit_sensor(unit), unit->record.slot);
}

static void unit_conclude(struct unit *unit, const struct action *end)
{
	struct runner *runner = unit->units->runner;
	const struct runner_client *client = &runner->config->client;

	client->conclude_unit(
		client->context, &unit->record, end,
		run_stats_end_attempt(&runner->stats, end, policy_totals(runner->policy)->wall_ns));
	if (end->kind != ACTION_FINISH)
		return;

	if (end->reason == REASON_CANCELLED)
		process_signal(units_proc_fd(unit->units), &unit->process, SIGKILL);
	if (unit->units->rewinder)
		rewinder_release(unit->units->rewinder, unit->process.pid);
	unit_free(unit);
}

bool units_carry_out(struct units *units, const struct action *action)
{
	struct unit *unit = units_find_job(units, action->job);

	if (!unit)
		return false;

	switch (action->kind) {
	case ACTION_START:
		unit_start(unit);
		break;
	case ACTION_PAUSE:
	case ACTION_RESUME:
		/* The terminal does all of Ctrl-Z for the root's processes. */
		if (action->reason == REASON_SUSPEND)
			break;

		unit->is_paused = action->kind == ACTION_PAUSE;
		if (unit->is_paused)
			sensor_pause(unit_sensor(unit), unit->record.slot);
		else
			sensor_release_brake(unit_sensor(unit), unit->record.slot);
		break;
	case ACTION_FOLLOW:
	case ACTION_LEAD:
		sensor_set_follower(unit_sensor(unit), unit->record.slot,
				    action->kind == ACTION_FOLLOW);
		break;
	case ACTION_PAGE_OUT:
		sensor_page_out(unit_sensor(unit), unit->record.slot, false);
		break;
	case ACTION_LOOK:
		unit_rewind(unit);
		break;
	case ACTION_IRREVERSIBLE:
		unit_give_up_rewind(unit);
		break;
	case ACTION_STOP:
	case ACTION_KILL:
		unit_stop(unit, action);
		break;
	case ACTION_REQUEUE:
	case ACTION_FINISH:
		unit_conclude(unit, action);
		break;
	default:
		return false;
	}
	return true;
}

/* When the run ends the policy forgets its queue, and a rewound process must get its SIGTERM. */
bool units_report(struct units *units)
{
	bool has_reported = false;

	for (size_t i = 0; units && i < units->count; i++) {
		struct unit *unit = &units->all[i];

		if (unit->state == UNIT_END_IS_DUE) {
			unit_end_attempt(unit);
			has_reported = true;
		} else if (unit->state == UNIT_QUEUED && units->runner->ending) {
			rewinder_release(units->rewinder, unit->process.pid);
			unit_free(unit);
		}
	}
	return has_reported;
}

static bool unit_has_signal_to_end(const struct unit *unit)
{
	const uint64_t ending =
		1 << (SIGHUP - 1) | 1 << (SIGINT - 1) | 1 << (SIGQUIT - 1) | 1 << (SIGTERM - 1);
	char name[32], status[KEYFILE_BYTES];
	uint64_t pending;

	snprintf(name, sizeof(name), "%d/status", unit->process.pid);
	return !file_read(units_proc_fd(unit->units), name, status, sizeof(status)) &&
	       !keyfile_find_signals(status, "ShdPnd", &pending) && pending & ending;
}

void units_poll(struct units *units)
{
	for (size_t i = 0; units && i < units->count; i++) {
		struct unit *unit = &units->all[i];
		bool had_signal = unit->has_signal;

		if (unit->state != UNIT_RUNNING)
			continue;

		if (!unit->is_paused) {
			unit_read_cpu(unit);
			continue;
		}

		unit->has_signal = unit_has_signal_to_end(unit);
		unit->record.was_ended_waiting |= unit->has_signal;
		if (unit->has_signal && !had_signal)
			dispatch_observe(units->runner,
					 (struct observation){ .kind = OBSERVED_SIGNALLED,
							       .job = unit->record.submit.job },
					 NULL);
	}
}

int units_open(struct runner *runner, struct units **units)
{
	const struct runner_config *config = runner->config;
	struct parking *parking = sensor_parking(config->sensor);
	int err;

	*units = calloc(1, sizeof(**units) + config->policy.max_units * sizeof(struct unit));
	if (!*units)
		return -ENOMEM;

	(*units)->runner = runner;
	sensor_find_units(config->sensor, units_on_found);
	if (rewind_obstacle(parking))
		return 0;

	err = rewinder_open(&(struct rewinder_config){ .parking = parking,
						       .proc_fd = config->keeper.proc_fd,
						       .patterns = config->repeatable },
			    &(*units)->rewinder);
	return err   ?:
		       sd_event_add_io(runner->loop, &(*units)->answers,
				       rewinder_fd((*units)->rewinder), EPOLLIN, units_on_answer,
				       *units);
}

void units_close(struct units *units)
{
	if (!units)
		return;

	for_each_unit(unit, units) {
		if (unit->state)
			unit_free(unit);
	}
	sd_event_source_disable_unref(units->answers);
	rewinder_close(units->rewinder);
	free(units);
}
