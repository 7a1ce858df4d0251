#include "batch/input/resume.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"

static uint64_t resume_hash_number(uint64_t hash, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	return text_hash(hash, text);
}

static bool resume_depends_on_number(const struct job_spec *job_spec)
{
	const char *templates[] = { job_spec->output, job_spec->results, job_spec->workdir };
	unsigned int uses = job_spec->command.uses;

	for (size_t i = 0; i < ARRAY_SIZE(templates); i++) {
		if (templates[i])
			uses |= template_uses(
				command_plain_template(&job_spec->command, templates[i]), NULL);
	}
	return uses & TEMPLATE_JOB;
}

/* Stored state depends on these two functions. Limits are left out, so they can be edited. */
void resume_identify_item(const struct job_spec *job_spec, struct item *item)
{
	if (item->argv.size)
		item->identity = text_hash(item->identity, item->columns.argz);
	if (resume_depends_on_number(job_spec))
		item->identity = resume_hash_number(
			resume_hash_number(item->identity, item->number), job_spec->chunk_items);
}

void resume_identify_chunk(struct item *items)
{
	uint64_t chunk = TEXT_HASH_START, place = 0;

	for (const struct item *item = items; item; item = item->next)
		chunk = resume_hash_number(chunk, item->identity);
	for (struct item *item = items; item; item = item->next)
		item->identity = resume_hash_number(chunk, ++place);
}

struct history_entry *resume_find(const struct resume *resume, const struct item *item)
{
	struct history_entry *past = history_find(&resume->history.items, item->identity);

	if (past)
		return past;

	past = history_find(&resume->history.items, item->key);
	return past && past->counts_copies ? past : NULL;
}

enum resume_state {
	RESUME_NOT_DONE,
	RESUME_OUTPUT_GONE,
	RESUME_DONE,
};

static char *resume_path(const struct job_spec *job_spec, const struct item *item)
{
	if (!job_spec->output)
		return text_format("the stdout of '%.100s' in %s", item->columns.argz,
				   job_spec->results);

	return batch_job_path(job_spec, item, batch_job_number(job_spec, item));
}

/* The published outputs tell whether this copy of an item is among those that were counted. */
static enum resume_state resume_check_copy(const struct resume *resume,
					   const struct job_spec *job_spec, const struct item *item)
{
	AUTO_FREE char *path = resume_path(job_spec, item);
	const struct history_entry *output =
		path ? history_find(&resume->history.outputs, text_hash(TEXT_HASH_START, path)) :
		       NULL;

	if (!output)
		return item->identity == item->key ? RESUME_DONE : RESUME_NOT_DONE;

	return output->output_is_gone ? RESUME_OUTPUT_GONE : RESUME_DONE;
}

static enum resume_state resume_check_item(const struct resume *resume,
					   const struct job_spec *job_spec, const struct item *item)
{
	const struct history_entry *past = resume_find(resume, item);

	if (!past || !past->done)
		return RESUME_NOT_DONE;
	if (past->counts_copies && job_spec->output && job_spec->chunk_items == 1)
		return resume_check_copy(resume, job_spec, item);

	return past->output_is_gone ? RESUME_OUTPUT_GONE : RESUME_DONE;
}

bool resume_take_done(struct resume *resume, const struct job_spec *job_spec,
		      const struct item *items)
{
	enum resume_state state = resume->by_identity ? RESUME_DONE : RESUME_NOT_DONE;

	for (const struct item *item = items; item && state; item = item->next) {
		enum resume_state own = resume_check_item(resume, job_spec, item);

		state = MIN(state, own);
	}
	if (state == RESUME_NOT_DONE || (state == RESUME_OUTPUT_GONE && resume->reruns_missing))
		return false;

	if (state == RESUME_OUTPUT_GONE && !resume->first_missing)
		resume->first_missing = resume_path(job_spec, items);
	for (const struct item *item = items; item; item = item->next) {
		struct history_entry *past = resume_find(resume, item);

		past->done -= !!past->done;
		resume->missing_items += state == RESUME_OUTPUT_GONE;
	}
	return true;
}

int resume_mark_number(struct resume *resume, uint64_t number)
{
	uint64_t *grown = array_make_room(resume->done_numbers, resume->done_count, sizeof(*grown));

	if (!grown)
		return -ENOMEM;

	resume->is_unsorted |= resume->done_count && number < grown[resume->done_count - 1];
	resume->done_numbers = grown;
	grown[resume->done_count++] = number;
	return 0;
}

static int resume_compare_numbers(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

bool resume_has_number(struct resume *resume, uint64_t number)
{
	if (resume->is_unsorted)
		qsort(resume->done_numbers, resume->done_count, sizeof(number),
		      resume_compare_numbers);
	resume->is_unsorted = false;
	return resume->done_count && bsearch(&number, resume->done_numbers, resume->done_count,
					     sizeof(number), resume_compare_numbers);
}

void resume_log_missing(const struct resume *resume)
{
	if (resume->missing_items == 1)
		log_line(
			LOG_LEVEL_ERROR,
			"%s is missing, although its job was done earlier. --resume-missing runs that job again",
			resume->first_missing ?: "an output");
	else if (resume->missing_items)
		log_line(
			LOG_LEVEL_ERROR,
			"the outputs of %" PRIu64
			" items that were done earlier are missing, such as %s. --resume-missing runs them again",
			resume->missing_items, resume->first_missing ?: "");
}

void resume_free(struct resume *resume)
{
	free(resume->history.items.entries);
	free(resume->history.outputs.entries);
	free(resume->done_numbers);
	free(resume->first_missing);
}
