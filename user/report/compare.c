/* Compares each job's peak with that of its namesake in an earlier report. */
#include <jansson.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "report/report.h"

#define MAX_FILE_BYTES GIB

/* A peak differs by up to about this much from one run to the next. */
#define NOISE_BYTES (4 * MIB)
#define NOISE_PERCENT 5

/* A new job of this size may be a process that was too small to be a unit before. */
#define NOTABLE_BYTES (64 * MIB)

static uint64_t compare_get_bytes(const json_t *object, const char *key)
{
	return (uint64_t)fmin(fmax(json_number_value(json_object_get(object, key)), 0),
			      (double)UNITS_MAX_BYTES);
}

struct earlier {
	json_t *peaks; /* the highest for each name */
	uint64_t highest_bytes, min_budget_bytes;
};

static int compare_read(const char *path, struct earlier *earlier)
{
	AUTO_FREE char *text = NULL;
	int err = text_file_read(path, MAX_FILE_BYTES, &text);
	json_error_t error;
	json_auto_t *report = err ? NULL : json_loads(text_skip_bom(text), 0, &error);
	const json_t *jobs = json_object_get(report, "hungriest"), *job;
	size_t i;

	if (err)
		return log_fail(err, "--compare: cannot read %s: %s", path, text_file_explain(err));
	if (!report)
		return log_fail(-EBADMSG, "--compare: %s:%d: %s", path, error.line, error.text);
	if (!json_is_array(jobs))
		return log_fail(-EBADMSG, "--compare: %s is not from 'highwater report --json'",
				path);

	json_array_foreach(jobs, i, job) {
		const char *name = json_string_value(json_object_get(job, "name"));
		/* A job that was too short to be measured has 0, from which no growth has a
		 * percentage. */
		uint64_t bytes = MAX(compare_get_bytes(job, "peak_bytes"), 4 * KIB);

		earlier->highest_bytes = MAX(earlier->highest_bytes, bytes);
		if (name && bytes > compare_get_bytes(earlier->peaks, name))
			json_object_set_new(earlier->peaks, name, json_integer((json_int_t)bytes));
	}
	earlier->min_budget_bytes =
		compare_get_bytes(json_object_get(report, "sizing"), "min_budget_bytes");
	return earlier->highest_bytes || earlier->min_budget_bytes ?
		       0 :
		       log_fail(-ENODATA, "--compare: the report in %s has no jobs", path);
}

static int compare_by_gain(const void *a, const void *b)
{
	const struct growth *first = a, *second = b;
	uint64_t first_bytes = saturating_sub(first->peak_bytes, first->before_bytes);
	uint64_t second_bytes = saturating_sub(second->peak_bytes, second->before_bytes);

	return (first_bytes < second_bytes) - (first_bytes > second_bytes);
}

static void compare_add(struct comparison *comparison, struct growth growth, double max_percent)
{
	bool has_grown;

	growth.percent = 100 * (report_ratio(growth.peak_bytes, growth.before_bytes) - 1);
	growth.was_cut &= growth.peak_bytes > growth.before_bytes;
	has_grown = growth.was_cut || (growth.peak_bytes >= growth.before_bytes + NOISE_BYTES &&
				       growth.percent > fmin(NOISE_PERCENT, max_percent));
	if (has_grown || (growth.is_new && growth.peak_bytes >= NOTABLE_BYTES))
		comparison->all[comparison->count++] = growth;
	comparison->past_limit += has_grown && (growth.was_cut ? isfinite(max_percent) :
								 growth.percent > max_percent);
}

/* A new job is compared with the hungriest earlier one, since it raises the need only past that. */
int report_compare(struct report *report, const char *path, double max_percent)
{
	const struct report_stats *stats = &report->stats;
	struct comparison *comparison = &report->comparison;
	json_auto_t *peaks = json_object();
	struct earlier earlier = { .peaks = peaks };
	int err = compare_read(path, &earlier);

	if (err)
		return err;
	if (!stats->summary.needs.min_budget_bytes)
		return log_fail(-ENODATA,
				"--compare: this state folder holds no job that has ended");

	comparison->all = calloc(stats->hungriest_count + 1, sizeof(*comparison->all));
	if (!comparison->all)
		return log_errno(-ENOMEM, "--compare");

	if (!earlier.highest_bytes || !stats->hungriest_count) {
		compare_add(comparison,
			    (struct growth){ .name = "(the least budget)",
					     .before_bytes = earlier.min_budget_bytes ?:
								     earlier.highest_bytes,
					     .peak_bytes = stats->summary.needs.min_budget_bytes },
			    max_percent);
		return 0;
	}

	for (size_t i = 0; i < stats->hungriest_count; i++) {
		const struct past_attempt *job = stats->hungriest[i];
		uint64_t before_bytes = compare_get_bytes(peaks, job->name);

		/* The hungriest of each name comes first, and stands for the others. */
		json_object_set_new(peaks, job->name, json_integer((json_int_t)job->peak_bytes));
		compare_add(comparison,
			    (struct growth){ .name = job->name,
					     .before_bytes = before_bytes ?: earlier.highest_bytes,
					     .peak_bytes = job->peak_bytes,
					     .was_cut = reason_is_stop(job->reason),
					     .is_new = !before_bytes },
			    max_percent);
	}
	qsort(comparison->all, comparison->count, sizeof(*comparison->all), compare_by_gain);
	return 0;
}
