#include "status/table.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "status/fit.h"

#define BAR_CELLS 20
#define INDENT 8

/* In fewer columns than this, a row leaves out the peak and the projection. */
#define WIDE_COLUMNS 100

struct status_table {
	status_table_printer *print_line;
	void *context;
	size_t columns; /* SIZE_MAX for no limit */
	bool has_job_numbers;
};

struct row {
	const char *job, *pid, *state, *usage, *peak, *growth, *projected, *name, *note;
};

static void status_table_wrap(const struct status_table *table, enum status_table_style style,
			      const char *text)
{
	int indent = 0;

	do {
		size_t bytes = fit_words(text, saturating_sub(table->columns, (size_t)indent));
		AUTO_FREE char *line = text_format("%*s%.*s", indent, "", (int)bytes, text);

		table->print_line(table->context, style, line ?: "");
		text += bytes ?: strlen(text);
		text += *text == ' ';
		indent = table->columns > (size_t)4 * INDENT ? INDENT : 0;
	} while (*text);
}

PRINTF(3)
static void status_table_line(const struct status_table *table, enum status_table_style style,
			      const char *format, ...)
{
	AUTO_FREE char *escaped = NULL;
	AUTO_FREE char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	line = text_vformat(format, arguments);
	va_end(arguments);
	escaped = line ? text_escape(line) : NULL;
	if (escaped && style == STATUS_TABLE_TITLE)
		escaped[fit_bytes(escaped, table->columns)] = '\0';
	status_table_wrap(table, style, escaped ?: "");
}

static void status_table_row(const struct status_table *table, enum status_table_style style,
			     struct row row)
{
	bool is_wide = table->columns >= WIDE_COLUMNS;
	AUTO_FREE char *escaped = text_escape(row.name);
	AUTO_FREE char *name = NULL;
	AUTO_FREE char *line = NULL;
	char figures[256];
	int length =
		snprintf(figures, sizeof(figures), "%*s%7s %-8s %9s%*s %11s%*s  ",
			 table->has_job_numbers ? -6 : 0, table->has_job_numbers ? row.job : "",
			 row.pid, row.state, row.usage, is_wide ? 10 : 0, is_wide ? row.peak : "",
			 row.growth, is_wide ? 10 : 0, is_wide ? row.projected : "");

	if (escaped)
		name = fit_by_eliding(
			escaped, saturating_sub(table->columns, (size_t)length + strlen(row.note)));
	line = text_format("%s%s%s", figures, name ?: "", row.note);
	table->print_line(table->context, style, line ?: "");
}

static void status_table_usage(const struct status_table *table,
			       const struct snapshot_totals *totals)
{
	double cell_bytes = (double)totals->budget_bytes / BAR_CELLS;
	char bar[BAR_CELLS + 1] = "";

	for (int i = 0; i < BAR_CELLS; i++) {
		double middle_bytes = (i + 0.5) * cell_bytes;

		if ((double)totals->usage_bytes > middle_bytes)
			bar[i] = '#';
		else
			bar[i] = (double)totals->projected_bytes > middle_bytes ? '+' : '.';
	}
	status_table_line(table, STATUS_TABLE_PLAIN, "[%s] %s, projected %s, peak %s", bar,
			  PART(totals->usage_bytes, totals->budget_bytes),
			  SIZE(totals->projected_bytes), SIZE(totals->peak_bytes));
}

static void status_table_counts(const struct status_table *table,
				const struct snapshot_totals *totals)
{
	const struct {
		uint64_t count;
		const char *what;
	} counts[] = {
		{ totals->in_state[SNAPSHOT_PAUSED], "paused" },
		{ totals->paged_out, "paged out" },
		{ totals->in_state[SNAPSHOT_STOPPING], "stopping" },
		{ totals->in_state[SNAPSHOT_QUEUED], "queued" },
		{ totals->done, "done" },
		{ totals->failed, "failed" },
		{ totals->too_big, "too big" },
	};
	char text[32 * ARRAY_SIZE(counts)] = "";

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		if (counts[i].count)
			snprintf(text + strlen(text), sizeof(text) - strlen(text),
				 ", %" PRIu64 " %s", counts[i].count, counts[i].what);
	}
	status_table_line(table, STATUS_TABLE_PLAIN,
			  "%" PRIu64 " %s%s; %" PRIu64 " stop%s; pressure %g%%; %s",
			  totals->in_state[SNAPSHOT_RUNNING],
			  totals->is_daemon ? "watched" : "running", text, totals->stops,
			  text_plural(totals->stops), (double)totals->pressure / 100,
			  strcmp(totals->sensor, "bpf") ? "poll sensor" : "BPF sensor");
}

static void status_table_job(const struct status_table *table, const struct snapshot_job *job,
			     enum status_table_style style)
{
	const char *state = snapshot_state_name(job->state);
	int64_t rate = job->rate_bytes_per_s;
	char number[24], pid[24] = "-", growth[80] = "0", attempt[32] = "";

	snprintf(number, sizeof(number), "%" PRIu64 " ", job->id);
	if (job->state == SNAPSHOT_QUEUED) {
		status_table_row(table, style,
				 (struct row){ number, pid, state, "-", "-", "-", "-", job->name,
					       job->attempt ? " (requeued)" : "" });
		return;
	}

	if (job->pid)
		snprintf(pid, sizeof(pid), "%" PRIu64, job->pid);
	if (rate / (int64_t)KIB)
		snprintf(growth, sizeof(growth), "%c%s/s", rate < 0 ? '-' : '+',
			 SIZE(rate < 0 ? -(uint64_t)rate : (uint64_t)rate));
	if (job->attempt > 1)
		snprintf(attempt, sizeof(attempt), " (attempt %" PRIu64 ")", job->attempt);
	status_table_row(table, style,
			 (struct row){ number, pid, state, SIZE(job->usage_bytes),
				       job->id ? SIZE(job->peak_bytes) : "-", growth,
				       SIZE(job->projected_bytes), job->name, attempt });
}

/* A job's reason is left out if it equals the hold's reason or that of the job above. */
static void status_table_jobs(const struct status_table *table, const struct snapshot *snapshot)
{
	static const enum status_table_style styles[SNAPSHOT_STATES] = {
		[SNAPSHOT_PAUSED] = STATUS_TABLE_WAITING,
		[SNAPSHOT_STOPPING] = STATUS_TABLE_TROUBLE,
	};
	uint64_t total = 0;

	if (snapshot->count)
		status_table_row(table, STATUS_TABLE_COLUMNS,
				 (struct row){ "JOB", "PID", "STATE", "USAGE", "PEAK", "GROWTH",
					       "PROJECTED", "NAME", "" });
	for (uint64_t i = 0; i < snapshot->count; i++) {
		const struct snapshot_job *job = &snapshot->jobs[i];

		status_table_job(table, job, styles[job->state]);
		if (*job->reason && strcmp(job->reason, i ? job[-1].reason : "") != 0 &&
		    strcmp(job->reason, snapshot->totals.hold) != 0)
			status_table_line(table, styles[job->state], "%*s%s", INDENT, "",
					  job->reason);
	}

	for (size_t state = 0; state < SNAPSHOT_STATES; state++)
		total += snapshot->totals.in_state[state];
	if (snapshot->count && total > snapshot->count)
		status_table_line(table, STATUS_TABLE_PLAIN, "%*sand %" PRIu64 " more", INDENT, "",
				  total - snapshot->count);
}

static void status_table_reply(const struct status_table *table, const struct status_reply *reply)
{
	const char *role = reply->peer.role == REGISTRY_DAEMON ? "daemon" : "runner";
	AUTO_FREE char *user = status_client_user(reply->peer.uid);
	const struct snapshot_totals *totals;

	if (!reply->snapshot) {
		status_table_line(table, STATUS_TABLE_TROUBLE, "%s %d (%s): %s", role,
				  reply->peer.pid, user ?: "", reply->problem);
		return;
	}

	totals = &reply->snapshot->totals;
	status_table_line(table, STATUS_TABLE_TITLE, "%s %d (%s, %s): %s", role, reply->peer.pid,
			  user ?: "", DURATION(totals->uptime_ns), totals->command);
	status_table_usage(table, totals);
	status_table_counts(table, totals);
	if (*totals->error)
		status_table_line(table, STATUS_TABLE_TROUBLE, "error: %s", totals->error);
	if (*totals->hold)
		status_table_line(table, STATUS_TABLE_WAITING, "%s: %s",
				  totals->is_daemon ? "on alert" : "holding new jobs",
				  totals->hold);
	for (uint64_t i = 0; i < totals->unit_count; i++) {
		if (*totals->units[i].warning)
			status_table_line(table, STATUS_TABLE_TROUBLE, "warning: %s",
					  totals->units[i].warning);
	}
	status_table_jobs(table, reply->snapshot);
}

static void status_table_share(const struct status_table *table, const struct board_run *run)
{
	const struct board_entry *entry = &run->entry;
	AUTO_FREE char *user = status_client_user((uid_t)run->uid);
	AUTO_FREE char *wait = entry->waits_for_pid ? text_format(", and waits for %" PRIu64,
								  entry->waits_for_pid) :
						      NULL;

	status_table_line(table, wait ? STATUS_TABLE_WAITING : STATUS_TABLE_PLAIN,
			  "runner %" PRIu64 " (%s) uses %s, has a share of %s%s", entry->pid,
			  user ?: "", SIZE(entry->claim.usage_bytes), SIZE(entry->share_bytes),
			  wait ?: "");
}

/* A run that has its room to itself is left out. */
static void status_table_rooms(const struct status_table *table,
			       const struct status_replies *replies)
{
	const struct board_run *runs = replies->runs;

	for (size_t first = 0, end = 0; first < replies->run_count; first = end) {
		while (end < replies->run_count &&
		       runs[end].entry.room_id == runs[first].entry.room_id)
			end++;
		if (end - first < 2)
			continue;

		status_table_line(table, STATUS_TABLE_TITLE, "%zu runs share %s room of %s",
				  end - first,
				  runs[first].entry.room_id ? "a cgroup's" : "the host's",
				  SIZE(runs[first].entry.room_bytes));
		for (size_t i = first; i < end; i++)
			status_table_share(table, &runs[i]);
		table->print_line(table->context, STATUS_TABLE_PLAIN, "");
	}
}

void status_table_draw(const struct status_replies *replies, size_t columns,
		       status_table_printer *print_line, void *context)
{
	struct status_table table = { print_line, context, columns ?: SIZE_MAX, false };

	status_table_rooms(&table, replies);
	if (!replies->count)
		status_table_line(&table, STATUS_TABLE_PLAIN, "%s",
				  geteuid() ? "no runner of yours and no daemon is running" :
					      "no runner and no daemon is running");
	for (size_t i = 0; i < replies->count; i++) {
		if (i)
			print_line(context, STATUS_TABLE_PLAIN, "");
		table.has_job_numbers = replies->all[i].peer.role == REGISTRY_RUNNER;
		status_table_reply(&table, &replies->all[i]);
	}
}
