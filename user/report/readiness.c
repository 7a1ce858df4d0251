#include "report/readiness.h"

#define NOT_YET UINT64_MAX

/* The tool's -j has held steps back if it was reached by this part of them. */
#define AT_LIMIT_DIVISOR 3

/* A driver uses less than this part of a CPU. */
#define DRIVER_CPU_DIVISOR 4

/*
 * A large process that starts the steps and waits for them would last as long on any machine, if it
 * were simulated as a job.
 */
static bool readiness_is_driver(const struct past_run *run, const struct past_attempt *unit)
{
	uint64_t inside = 0;

	if (!unit->request.is_unit || unit->time.until_ns - unit->time.from_ns < run->wall_ns / 2 ||
	    unit->cpu_ns >= unit->duration_ns / DRIVER_CPU_DIVISOR)
		return false;

	for_each_attempt(other, run)
		inside += other->time.from_ns > unit->time.from_ns &&
			  other->time.until_ns < unit->time.until_ns;
	return inside > run->attempt_count / 2;
}

static int readiness_compare_ends(const void *a, const void *b)
{
	uint64_t first = (*(const struct past_attempt *const *)a)->time.until_ns;
	uint64_t second = (*(const struct past_attempt *const *)b)->time.until_ns;

	return (first > second) - (first < second);
}

/* The run's attempts are in the order in which their steps became ready. */
static void readiness_link(struct readiness *readiness, const struct past_run *run,
			   const struct past_attempt **by_end)
{
	size_t ready = 0, ended = 0;

	for_each_attempt(attempt, run) {
		struct readiness_step *step = &readiness->steps[attempt - run->attempts];
		uint64_t ready_ns = attempt->request.time_ns;

		if (step->is_left_out)
			continue;

		while (ended < ready && by_end[ended]->time.until_ns < ready_ns)
			ended++;
		step->awaited = ended;
		step->delay_ns = ready_ns - (ended ? by_end[ended - 1]->time.until_ns : 0);
		step->under_way = ++ready - ended;
	}
}

/* The build tool's -j is taken to be the most steps that were under way at once. */
static void readiness_find_tool_limit(struct readiness *readiness, size_t step_count)
{
	size_t most = 0, at_limit = 0;

	for (size_t i = 0; i < step_count; i++)
		most = MAX(most, readiness->steps[i].under_way);
	for (size_t i = 0; i < step_count; i++) {
		struct readiness_step *step = &readiness->steps[i];

		step->is_at_limit = step->awaited && step->under_way == most;
		at_limit += step->is_at_limit;
	}
	readiness->tool_slots =
		most > 1 && at_limit * AT_LIMIT_DIVISOR >= readiness->count ? most : 0;
}

int readiness_find(struct readiness *readiness, const struct past_run *run)
{
	size_t room = run->attempt_count + 1;
	AUTO_FREE const struct past_attempt **by_end = NULL;

	*readiness = (struct readiness){ .held_bytes = run->outcome.root_bytes };
	if (!run->info.config.has_dependents)
		return 0;

	by_end = calloc(room, sizeof(const struct past_attempt *));
	readiness->steps = calloc(room, sizeof(*readiness->steps));
	readiness->ended_ns = calloc(room, sizeof(*readiness->ended_ns));
	if (!by_end || !readiness->steps || !readiness->ended_ns)
		return -ENOMEM;

	for_each_attempt(attempt, run) {
		bool is_driver = attempt->last && readiness_is_driver(run, attempt);

		readiness->held_bytes += is_driver ? attempt->peak_bytes : 0;
		if (is_driver || !attempt->last || attempt->reason == REASON_INTERRUPT)
			readiness->steps[attempt - run->attempts].is_left_out = true;
		else
			by_end[readiness->count++] = attempt;
	}
	qsort(by_end, readiness->count, sizeof(const struct past_attempt *),
	      readiness_compare_ends);
	for (size_t rank = 0; rank < readiness->count; rank++)
		readiness->steps[by_end[rank] - run->attempts].rank = rank;
	readiness_link(readiness, run, by_end);
	readiness_find_tool_limit(readiness, run->attempt_count);
	return 0;
}

void readiness_free(struct readiness *readiness)
{
	free(readiness->steps);
	free(readiness->ended_ns);
}

void readiness_begin(struct readiness *readiness, uint64_t tool_slots)
{
	readiness->lifts_tool_limit = readiness->tool_slots && tool_slots > readiness->tool_slots;
	readiness->settled = readiness->last_ready_ns = 0;
	for (size_t rank = 0; rank < readiness->count; rank++)
		readiness->ended_ns[rank] = NOT_YET;
}

uint64_t readiness_ready_ns(struct readiness *readiness, size_t index)
{
	const struct readiness_step *step = &readiness->steps[index];

	if (step->is_at_limit && readiness->lifts_tool_limit)
		return readiness->last_ready_ns;
	if (step->awaited > readiness->settled)
		return NOT_YET;

	readiness->last_ready_ns =
		(step->awaited ? readiness->ended_ns[step->awaited - 1] : 0) + step->delay_ns;
	return readiness->last_ready_ns;
}

void readiness_note_end(struct readiness *readiness, size_t index, uint64_t now_ns)
{
	readiness->ended_ns[readiness->steps[index].rank] = now_ns;
	while (readiness->settled < readiness->count &&
	       readiness->ended_ns[readiness->settled] != NOT_YET)
		readiness->ended_ns[readiness->settled++] = now_ns;
}
