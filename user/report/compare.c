/* Compares each job's peak with that of its namesake in an earlier report. */
#include <jansson.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "report/report.h"

#define MAX_FILE_BYTES GIB

/* A peak differs by up to about this much from one run to the next. */
#define NOISE_BYTES (4 * MIB)
#define NOISE_PERCENT 5

static uint64_t compare_get_bytes(const json_t *object, const char *key)
{
	return (uint64_t)MAX(json_integer_value(json_object_get(object, key)), 0);
}

/* Makes an object with the highest peak for each name. */
static int compare_read(const char *path, json_t *peaks, uint64_t *highest_bytes)
{
	AUTO_FREE char *text = NULL;
	int err = text_file_read(path, MAX_FILE_BYTES, &text);
	json_auto_t *earlier = err ? NULL : json_loads(text_skip_bom(text), 0, NULL);
	const json_t *jobs = json_object_get(earlier, "hungriest"), *job;
	size_t i;

	if (err)
		return log_fail(err, "--compare: cannot read %s: %s", path, text_file_explain(err));
	if (!json_is_array(jobs))
		return log_fail(-EBADMSG, "--compare: %s is not from 'highwater report --json'",
				path);

	json_array_foreach(jobs, i, job) {
		const char *name = json_string_value(json_object_get(job, "name"));
		uint64_t bytes = compare_get_bytes(job, "peak_bytes");

		*highest_bytes = MAX(*highest_bytes, bytes);
		if (name && bytes > compare_get_bytes(peaks, name))
			json_object_set_new(peaks, name, json_integer((json_int_t)bytes));
	}
	return *highest_bytes ? 0 :
				log_fail(-ENODATA, "--compare: the report in %s has no jobs", path);
}

static int compare_by_gain(const void *a, const void *b)
{
	const struct growth *first = a, *second = b;
	uint64_t first_bytes = first->job->peak_bytes - first->before_bytes;
	uint64_t second_bytes = second->job->peak_bytes - second->before_bytes;

	return (first_bytes < second_bytes) - (first_bytes > second_bytes);
}

/* A new job is compared with the hungriest earlier one, since it raises the need only past that. */
int report_compare(struct report *report, const char *path, double max_percent)
{
	const struct report_stats *stats = &report->stats;
	struct comparison *comparison = &report->comparison;
	json_auto_t *peaks = json_object();
	uint64_t highest_bytes = 0;
	int err = compare_read(path, peaks, &highest_bytes);

	if (err)
		return err;
	if (!stats->hungriest_count)
		return log_fail(-ENODATA,
				"--compare: this state folder holds no job that has ended");

	comparison->all = calloc(stats->hungriest_count, sizeof(*comparison->all));
	if (!comparison->all)
		return log_errno(-ENOMEM, "--compare");

	for (size_t i = 0; i < stats->hungriest_count; i++) {
		const struct past_attempt *job = stats->hungriest[i];
		uint64_t before_bytes = compare_get_bytes(peaks, job->name);
		struct growth growth = { .job = job,
					 .before_bytes = before_bytes ?: highest_bytes,
					 .is_new = !before_bytes };

		growth.percent = 100 * (report_ratio(job->peak_bytes, growth.before_bytes) - 1);
		if (job->peak_bytes < growth.before_bytes + NOISE_BYTES ||
		    growth.percent <= fmin(NOISE_PERCENT, max_percent))
			continue;

		/* The hungriest of each name comes first, and stands for the others. */
		json_object_set_new(peaks, job->name, json_integer((json_int_t)job->peak_bytes));
		comparison->all[comparison->count++] = growth;
		comparison->past_limit += growth.percent > max_percent;
	}
	qsort(comparison->all, comparison->count, sizeof(*comparison->all), compare_by_gain);
	return 0;
}
