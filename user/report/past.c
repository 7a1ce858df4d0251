/* Converts the journal's plain records into past runs. state/records.c does the reverse. */
#include "report/past.h"

#include "base/log.h"
#include "base/text.h"
#include "state/state.h"

/* Grows an array by one zeroed element, and returns that element, or NULL. */
static void *past_append(void *array_pointer, size_t *count, size_t size)
{
	void **array = array_pointer;
	char *grown = array_make_room(*array, *count, size);

	if (!grown)
		return NULL;

	*array = grown;
	return memset(grown + (*count)++ * size, 0, size);
}

static int past_copy_blob(struct journal_blob blob, void *array_pointer, size_t *count,
			  size_t element_size)
{
	void **array = array_pointer;

	if (!blob.size)
		return 0;

	*array = malloc(blob.size);
	if (!*array)
		return -ENOMEM;

	memcpy(*array, blob.data, blob.size);
	*count = blob.size / element_size;
	return 0;
}

static int past_decode(const char *text, enum record_type type, struct record *record)
{
	int err = record_decode(text, record);

	free(TAKE(record->name));
	return err || record->type != type ? -EBADMSG : 0;
}

/* An unknown name gives REASON_NONE. */
static enum reason past_parse_reason(const char *name)
{
	enum reason reason = REASONS - 1;

	while (reason && strcmp(record_reason_name(reason), name) != 0)
		reason--;
	return reason;
}

/* An unknown name gives BOTTLENECK_NONE. */
static enum bottleneck past_parse_bottleneck(const char *name)
{
	enum bottleneck bottleneck = BOTTLENECKS - 1;

	while (bottleneck && strcmp(bottleneck_names[bottleneck], name) != 0)
		bottleneck--;
	return bottleneck;
}

static struct past_run *past_last_run(const struct past_runs *runs)
{
	return &runs->all[runs->count - 1];
}

static int past_add_run(void *context, const struct journal_run *stored)
{
	struct past_runs *runs = context;
	struct record header;
	struct past_run *run;

	if (past_decode(stored->settings, RECORD_HEADER, &header) || !stored->cpus ||
	    !header.config.slots || header.config.slots > POLICY_MAX_SLOTS)
		return -EBADMSG;

	run = past_append(&runs->all, &runs->count, sizeof(*run));
	if (!run)
		return -ENOMEM;

	*run = (struct past_run){
		.id = stored->id,
		.command = text_escape(stored->command),
		.host = text_escape(stored->host),
		.started_at_ns = stored->started_at_ns,
		.ended = stored->ended,
		.cut_short = stored->cut_short,
		.outcome = stored->outcome,
		.info = { .config = header.config, .cpus = stored->cpus, .items = stored->items },
	};
	return run->command && run->host ? 0 : -ENOMEM;
}

static int past_add_attempt(void *context, const struct journal_attempt *stored)
{
	struct past_run *run = past_last_run(context);
	struct past_attempt *attempt;
	struct record request;

	if (past_decode(stored->request, RECORD_OBSERVATION, &request) ||
	    stored->slot >= POLICY_MAX_SLOTS || stored->from_ns > stored->until_ns)
		return -EBADMSG;

	attempt = past_append(&run->attempts, &run->attempt_count, sizeof(*attempt));
	if (!attempt)
		return -ENOMEM;

	*attempt = (struct past_attempt){
		.name = text_escape(stored->name),
		.position = stored->position,
		.items = stored->items,
		.slot = stored->slot,
		.time = { stored->from_ns, stored->until_ns },
		.duration_ns = stored->duration_ns,
		.cpu_ns = stored->cpu_ns,
		.peak_bytes = stored->peak_bytes,
		.cap_bytes = stored->cap_bytes,
		.input_bytes = stored->input_bytes,
		.reason = past_parse_reason(stored->reason),
		.last = stored->last,
		.after_split = stored->after_split,
		.request = request.observation,
	};
	run->wall_ns = MAX(run->wall_ns, stored->until_ns);
	if (!attempt->name)
		return -ENOMEM;

	return past_copy_blob(stored->steps, &attempt->steps, &attempt->step_count, sizeof(*attempt->steps)) ?:
		       past_copy_blob(stored->pauses, &attempt->pauses, &attempt->pause_count,
				      sizeof(*attempt->pauses));
}

/* Splits the blob at each separator, and escapes the parts. A CR before a newline is dropped. */
static int past_split_blob(struct journal_blob blob, char separator, struct strings *parts)
{
	const char *next = blob.data, *end = blob.size ? next + blob.size : next;
	int err = 0;

	while (!err && next < end) {
		const char *stop = memchr(next, separator, (size_t)(end - next)) ?: end;
		size_t length =
			(size_t)(stop - next) - (separator && stop > next && stop[-1] == '\r');
		AUTO_FREE char *part = strndup(next, length);
		AUTO_FREE char *escaped = part ? text_escape(part) : NULL;

		err = strings_add(parts, escaped);
		next = stop + 1;
	}
	return err;
}

static int past_add_failure(void *context, const struct journal_failure *stored)
{
	struct past_run *run = past_last_run(context);
	struct past_failure *failure =
		past_append(&run->failures, &run->failure_count, sizeof(*failure));

	if (!failure)
		return -ENOMEM;

	*failure = (struct past_failure){
		.name = text_escape(stored->name),
		.command = text_escape(stored->command),
		.problem = text_escape(stored->problem),
		.stack = strdup(stored->stack),
		.reason = past_parse_reason(stored->reason),
		.number = stored->number,
		.status = stored->status,
		.duration_ns = stored->duration_ns,
		.peak_bytes = stored->peak_bytes,
		.cap_bytes = stored->cap_bytes,
	};
	if (!failure->name || !failure->command || !failure->problem || !failure->stack)
		return -ENOMEM;

	return past_split_blob(stored->items, '\0', &failure->items) ?:
		       past_split_blob(stored->stderr_tail, '\n', &failure->stderr_lines);
}

/*
 * The run has stored its settings at the start, and its budget may since have followed the room up.
 */
static void past_follow_budget(struct policy_config *config, uint64_t budget_bytes)
{
	if (!config->budget_part || budget_bytes <= config->budget_bytes)
		return;

	config->budget_bytes = budget_bytes;
	config->available_bytes =
		config->reserve_bytes + budget_bytes / config->budget_part * POLICY_WHOLE_BUDGET;
}

static int past_add_span(void *context, const struct journal_span *stored)
{
	struct past_run *run = past_last_run(context);
	struct span *span = past_append(&run->spans, &run->span_count, sizeof(*span));

	if (!span)
		return -ENOMEM;

	*span = (struct span){
		.until_ns = stored->until_ns,
		.peak_bytes = stored->peak_bytes,
		.budget_bytes = stored->budget_bytes,
		.running_ns = stored->running_ns,
		.bottleneck = past_parse_bottleneck(stored->bottleneck),
	};
	past_follow_budget(&run->info.config, stored->budget_bytes);
	run->wall_ns = MAX(run->wall_ns, stored->until_ns);
	return 0;
}

static int past_add_bottleneck(void *context, const struct journal_bottleneck *stored)
{
	struct past_run *run = past_last_run(context);

	run->bottleneck_times[past_parse_bottleneck(stored->name)] = (struct bottleneck_time){
		.wall_ns = stored->wall_ns,
		.underused_ns = stored->underused_ns,
		.idle_ns = stored->idle_ns,
	};
	return 0;
}

static int past_compare_attempts(const void *a, const void *b)
{
	const struct past_attempt *first = a, *second = b;

	if (first->request.time_ns != second->request.time_ns)
		return first->request.time_ns < second->request.time_ns ? -1 : 1;
	if (first->position != second->position)
		return first->position < second->position ? -1 : 1;

	return (first->time.from_ns > second->time.from_ns) -
	       (first->time.from_ns < second->time.from_ns);
}

int past_runs_read(const char *folder, uint64_t key, bool details, struct past_runs *runs)
{
	const struct journal_visitor visitor = { .run = past_add_run,
						 .attempt = past_add_attempt,
						 .failure = past_add_failure,
						 .span = past_add_span,
						 .bottleneck = past_add_bottleneck,
						 .context = runs };
	AUTO_FREE char *path = state_journal_path(folder, key);
	/*
	 * Check the lock before and after reading, or a run that starts or ends meanwhile looks
	 * killed.
	 */
	bool in_use = state_is_in_use(folder, key);
	struct journal *journal = NULL;
	size_t first = runs->count;
	int err = path ? journal_open(path, true, &journal) : log_errno(-ENOMEM, "--state");

	err = err ?: journal_read_runs(journal, details, &visitor);
	journal_close(journal);
	in_use |= state_is_in_use(folder, key);

	for (size_t i = first; i < runs->count; i++) {
		struct past_run *run = &runs->all[i];

		run->key = key;
		run->running = in_use && i + 1 == runs->count && !run->ended;
		if (run->attempt_count)
			qsort(run->attempts, run->attempt_count, sizeof(*run->attempts),
			      past_compare_attempts);
	}
	return err;
}

void past_run_free(struct past_run *run)
{
	for (size_t i = 0; i < run->attempt_count; i++) {
		free(run->attempts[i].name);
		free(run->attempts[i].steps);
		free(run->attempts[i].pauses);
	}
	for (size_t i = 0; i < run->failure_count; i++) {
		free(run->failures[i].name);
		free(run->failures[i].command);
		free(run->failures[i].problem);
		free(run->failures[i].stack);
		strings_free(&run->failures[i].items);
		strings_free(&run->failures[i].stderr_lines);
	}
	free(run->failures);
	free(run->attempts);
	free(run->spans);
	free(run->command);
	free(run->host);
}
