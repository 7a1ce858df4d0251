/* Turns a trace back into profiles: what each job did while it was allowed to run. */
#include "base/log.h"
#include "runner/job_map.h"
#include "simulate/profile.h"

struct extraction {
	struct roster courses; /* their profiles belong to the list */
	struct profile **tail;
	uint64_t now_ns;
};

static int extract_begin(struct extraction *extraction, uint64_t job,
			 const struct observation *request)
{
	struct course *course = calloc(1, sizeof(*course));
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!course || !profile || roster_add(&extraction->courses, job, "", course)) {
		free(course);
		free(profile);
		return -ENOMEM;
	}

	profile->request = *request;
	profile->request.items = 0;
	course->profile = profile;
	*extraction->tail = profile;
	extraction->tail = &profile->next;
	return 0;
}

static void course_observe(struct course *course, const struct observation *seen)
{
	if (seen->kind == OBSERVED_USAGE || seen->kind == OBSERVED_SAMPLE)
		course->usage_bytes = seen->usage_bytes;
	if (seen->kind == OBSERVED_ENDED) {
		course->profile->cpu_ns = seen->cpu_ns;
		course->profile->status = seen->status;
		course->running = false;
	}
}

static int course_act(struct course *course, const struct action *action)
{
	switch (action->kind) {
	case ACTION_START:
		course->profile->count = 0;
		*course = (struct course){ course->profile, .since_ns = course->since_ns,
					   .running = true };
		return 0;
	case ACTION_PAUSE:
	case ACTION_RESUME:
		course->running = action->kind == ACTION_RESUME;
		return 0;
	case ACTION_FINISH:
		/* The peak may have come after the last sample. */
		course->profile->finished = action->reason != REASON_INTERRUPT;
		return profile_add(course->profile, action->usage_bytes, course->running_ns + 1);
	default:
		return 0;
	}
}

int course_follow(struct course *course, const struct record *record, uint64_t now_ns)
{
	uint64_t passed_ns = course->running ? now_ns - course->since_ns : 0;

	/* The time since the last record goes to the usage that was known then. */
	course->since_ns = now_ns;
	course->running_ns += passed_ns;
	if (passed_ns && profile_add(course->profile, course->usage_bytes, course->running_ns))
		return -ENOMEM;
	if (record->type == RECORD_ACTION)
		return course_act(course, &record->action);

	course_observe(course, &record->observation);
	return 0;
}

static int extract_record(struct extraction *extraction, const struct record *record)
{
	struct course *course = roster_data(&extraction->courses, record_job(record));
	const struct observation *seen = &record->observation;
	const struct action *action = &record->action;
	int err;

	if (record->type != RECORD_ACTION) {
		extraction->now_ns = MAX(extraction->now_ns, seen->time_ns);
		if (seen->kind == OBSERVED_SUBMIT && !course)
			return extract_begin(extraction, seen->job, seen);
	}

	err = course ? course_follow(course, record, extraction->now_ns) : 0;
	if (!course || err || record->type != RECORD_ACTION)
		return err;

	if (action->kind == ACTION_SPLIT)
		return extract_begin(extraction, action->other, &course->profile->request);
	if (action->kind == ACTION_FINISH) {
		roster_remove(&extraction->courses, action->job);
		free(course);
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
	while (!(err = trace_reader_next(reader, &record)) && record.type != RECORD_END) {
		err = extract_record(&extraction, &record);
		if (err) {
			log_error("the trace does not fit in memory");
			break;
		}
	}
	roster_free(&extraction.courses, free);
	extract_drop_unfinished(first);
	return err;
}
