/*
 * A round measures jobs, corrects the ledger and reports the figures. There is one at each poll,
 * and others on demand. Nothing in a round waits: a job whose page tables are being walked is
 * reported by a later one.
 */
#include <fcntl.h>

#include "base/clock.h"
#include "base/timer.h"
#include "engine/sensor/source.h"
#include "engine/sensor/walk.h"
#include "host/lazy_pages.h"
#include "host/psi.h"

/*
 * A job in which BPF has seen nothing happen is still measured this often, or less among many
 * slots.
 */
#define QUIET_NS SECOND_NS
#define QUIET_NS_PER_SLOT (10 * MS_NS)
/*
 * Between routine rounds, the loop rests for this many times the CPU time that the last one took.
 */
#define REST_FACTOR 8
#define LAZY_PAGES_INTERVAL_NS (2 * MS_NS)
/* While BPF loads, rounds stand in for its tick, so that a short job still has a peak. */
#define LOADING_INTERVAL_NS (4 * MS_NS)

struct round {
	uint64_t began_ns;
	uint64_t grown_bytes;
	uint64_t cpu_ns; /* of routine work */
	bool answering; /* an alarm or the policy is waiting, so routine measurements are put off */
	bool urgent;	/* a cgroup has met a limit, so every job is measured */
	bool serves_wanted; /* every measurement that the policy waits for is ready */
	bool has_news;
};

void round_report_kills(struct sensor *sensor, struct watch *watch, struct cgroup_oom oom)
{
	const struct hw_job *job = watch_job(sensor, watch);
	uint32_t kills = LEDGER_READ(job->kills);
	struct observation seen = {
		.kind = OBSERVED_KILLED,
		.job = watch->job,
		.cause = kills != watch->kills ? job->kill_cause : CAUSE_CGROUP_EVENT,
		.usage_bytes = MAX((uint64_t)job->killed_rss_bytes, oom.reached_bytes)
	};

	if (kills == watch->kills && oom.kills <= watch->oom_kills)
		return;

	watch->kills = kills;
	watch->oom_kills = MAX(watch->oom_kills, oom.kills);
	sensor->observer(sensor->context, seen);
}

static void round_check_kills(struct sensor *sensor, struct watch *watch, enum cause cause)
{
	bool suspect = cause == CAUSE_CGROUP_EVENT ||
		       LEDGER_READ(watch_job(sensor, watch)->kills) != watch->kills;

	round_report_kills(sensor, watch,
			   suspect && watch->cgroup_fd >= 0 ? cgroup_read_oom(watch->cgroup_fd) :
							      (struct cgroup_oom){ 0 });
}

void round_report_sample(struct sensor *sensor, struct watch *watch)
{
	uint64_t usage_bytes = saturating_sub(ledger_usage_bytes(watch_job(sensor, watch)),
					      measure_lazy_in_ledger_bytes(watch));

	if (usage_bytes == watch->usage_bytes)
		return;

	watch->usage_bytes = usage_bytes;
	sensor->observer(sensor->context, (struct observation){ .kind = OBSERVED_SAMPLE,
								.job = watch->job,
								.usage_bytes = usage_bytes });
}

static bool round_is_due(const struct sensor *sensor, const struct watch *watch, uint64_t now_ns)
{
	const struct hw_job *job = watch_job(sensor, watch);
	uint64_t quiet_ns = MAX(QUIET_NS, sensor->config.usual_slots * QUIET_NS_PER_SLOT);

	if (now_ns < watch->measure.rest_until_ns)
		return false;

	return !sensor_bpf_is_watching(sensor) || shmem_has_moved(watch) ||
	       LEDGER_READ(job->untracked) || measure_watches_lazy_pages(sensor, watch) ||
	       now_ns - watch->measure.measured_ns >= quiet_ns ||
	       LEDGER_READ(job->changes) != watch->changes;
}

/*
 * The policy compares jobs with each other, so it needs all the figures that it asked for in one
 * round.
 */
static bool round_prepare_wanted(struct sensor *sensor)
{
	struct measurement unused;
	bool ready = true;

	for_each_watch(watch, sensor) {
		if (watch->wanted && measure_job(sensor, watch, true, &unused))
			ready = false;
	}
	return ready;
}

/* Shared memory can be mapped a second time at any moment, and only a measurement shows that. */
static bool round_may_map_pages_twice(const struct sensor *sensor, const struct watch *watch)
{
	return watch->maps_pages_twice || watch->measure.quick.shmem_bytes > USAGE_NOISE_BYTES ||
	       LEDGER_READ(watch_job(sensor, watch)->shmem_bytes) > (int64_t)USAGE_NOISE_BYTES;
}

/*
 * What the corrected ledger still holds that may not be usage. If a job maps pages more than once,
 * its growth during the walk may only be more such mappings.
 */
static uint64_t round_doubtful_bytes(const struct sensor *sensor, const struct watch *watch,
				     const struct usage *usage)
{
	if (round_may_map_pages_twice(sensor, watch))
		return saturating_sub(ledger_usage_bytes(watch_job(sensor, watch)), usage->bytes);

	return measure_lazy_in_ledger_bytes(watch);
}

static void round_report_usage(struct sensor *sensor, struct watch *watch,
			       const struct measurement *measured, struct observation seen,
			       struct round *round)
{
	const struct usage *usage = &measured->usage;
	bool is_awaited = seen.braked || seen.cause || (watch->wanted && round->serves_wanted);
	int64_t correction_bytes, peak_correction_bytes;

	watch->wanted &= !round->serves_wanted;
	watch->brake.is_on = false;
	measure_consume(watch, usage);
	correction_bytes = ledger_correct(sensor, watch_slot(sensor, watch), measured->before_bytes,
					  usage->bytes + measure_lazy_in_ledger_bytes(watch));
	/*
	 * Where exact and quick figures alternate, they differ by the few pages that are shared.
	 * The poll source must not take that for growth.
	 */
	if (!measure_always_walks(watch))
		watch->poll.checked_bytes += correction_bytes;
	watch->maps_pages_twice |= usage->shmem_bytes > USAGE_NOISE_BYTES &&
				   correction_bytes < -(int64_t)USAGE_NOISE_BYTES;
	peak_correction_bytes =
		correction_bytes - (int64_t)round_doubtful_bytes(sensor, watch, usage);
	sensor->peak_correction_bytes += peak_correction_bytes;
	fault_hooks_check(sensor, watch);
	round->grown_bytes += saturating_sub(usage->bytes, watch->usage_bytes);

	seen.usage_bytes = usage->bytes;
	seen.swap_bytes = usage->swap_bytes;
	seen.paged_bytes = paging_away_bytes(watch);
	seen.shmem_bytes = usage->shmem_bytes;
	seen.peak_bytes =
		ledger_collect_peak(&watch_job(sensor, watch)->peak_bytes, peak_correction_bytes);
	if (watch->maps_pages_twice)
		seen.peak_bytes = 0;
	seen.exact = usage->exact;
	seen.lower_bound = usage->is_lower_bound;
	brake_describe(watch, &seen);
	if (is_awaited || usage->bytes != watch->usage_bytes || seen.peak_bytes > usage->bytes) {
		watch->usage_bytes = usage->bytes;
		round->has_news = true;
		sensor->observer(sensor->context, seen);
	}
}

/*
 * If a measurement fails, nothing is reported. What it was for stays pending, and the next poll
 * retries.
 */
static void round_visit(struct sensor *sensor, struct watch *watch, struct round *round)
{
	const struct hw_job *job = watch_job(sensor, watch);
	bool exact = watch->brake.is_on || watch->wanted;
	bool alarmed = watch->brake.is_on || LEDGER_READ(job->woken_ns);
	uint32_t changes = LEDGER_READ(job->changes);
	struct measurement measured;

	if (watch->wanted && !round->serves_wanted && !alarmed)
		return;
	if (!exact && !alarmed && !round->urgent && !watch->is_due && !measure_has_result(watch) &&
	    (round->answering || !round_is_due(sensor, watch, round->began_ns)))
		return;

	/* What changes during a walk calls for another. */
	if (!watch->measure.walk)
		watch->changes = changes;
	if (measure_job(sensor, watch, exact, &measured))
		return;

	watch->is_due = false;
	ledger_reset_gross(sensor, watch_slot(sensor, watch));
	round_report_usage(sensor, watch, &measured,
			   (struct observation){ .kind = OBSERVED_USAGE,
						 .job = watch->job,
						 .braked = watch->brake.is_on,
						 .cause = alarmed ? job->alarm_cause : CAUSE_NONE },
			   round);
}

/*
 * For the poll source. A job that shares pages is not measured at each round, so it gets a sample.
 */
static void round_track(struct sensor *sensor, struct round *round)
{
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	for_each_watch(watch, sensor) {
		if (!watch->is_root)
			sensor->source->track(sensor, watch);
	}
	round->cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;

	/* A root's scans rest by themselves, so their cost must not delay the next round. */
	if (sensor->root) {
		sensor->source->track(sensor, sensor->root);
		units_find_by_scan(sensor);
	}

	for_each_watch(watch, sensor) {
		if (measure_always_walks(watch))
			round_report_sample(sensor, watch);
	}
}

static void round_schedule(struct sensor *sensor, const struct round *last, uint64_t latest_ns)
{
	uint64_t interval_ns = sensor->source->interval_ns ?
				       sensor->source->interval_ns(sensor, last->grown_bytes) :
				       UINT64_MAX;
	uint64_t now_ns = clock_now_ns();

	for_each_watch(watch, sensor) {
		if (measure_watches_lazy_pages(sensor, watch))
			interval_ns = MIN(interval_ns, LAZY_PAGES_INTERVAL_NS);
	}

	if (sensor->is_loading)
		interval_ns = MIN(interval_ns, LOADING_INTERVAL_NS);
	if (sensor->spawners.since_ns)
		interval_ns = MIN(interval_ns,
				  saturating_sub(sensor->spawners.rest_until_ns, now_ns) + MS_NS);

	interval_ns = MAX(interval_ns, last->cpu_ns * REST_FACTOR);
	sensor->round_due_ns = now_ns + MIN(interval_ns, saturating_sub(latest_ns, now_ns));
	timer_arm(sensor->timer, sensor->round_due_ns);
}

/* Also reads the pressure of jobs at their own caps, which the policy subtracts from the host's. */
static void round_read_pressure(struct sensor *sensor, struct observation *poll)
{
	if (!sensor->pressure_path || psi_read(AT_FDCWD, sensor->pressure_path, &poll->pressure) ||
	    !poll->pressure)
		return;

	for_each_watch(watch, sensor) {
		if (watch->cgroup_fd >= 0)
			poll->own_pressure =
				MAX(poll->own_pressure, cgroup_read_own_pressure(watch->cgroup_fd));
	}
}

static void round_read_host(struct sensor *sensor, struct observation *end)
{
	struct memory_reading reading;

	if (!memory_read(sensor->config.memory, &reading)) {
		reading.available_bytes += paging_cached_bytes(sensor, &reading);
		sensor->host = reading;
	}
	end->available_bytes = sensor->host.available_bytes;
	end->swap_bytes = sensor->host.swap_free_bytes;
	if (end->kind != OBSERVED_POLL)
		return;

	round_read_pressure(sensor, end);
	measure_review_locks(sensor);
}

/* Whether the job's part of the ledger may count pages twice, and has yet to be measured. */
static bool round_is_in_doubt(const struct sensor *sensor, const struct watch *watch)
{
	/* Only BPF counts changes. */
	bool may_have_changed = !sensor_bpf_is_watching(sensor) ||
				LEDGER_READ(watch_job(sensor, watch)->changes) != watch->changes;

	return watch->measure.walk ||
	       ((watch->measure.quick.may_share || round_may_map_pages_twice(sensor, watch)) &&
		may_have_changed);
}

/*
 * While any job is in doubt, the ledger's peak is left for a later round to correct and collect.
 * No correction is sure while a job maps pages twice, so then only measurements count.
 */
static uint64_t round_collect_peak(struct sensor *sensor)
{
	uint64_t total_bytes = 0, peak_bytes = 0;
	bool any_in_doubt = false;

	for_each_watch(watch, sensor) {
		bool in_doubt = round_is_in_doubt(sensor, watch);

		total_bytes += MIN(watch->usage_bytes,
				   in_doubt ? watch->measure.measured_bytes : UINT64_MAX);
		any_in_doubt |= in_doubt;
		if (watch->maps_pages_twice)
			ledger_discard_total_peak(sensor);
	}

	if (!any_in_doubt)
		peak_bytes = ledger_collect_peak(&sensor->total->peak_bytes,
						 LEDGER_TAKE(sensor->peak_correction_bytes));
	return MAX(peak_bytes, total_bytes);
}

/* `end` is the observation that ends the round, and says what kind of round this is. */
static void round_run(struct sensor *sensor, struct observation end, bool requested)
{
	struct round round = { .began_ns = clock_now_ns(),
			       .answering = requested && end.kind == OBSERVED_MEASURED,
			       .urgent = end.cause == CAUSE_CGROUP_EVENT };
	bool answers_request;

	sensor->host_lazy_is_fresh = sensor->cgroups_are_flushed = false;
	resume_late_parents(&sensor->resumer);
	fault_hooks_catch_up(sensor);
	ledger_recount_followers(sensor);
	spawners_review(sensor);
	for_each_watch(watch, sensor) {
		watch->measure.quick_is_fresh = false;
		if (end.cause == CAUSE_TICK)
			watch->measure.measured_ns = 0;
		round_check_kills(sensor, watch, end.cause);
	}

	/*
	 * The host is read before the jobs. Growth in between then makes the room look a little
	 * larger, and is never blamed on other programs.
	 */
	if (end.kind != OBSERVED_MEASURED)
		round_read_host(sensor, &end);
	if (!round.answering || shmem_is_relevant(sensor))
		shmem_estimate(sensor);
	unit_files_review(sensor);
	if (end.kind != OBSERVED_MEASURED)
		fault_hooks_review(sensor);
	if (sensor->source->track)
		round_track(sensor, &round);

	round.serves_wanted = round_prepare_wanted(sensor);
	answers_request = sensor->is_asked && round.serves_wanted;
	sensor->is_asked &= !answers_request;
	for_each_watch(watch, sensor) {
		brake_collect(sensor, watch);
		round_visit(sensor, watch, &round);
	}

	if (end.kind != OBSERVED_MEASURED || round.has_news || answers_request) {
		end.peak_bytes = round_collect_peak(sensor);
		sensor->observer(sensor->context, end);
	}
	round_schedule(sensor, &round, sensor->poll_due_ns);
}

const struct memory_reading *sensor_host(const struct sensor *sensor)
{
	return &sensor->host;
}

void sensor_poll(struct sensor *sensor)
{
	round_run(sensor, (struct observation){ .kind = OBSERVED_POLL }, false);
}

/* Moves the next round forward, if a new job or line calls for that. */
void round_reschedule(struct sensor *sensor)
{
	round_schedule(sensor, &(struct round){ 0 }, sensor->round_due_ns);
}

static int round_on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due_us, void *context)
{
	struct sensor *sensor = context;
	uint64_t now_ns = clock_now_ns();
	bool polling = now_ns >= sensor->poll_due_ns;

	if (polling)
		sensor->poll_due_ns = now_ns + sensor->config.poll_ns;
	round_run(sensor,
		  (struct observation){ .kind = polling ? OBSERVED_POLL : OBSERVED_MEASURED },
		  false);
	return 0;
}

static int round_on_request(UNUSED sd_event_source *source, void *context)
{
	struct sensor *sensor = context;
	enum cause cause = sensor->shortage;

	sensor->shortage = CAUSE_NONE;
	round_run(sensor,
		  (struct observation){ .kind = cause ? OBSERVED_SHORTAGE : OBSERVED_MEASURED,
					.cause = cause },
		  true);
	return 0;
}

void round_request(struct sensor *sensor, enum cause shortage)
{
	/* A cgroup's event leads to the most thorough round, so no other cause replaces it. */
	if (shortage && sensor->shortage != CAUSE_CGROUP_EVENT)
		sensor->shortage = shortage;
	sd_event_source_set_enabled(sensor->request, SD_EVENT_ONESHOT);
}

static void round_on_walk_finished(void *context)
{
	round_request(context, CAUSE_NONE);
}

int round_start(struct sensor *sensor, sd_event *loop)
{
	struct memory_reading reading;
	int err = memory_read(sensor->config.memory, &reading);

	if (!err)
		err = timer_add(loop, &sensor->timer, round_on_timer, sensor);
	if (!err)
		err = sd_event_add_defer(loop, &sensor->request, round_on_request, sensor);
	if (!err)
		err = walkers_open(loop, round_on_walk_finished, sensor, &sensor->walkers);
	if (err)
		return err;

	sd_event_source_set_enabled(sensor->request, SD_EVENT_OFF);
	sensor->host = reading;
	memory_read_shmem(sensor->config.memory, &sensor->host_shmem_bytes);
	sensor->host_lazy_bytes = lazy_pages_read_host_bytes(sensor->config.proc_fd);
	sensor->poll_due_ns = clock_now_ns() + sensor->config.poll_ns;
	round_schedule(sensor, &(struct round){ 0 }, sensor->poll_due_ns);
	return 0;
}
