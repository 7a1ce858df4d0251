/* Turns a trace back into profiles: what each job did while it was allowed to run. */
#include "base/log.h"
#include "trace/profile.h"
#include "view/roster.h"

struct course {
	struct profile *profile; /* owned by the list */
	uint64_t usage_bytes;
	uint64_t running_ns, since_ns;
	bool running;
};

struct extraction {
	struct roster courses;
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

/* Books the time since the last call, at the usage that was known then. */
static int extract_advance(const struct extraction *extraction, struct course *course)
{
	uint64_t passed_ns = course->running ? extraction->now_ns - course->since_ns : 0;

	course->since_ns = extraction->now_ns;
	course->running_ns += passed_ns;
	return passed_ns ? profile_add(course->profile, course->usage_bytes, course->running_ns) :
			   0;
}

static int extract_observation(struct extraction *extraction, const struct observation *seen)
{
	struct course *course = roster_data(&extraction->courses, seen->job);
	int err;

	extraction->now_ns = MAX(extraction->now_ns, seen->time_ns);
	if (seen->kind == OBSERVED_SUBMIT && !course)
		return extract_begin(extraction, seen->job, seen);
	if (!course)
		return 0;

	err = extract_advance(extraction, course);
	if (seen->kind == OBSERVED_USAGE || seen->kind == OBSERVED_SAMPLE)
		course->usage_bytes = seen->usage_bytes;
	if (seen->kind == OBSERVED_ENDED) {
		course->profile->cpu_ns = seen->cpu_ns;
		course->profile->status = seen->status;
		course->running = false;
	}
	return err;
}

static int extract_action(struct extraction *extraction, const struct action *action)
{
	struct course *course = roster_data(&extraction->courses, action->job);
	int err = course ? extract_advance(extraction, course) : 0;

	if (!course || err)
		return err;

	switch (action->kind) {
	case ACTION_START:
		course->profile->count = 0;
		*course = (struct course){ course->profile, .since_ns = extraction->now_ns,
					   .running = true };
		return 0;
	case ACTION_PAUSE:
	case ACTION_RESUME:
		course->running = action->kind == ACTION_RESUME;
		return 0;
	case ACTION_SPLIT:
		return extract_begin(extraction, action->other, &course->profile->request);
	case ACTION_FINISH:
		/* The peak may have come after the last sample. */
		course->profile->finished = action->reason != REASON_INTERRUPT;
		err = profile_add(course->profile, action->usage_bytes, course->running_ns + 1);
		roster_remove(&extraction->courses, action->job);
		free(course);
		return err;
	default:
		return 0;
	}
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
		err = record.type == RECORD_ACTION ?
			      extract_action(&extraction, &record.action) :
			      extract_observation(&extraction, &record.observation);
		if (err) {
			log_error("the trace does not fit in memory");
			break;
		}
	}
	roster_free(&extraction.courses, free);
	extract_drop_unfinished(first);
	return err;
}
