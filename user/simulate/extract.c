/* Extracts profiles from a trace: each job's usage over its running time, without pauses. */
#include "base/log.h"
#include "engine/job_map.h"
#include "simulate/profile.h"

struct extraction {
	struct job_map recorders; /* their profiles belong to the list */
	struct profile **tail;
	uint64_t now_ns;
};

static int extract_begin(struct extraction *extraction, uint64_t job,
			 const struct observation *request)
{
	struct profile_recorder *recorder = calloc(1, sizeof(*recorder));
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!recorder || !profile || job_map_add(&extraction->recorders, job, "", recorder)) {
		free(recorder);
		free(profile);
		return -ENOMEM;
	}

	profile->request = *request;
	profile->request.items = profile->request.parent_job = 0;
	recorder->profile = profile;
	*extraction->tail = profile;
	extraction->tail = &profile->next;
	return 0;
}

static int extract_record(struct extraction *extraction, const struct record *record)
{
	struct profile_recorder *recorder =
		job_map_data(&extraction->recorders, record_job(record));
	const struct observation *seen = &record->observation;
	const struct action *action = &record->action;
	int err;

	if (record->type != RECORD_ACTION) {
		extraction->now_ns = MAX(extraction->now_ns, seen->time_ns);
		if (seen->kind == OBSERVED_SUBMIT && !recorder && !seen->is_root)
			return extract_begin(extraction, seen->job, seen);
	}

	err = recorder ? profile_recorder_follow(recorder, record, extraction->now_ns) : 0;
	if (!recorder || err || record->type != RECORD_ACTION)
		return err;

	if (action->kind == ACTION_SPLIT)
		return extract_begin(extraction, action->new_job, &recorder->profile->request);
	if (action->kind == ACTION_FINISH) {
		job_map_remove(&extraction->recorders, action->job);
		free(recorder);
	}
	return 0;
}

static void extract_drop_unfinished(struct profile **link)
{
	while (*link) {
		struct profile *profile = *link;

		if (profile->finished) {
			link = &profile->next;
			continue;
		}
		*link = profile->next;
		profile_free(profile);
	}
}

int profile_extract(struct trace_reader *reader, struct profile **first)
{
	struct extraction extraction = { .tail = first };
	struct record record;
	int err;

	*first = NULL;
	while (!(err = record_read(reader, &record)) && record.type != RECORD_END) {
		err = extract_record(&extraction, &record);
		if (err) {
			log_error("the trace does not fit in memory");
			break;
		}
	}
	job_map_free(&extraction.recorders, free);
	extract_drop_unfinished(first);
	return err;
}
