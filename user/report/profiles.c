#include "report/profiles.h"

#include "base/log.h"

/* When the jobs use more than this fraction of all CPU time, assume that they waited for a CPU. */
#define SATURATED 0.85

/* A job to simulate. Its usage curve is that of attempt, scaled to these figures. */
struct simulated_job {
	const struct past_attempt *attempt;
	uint64_t duration_ns, cpu_ns, peak_bytes;
};

static double profiles_bin_ns(const struct profiles *profiles)
{
	return (double)(profiles->run->wall_ns + 1) / PROFILES_BINS;
}

static size_t profiles_bin(const struct profiles *profiles, uint64_t time_ns)
{
	return MIN((size_t)((double)time_ns / profiles_bin_ns(profiles)), PROFILES_BINS - 1);
}

static void profiles_spread(struct profiles *profiles, const struct past_attempt *attempt)
{
	double from_ns = (double)attempt->time.from_ns, until_ns = (double)attempt->time.until_ns;
	size_t last = profiles_bin(profiles, attempt->time.until_ns);
	double bin_ns = profiles_bin_ns(profiles);

	for (size_t bin = profiles_bin(profiles, attempt->time.from_ns); bin <= last; bin++) {
		double part = (fmin(until_ns, (double)(bin + 1) * bin_ns) -
			       fmax(from_ns, (double)bin * bin_ns)) /
			      fmax(until_ns - from_ns, 1);

		profiles->busy_ns[bin + 1] += part * (double)attempt->duration_ns;
		profiles->cpu_ns[bin + 1] += part * (double)attempt->cpu_ns;
	}
}

/*
 * An attempt's duration without the time that it waited for a CPU. The simulation shares out the
 * CPUs itself, so that wait would otherwise count twice.
 */
static uint64_t profiles_uncontended_ns(const struct profiles *profiles,
					const struct past_attempt *attempt)
{
	size_t first = profiles_bin(profiles, attempt->time.from_ns);
	size_t end = profiles_bin(profiles, attempt->time.until_ns) + 1;
	double supply_ns =
		(double)((end - first) * profiles->run->info.cpus) * profiles_bin_ns(profiles);
	double crowding = (profiles->busy_ns[end] - profiles->busy_ns[first]) / supply_ns;
	uint64_t waited_ns = (uint64_t)((double)attempt->cpu_ns * fmax(crowding - 1, 0));

	if (profiles->cpu_ns[end] - profiles->cpu_ns[first] < SATURATED * supply_ns)
		return attempt->duration_ns;

	return attempt->duration_ns -
	       MIN(waited_ns, saturating_sub(attempt->duration_ns, attempt->cpu_ns));
}

int profiles_prepare(struct profiles *profiles)
{
	for_each_attempt(attempt, profiles->run)
		profiles_spread(profiles, attempt);
	for (size_t bin = 0; bin < PROFILES_BINS; bin++) {
		profiles->busy_ns[bin + 1] += profiles->busy_ns[bin];
		profiles->cpu_ns[bin + 1] += profiles->cpu_ns[bin];
	}

	for_each_attempt(attempt, profiles->run) {
		profiles->was_split |= attempt->reason == REASON_CAP && attempt->items > 1;
		if (attempt->reason != REASON_DONE)
			continue;

		fit_add(&profiles->time_by_items, attempt->items,
			profiles_uncontended_ns(profiles, attempt));
		fit_add(&profiles->peak_by_items, attempt->items, attempt->peak_bytes);
	}
	return readiness_find(&profiles->readiness, profiles->run) ?
		       log_errno(-ENOMEM, "cannot simulate") :
		       0;
}

void profiles_free(struct profiles *profiles)
{
	readiness_free(&profiles->readiness);
}

/*
 * Whether to simulate this attempt. Stops for the budget are left out, because the simulation makes
 * its own. An attempt that was stopped at its cap is simulated as a job that ends there, because
 * the simulation cannot split a chunk.
 */
static bool profiles_includes(const struct profiles *profiles, const struct past_attempt *attempt)
{
	if (profiles->readiness.steps)
		return !profiles->readiness.steps[attempt - profiles->run->attempts].is_left_out;
	if (attempt->reason == REASON_CAP)
		return attempt->last || !profiles->no_cap;

	return attempt->reason != REASON_INTERRUPT &&
	       (attempt->last || !reason_is_stop(attempt->reason));
}

static const struct past_attempt *profiles_peek(struct profiles *profiles)
{
	const struct past_run *run = profiles->run;

	while (profiles->next < run->attempt_count &&
	       !profiles_includes(profiles, &run->attempts[profiles->next]))
		profiles->next++;
	return profiles->next < run->attempt_count ? &run->attempts[profiles->next] : NULL;
}

static struct simulated_job profiles_take(struct profiles *profiles)
{
	const struct past_attempt *attempt = &profiles->run->attempts[profiles->next++];
	struct simulated_job job = { attempt, profiles_uncontended_ns(profiles, attempt),
				     attempt->cpu_ns, attempt->peak_bytes };

	if (profiles->no_cap && attempt->reason == REASON_CAP) {
		uint64_t usual_ns = (uint64_t)profiles->time_by_items.mean_y;

		profiles->caveat =
			"a guess: jobs that failed at the cap are assumed to be like the others";
		job.cpu_ns = (uint64_t)((double)job.cpu_ns *
					fmax(report_ratio(usual_ns, job.duration_ns), 1));
		job.duration_ns = MAX(job.duration_ns, usual_ns);
	}
	if (attempt->reason == REASON_TOO_BIG)
		job.peak_bytes = MIN(job.peak_bytes, saturating_sub(profiles->budget_bytes, MIB));
	return job;
}

/* Joins two chunks. The result has the start-up time and the fixed memory of one job only. */
static void profiles_join(struct profiles *profiles, struct simulated_job *job,
			  struct simulated_job more)
{
	uint64_t apart_ns = job->duration_ns + more.duration_ns;
	uint64_t shared_bytes = MIN(fit_fixed_part(&profiles->peak_by_items),
				    MIN(job->peak_bytes, more.peak_bytes));

	if (!fit_is_known(&profiles->time_by_items) && !profiles->caveat)
		profiles->caveat =
			"it may gain more: all chunks had the same size, so the start-up time is not known";

	job->duration_ns = apart_ns - MIN(fit_fixed_part(&profiles->time_by_items),
					  MIN(job->duration_ns, more.duration_ns));
	job->cpu_ns = (uint64_t)((double)(job->cpu_ns + more.cpu_ns) *
				 report_ratio(job->duration_ns, apart_ns));
	job->peak_bytes += more.peak_bytes - shared_bytes;
}

/* Without the cap there would have been no split, so join the parts of each original chunk. */
static void profiles_rejoin_chunk(struct profiles *profiles, struct simulated_job *job)
{
	uint64_t size = MAX(profiles->run->info.config.chunk_items, 1);
	const struct past_attempt *next;

	while (job->attempt->last && (next = profiles_peek(profiles)) && next->last &&
	       next->position / size == job->attempt->position / size)
		profiles_join(profiles, job, profiles_take(profiles));
}

static int profiles_add_steps(const struct simulated_job *job, struct profile *profile)
{
	const struct past_attempt *attempt = job->attempt;
	uint64_t attempt_ns =
		attempt->step_count ? attempt->steps[attempt->step_count - 1].until_ns : 0;
	uint64_t most_bytes = MIN(job->peak_bytes, profile->request.cap_bytes - 1);
	double growth = report_ratio(job->peak_bytes, attempt->peak_bytes);
	int err = 0;

	for (size_t i = 0; !err && i < attempt->step_count; i++) {
		double part = fmin(report_ratio(attempt->steps[i].until_ns, attempt_ns), 1);
		uint64_t until_ns = (uint64_t)(part * (double)job->duration_ns);
		uint64_t bytes = (uint64_t)fmin((double)attempt->steps[i].bytes * growth,
						(double)most_bytes);

		/* If a job ended before it was first measured, only its peak is known. */
		if (attempt->step_count <= 2 && !bytes)
			bytes = most_bytes;
		err = profile_add(profile, bytes, MAX(until_ns, profile_duration_ns(profile) + 1));
	}
	return err || profile->count ? err : profile_add(profile, most_bytes, job->duration_ns + 1);
}

int profiles_next(void *context, struct profile **profile)
{
	struct profiles *profiles = context;
	struct observation *request;
	struct simulated_job job;

	if (!profiles_peek(profiles))
		return -ENODATA;

	job = profiles_take(profiles);
	if (profiles->no_cap && profiles->was_split)
		profiles_rejoin_chunk(profiles, &job);

	*profile = calloc(1, sizeof(**profile));
	if (!*profile)
		return log_errno(-ENOMEM, "cannot simulate");

	(*profile)->origin = (size_t)(job.attempt - profiles->run->attempts);
	(*profile)->cpu_ns = job.cpu_ns;
	request = &(*profile)->request;
	*request = job.attempt->request;
	request->items = 0;
	request->cap_bytes = profiles->no_cap ? 0 : job.attempt->cap_bytes;
	request->reserved_bytes = request->reserved_bytes ? request->cap_bytes : 0;
	if (!profiles_add_steps(&job, *profile))
		return 0;

	profile_free(*profile);
	return log_errno(-ENOMEM, "cannot simulate");
}

uint64_t profiles_ready_ns(void *context)
{
	struct profiles *profiles = context;

	return profiles->readiness.steps && profiles_peek(profiles) ?
		       readiness_ready_ns(&profiles->readiness, profiles->next) :
		       0;
}

void profiles_note_end(void *context, const struct profile *profile, uint64_t now_ns)
{
	struct profiles *profiles = context;

	if (profiles->readiness.steps)
		readiness_note_end(&profiles->readiness, profile->origin, now_ns);
}
