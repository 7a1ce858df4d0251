#include "status/metrics.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

struct metric {
	const char *name; /* a name that ends in _total is a counter */
	const char *help;
	double value;
};

struct page {
	FILE *out;
	const char *source;
};

int metrics_check(const char *path)
{
	AUTO_FREE char *folder = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!path)
		return 0;
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return log_fail(-EINVAL,
				"--metrics: %s is not a regular file, and would be replaced", path);

	folder = file_folder(path);
	fd = folder ? file_open_nameless(folder) : -ENOMEM;
	return fd < 0 ? log_errno(fd, "--metrics: cannot write %s", path) : 0;
}

/* node_exporter rejects a series that appears in two files, so label each with its file's name. */
static char *metrics_source(const char *path)
{
	char *source = text_escape(basename(path));
	char *dot = source ? strrchr(source, '.') : NULL;

	if (dot && !strcmp(dot, ".prom"))
		*dot = '\0';
	for (char *next = source; next && (next = strpbrk(next, "\"\\"));)
		*next = '_';
	return source;
}

static void metrics_print_head(const struct page *page, const char *name, const char *help)
{
	fprintf(page->out, "# HELP highwater_%s %s.\n# TYPE highwater_%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

static void metrics_print_list(const struct page *page, const struct metric *metrics, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		metrics_print_head(page, metrics[i].name, metrics[i].help);
		fprintf(page->out, "highwater_%s{source=\"%s\"} %.16g\n", metrics[i].name,
			page->source, metrics[i].value);
	}
}

static double metrics_seconds(uint64_t ns)
{
	return (double)ns / (double)SECOND_NS;
}

static void metrics_print_common(const struct page *page, const struct snapshot_totals *totals,
				 bool ended)
{
	const struct metric metrics[] = {
		{ "up", "1 until highwater has ended", !ended },
		{ "uptime_seconds", "How long it has run", metrics_seconds(totals->uptime_ns) },
		{ "brake", "1 with the BPF sensor, 0 when polling",
		  !strcmp(totals->sensor, "bpf") },
		{ "usage_bytes", "Memory in use", (double)totals->usage_bytes },
		{ "projected_bytes", "Usage two polls from now", (double)totals->projected_bytes },
		{ "peak_bytes", "The highest usage so far", (double)totals->peak_bytes },
		{ "budget_bytes", "The line that usage is kept under",
		  (double)totals->budget_bytes },
		{ "reserve_bytes", "What is left for the system", (double)totals->reserve_bytes },
		{ "pressure_ratio", "Memory pressure", (double)totals->pressure / 10000 },
		{ "holding", "1 while a runner holds new jobs, or the daemon is on alert",
		  *totals->hold != '\0' },
		{ "stops_total", "Stops for memory", (double)totals->stops },
		{ "parks_total", "Threads that the brake has parked", (double)totals->parks },
		{ "freezes_total", "Jobs that were frozen because they could not be parked",
		  (double)totals->freezes },
		{ "suspensions_total", "Processes that BPF had to suspend with SIGSTOP",
		  (double)totals->suspensions },
		{ "events_dropped_total", "Samples and alarms that BPF had no room for",
		  (double)totals->events_dropped },
		{ "processes_untracked_total", "Processes that BPF's table had no room for",
		  (double)totals->processes_untracked },
	};

	metrics_print_list(page, metrics, ARRAY_SIZE(metrics));
}

static void metrics_print_jobs(const struct page *page, const struct snapshot_totals *totals)
{
	const struct metric metrics[] = {
		{ "jobs_done_total", "Jobs that have succeeded", (double)totals->done },
		{ "jobs_failed_total", "Jobs that have failed", (double)totals->failed },
		{ "jobs_too_big_total", "Jobs that did not fit alone", (double)totals->too_big },
		{ "jobs_paged_out", "Jobs that are in swap, or on their way there",
		  (double)totals->paged_out },
		{ "page_outs_total", "How often a job has been paged out",
		  (double)totals->page_outs },
		{ "cpu_seconds_total", "CPU time of the attempts that have ended",
		  metrics_seconds(totals->cpu_ns) },
		{ "lost_cpu_seconds_total", "The part of it that was lost to stops",
		  metrics_seconds(totals->lost_cpu_ns) },
	};

	metrics_print_list(page, metrics, ARRAY_SIZE(metrics));
	metrics_print_head(page, "jobs", "Jobs in each state");
	for (uint64_t state = 0; state < SNAPSHOT_STATES; state++)
		fprintf(page->out, "highwater_jobs{source=\"%s\",state=\"%s\"} %" PRIu64 "\n",
			page->source, snapshot_state_name(state), totals->in_state[state]);
}

static void metrics_print_unit(const struct page *page, const char *metric,
			       const struct snapshot_unit *unit, double value)
{
	AUTO_FREE char *name = text_escape(unit->name);

	fprintf(page->out, "highwater_%s{source=\"%s\",unit=\"", metric, page->source);
	for (const char *next = name ?: ""; *next; next++)
		fprintf(page->out, "%s%c", strchr("\"\\", *next) ? "\\" : "", *next);
	fprintf(page->out, "\"} %.16g\n", value);
}

static void metrics_print_units(const struct page *page, const struct snapshot_totals *totals)
{
	static const char *const metrics[][2] = {
		{ "unit_usage_bytes", "Memory that reclaim cannot drop, for the largest units" },
		{ "unit_growth_bytes_per_second", "The rate of a unit's steady growth, or 0" },
		{ "unit_warning", "1 while a unit is growing steadily toward the reserve" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		metrics_print_head(page, metrics[i][0], metrics[i][1]);
		for (const struct snapshot_unit *unit = totals->units;
		     unit < totals->units + totals->unit_count; unit++) {
			const double values[] = { (double)unit->usage_bytes,
						  (double)unit->growth_bytes_per_hour / 3600,
						  *unit->warning != '\0' };

			metrics_print_unit(page, metrics[i][0], unit, values[i]);
		}
	}
}

static void metrics_print_daemon(const struct page *page, const struct snapshot_totals *totals)
{
	const struct metric metrics[] = {
		{ "paused_seconds_total", "Time that processes have spent held by the brake",
		  metrics_seconds(totals->paused_ns) },
		{ "config_error", "1 while a line of the configuration file is skipped",
		  *totals->error != '\0' },
		{ "dryrun_stops_total", "Stops that a dry run would have made",
		  (double)totals->dry_stops },
		{ "kernel_kills_total", "Processes that the kernel's OOM killer has killed",
		  (double)totals->kernel_kills },
		{ "incidents_unsaved_total",
		  "Incidents that could not be written to the state folder",
		  (double)totals->incidents_unsaved },
	};

	metrics_print_list(page, metrics, ARRAY_SIZE(metrics));
	metrics_print_head(page, "rule_stops_total", "Stops, by the rule that chose the victim");
	for (size_t i = 0; i < SNAPSHOT_RULES; i++)
		fprintf(page->out,
			"highwater_rule_stops_total{source=\"%s\",rule=\"%s\"} %" PRIu64 "\n",
			page->source, totals->rules[i].name, totals->rules[i].stops);
	metrics_print_units(page, totals);
}

static int metrics_print(int fd, const char *path, const struct snapshot_totals *totals, bool ended)
{
	AUTO_FREE char *source = metrics_source(path);
	const struct page page = { .out = source ? fdopen(fd, "w") : NULL, .source = source };
	int err;

	if (!page.out) {
		close(fd);
		return -ENOMEM;
	}

	metrics_print_common(&page, totals, ended);
	if (totals->is_daemon)
		metrics_print_daemon(&page, totals);
	else
		metrics_print_jobs(&page, totals);

	/* node_exporter runs as another user, and must be able to read the file. */
	err = fchmod(fd, 0644) || ferror(page.out) ? last_error() : 0;
	return fclose(page.out) ? last_error() : err;
}

int metrics_write(const char *path, const struct snapshot_totals *totals, bool ended)
{
	/* node_exporter reads only *.prom, so it ignores this temporary file. */
	AUTO_FREE char *draft = text_format("%s.XXXXXX", path);
	int fd = draft ? mkostemp(draft, O_CLOEXEC) : -1;
	int err;

	if (fd < 0)
		return last_error();

	err = metrics_print(fd, path, totals, ended) ?: rename(draft, path) ? last_error() : 0;
	if (err)
		unlink(draft);
	return err;
}
