#include "report/failures.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"
#include "brake/stack_frames.h"
#include "report/describe.h"

/* The text shows this many lines of stderr for each job. The JSON has all that were kept. */
#define SHOWN_LINES 10

uint64_t failures_count(const struct report *report)
{
	uint64_t count = 0;

	for_each_run(run, &report->runs)
		count += run->failure_count;
	return count;
}

const struct past_failure *failures_at(const struct report *report, uint64_t index)
{
	for_each_run(run, &report->runs) {
		if (index < run->failure_count)
			return &run->failures[index];
		index -= run->failure_count;
	}
	return NULL;
}

static struct phrase failures_describe(const struct past_failure *failure)
{
	int status = (int)failure->status;

	switch (failure->reason) {
	case REASON_FAILED:
		return WIFSIGNALED(status) ? PHRASE("killed by signal %d (%s)", WTERMSIG(status),
						    sigdescr_np(WTERMSIG(status)) ?: "real-time") :
					     PHRASE("exit status %d", WEXITSTATUS(status));
	case REASON_TIMEOUT:
		return PHRASE("timed out (--timeout)");
	case REASON_TOO_BIG:
		return PHRASE("too big: it reached %s alone (--budget)", SIZE(failure->peak_bytes));
	case REASON_NO_ROOM:
		return PHRASE("did not fit at %s, beside what cannot be run again (--budget)",
			      SIZE(failure->peak_bytes));
	case REASON_CAP:
		return PHRASE("passed its cap of %s (--mem)", SIZE(failure->cap_bytes));
	case REASON_IRREVERSIBLE:
		return PHRASE(
			"cut short past the point of no return, so not repeated (--safe-to-repeat)");
	case REASON_CANCELLED:
		return PHRASE("cancelled");
	case REASON_OOM:
		return PHRASE("killed by the kernel's OOM killer, although it ran alone");
	case REASON_DAEMON:
		return PHRASE("stopped by highwaterd, although it ran alone");
	default:
		return PHRASE("stopped for memory (%s)", record_reason_name(failure->reason));
	}
}

const char *failures_cause(const struct past_failure *failure, struct phrase *phrase)
{
	*phrase = failures_describe(failure);
	return *failure->problem && failure->reason == REASON_FAILED ? failure->problem :
								       phrase->text;
}

const char *failures_last_line(const struct past_failure *failure)
{
	const char *last = "", *error = NULL;

	for_each_string(line, &failure->stderr_lines) {
		last = text_is_blank(line) ? last : line;
		error = strstr(line, "error:") ? line : error;
	}
	return error ?: last;
}

int failures_write_table(const struct report *report, enum table_style style, FILE *out)
{
	uint64_t count = failures_count(report);
	struct phrase more = PHRASE("And %" PRIu64 " more, which 'highwater failures' lists.",
				    count - FAILURES_NAMED);
	struct table table = { .title = "What failed",
			       .note = count > FAILURES_NAMED ? more.text : NULL,
			       .columns = "uuu" };

	table_add(&table, report->stats.summary.job_noun, "cause", "last line");
	for (uint64_t i = 0; i < MIN(count, FAILURES_NAMED); i++) {
		const struct past_failure *failure = failures_at(report, i);
		struct phrase cause;

		table_add(&table, failure->name, failures_cause(failure, &cause),
			  failures_last_line(failure));
	}
	return table_write(&table, style, out);
}

static void failures_write_one(const struct past_failure *failure, FILE *out)
{
	size_t hidden = saturating_sub(strings_count(&failure->stderr_lines), SHOWN_LINES);
	json_auto_t *stack = stack_frames_json(failure->stack);
	struct phrase cause;

	fprintf(out, "\n%s: %s\n  job %" PRIu64 ", %s, peak %s%s%s\n", failure->name,
		failures_cause(failure, &cause), failure->number, DURATION(failure->duration_ns),
		SIZE(failure->peak_bytes), *failure->command ? ": " : "", failure->command);
	for_each_string(line, &failure->stderr_lines) {
		if (hidden)
			hidden--;
		else
			fprintf(out, "  | %s\n", line);
	}
	stack_frames_print(stack, out);
}

int failures_write_text(const struct report *report, FILE *out)
{
	uint64_t count = failures_count(report);

	if (!report->longest_run) {
		fprintf(out, "%s\n", describe_state(report).text);
		return 0;
	}

	fprintf(out, "%" PRIu64 " %s%s failed%s: %s\n", count, report->stats.summary.job_noun,
		text_plural(count), report->state == BATCH_RUNNING ? " so far" : "",
		describe_command(report->longest_run));
	if (report->state == BATCH_INTERRUPTED || report->state == BATCH_PARTIAL)
		fprintf(out, "%s\n", describe_state(report).text);
	for_each_run(run, &report->runs) {
		for_each_failure(failure, run) failures_write_one(failure, out);
	}
	return 0;
}

static json_t *failures_json_items(const struct past_failure *failure)
{
	json_t *items = json_array();

	for_each_string(item, &failure->items)
		json_array_append_new(items, json_string(item));
	return items;
}

static json_t *failures_json_stderr(const struct past_failure *failure)
{
	const struct strings *lines = &failure->stderr_lines;
	AUTO_FREE char *text = calloc(1, lines->size + 1);

	for (size_t i = 0; text && i < lines->size; i++)
		text[i] = (char)(lines->argz[i] ?: '\n');
	return json_string(text);
}

static json_t *failures_json_one(const struct past_run *run, const struct past_failure *failure)
{
	int status = (int)failure->status;
	bool own_end = failure->reason == REASON_FAILED && !*failure->problem;
	struct phrase cause;

	/* clang-format off */
	return json_pack("{ss so ss sI sI sI ss ss so so sf sI so so}",
		"name", failure->name, "items", failures_json_items(failure),
		"command", failure->command, "number", (json_int_t)failure->number,
		"shard", (json_int_t)run->shard.number, "run", (json_int_t)run->id,
		"reason", record_reason_name(failure->reason), "cause", failures_cause(failure, &cause),
		"exit_status", own_end && WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : json_null(),
		"signal", own_end && WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : json_null(),
		"duration_s", report_ratio(failure->duration_ns / MS_NS, 1000),
		"peak_bytes", (json_int_t)failure->peak_bytes, "stderr", failures_json_stderr(failure),
		"stack", stack_frames_json(failure->stack));
	/* clang-format on */
}

json_t *failures_json(const struct report *report, uint64_t most)
{
	json_auto_t *list = json_array();

	for_each_run(run, &report->runs) {
		for_each_failure(failure, run)
		{
			if (json_array_size(list) < most &&
			    json_array_append_new(list, failures_json_one(run, failure)))
				return NULL;
		}
	}
	return TAKE(list);
}

int failures_write_json(const struct report *report, FILE *out)
{
	json_auto_t *object =
		json_pack("{ss ss? so}", "state", batch_state_names[report->state], "command",
			  report->longest_run ? report->longest_run->command : NULL, "failures",
			  failures_json(report, UINT64_MAX));
	AUTO_FREE char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(12));

	if (!text)
		return -ENOMEM;

	fprintf(out, "%s\n", text);
	return 0;
}
