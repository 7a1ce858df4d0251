/*
 * A round measures jobs, corrects the ledger and reports the figures. There is one at each poll,
 * and others on demand. It also reads the ledger's counts of brakes and kills, so an alarm that
 * the ring dropped is only late.
 */
#include <fcntl.h>

#include "base/clock.h"
#include "base/timer.h"
#include "host/psi.h"
#include "runner/sensor/source.h"

/* A job in which BPF has seen nothing happen is still measured this often, or less in a crowd. */
#define QUIET_NS SECOND_NS
#define QUIET_NS_PER_SLOT (10 * MS_NS)

/* Unasked, measuring a job takes at most one part in this many of the runner's time. */
#define REST_FACTOR 8

struct round {
	uint64_t began_ns;
	uint64_t grown_bytes;
	int64_t correction_bytes;
	uint64_t cpu_ns;
	bool answering; /* an alarm or the policy waits, so no job is measured that is merely due */
	bool has_lazy_count;
	bool has_news;
};

void round_report_kills(struct sensor *sensor, struct watch *watch, struct cgroup_oom oom)
{
	const struct hw_job *job = &sensor->jobs[watch_slot(sensor, watch)];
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
		       LEDGER_READ(sensor->jobs[watch_slot(sensor, watch)].kills) != watch->kills;

	round_report_kills(sensor, watch,
			   suspect && watch->cgroup_fd >= 0 ? cgroup_read_oom(watch->cgroup_fd) :
							      (struct cgroup_oom){ 0 });
}

static bool round_is_due(const struct sensor *sensor, const struct watch *watch, uint64_t now_ns)
{
	const struct hw_job *job = &sensor->jobs[watch_slot(sensor, watch)];
	uint64_t quiet_ns = MAX(QUIET_NS, sensor->config.slots * QUIET_NS_PER_SLOT);

	if (now_ns < watch->rest_until_ns)
		return false;

	return !sensor_has_brake(sensor) || shmem_has_moved(watch) || LEDGER_READ(job->untracked) ||
	       now_ns - watch->measured_ns >= quiet_ns ||
	       LEDGER_READ(job->changes) != watch->changes;
}

/*
 * A walk of the page tables would be most of the time from an alarm to its action. All that it can
 * tell of a single process is how much has been freed lazily, and often nobody has done that.
 */
static int round_read_tree_exactly(struct sensor *sensor, struct watch *watch, struct round *round,
				   struct usage *usage)
{
	int proc_fd = sensor->config.proc_fd;
	int err;

	if (!round->has_lazy_count)
		sensor->lazy_count = usage_read_lazy_count(proc_fd);
	round->has_lazy_count = true;

	if (sensor->lazy_count == watch->lazy_count && sensor->lazy_count != UINT64_MAX) {
		err = usage_measure(proc_fd, watch->reaper, false, usage);
		usage->exact |= usage->is_one_process;
		if (err || usage->exact)
			return err;
	}

	err = usage_measure(proc_fd, watch->reaper, true, usage);
	if (!err && !usage->has_lazy_pages)
		watch->lazy_count = sensor->lazy_count;
	return err;
}

static int round_read_usage(struct sensor *sensor, struct watch *watch, bool exact,
			    struct round *round, struct usage *usage)
{
	int err;

	/* If the cgroup has gone, the processes may only have been moved out of it. */
	err = watch->cgroup_fd >= 0 ? cgroup_measure(watch->cgroup_fd, usage) : -ENOENT;
	if (err != -ENOENT && err != -ENODEV)
		return err;

	if (exact && !watch->has_lazy_pages)
		err = round_read_tree_exactly(sensor, watch, round, usage);
	else
		err = usage_measure(sensor->config.proc_fd, watch->reaper, watch->has_lazy_pages,
				    usage);
	if (err)
		return err;

	/* What is mapped is probably among what was allocated, so the two are not added. */
	usage->bytes += saturating_sub(watch->shmem_bytes, usage->shmem_bytes);
	usage->shmem_bytes = MAX(usage->shmem_bytes, watch->shmem_bytes);
	return 0;
}

/* After an error, the ledger's figure stands. */
static struct usage round_measure(struct sensor *sensor, struct watch *watch, bool exact,
				  struct round *round)
{
	const struct hw_job *job = &sensor->jobs[watch_slot(sensor, watch)];
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct usage usage = { 0 };
	int err;

	watch->changes = LEDGER_READ(job->changes);
	watch->measured_shmem_bytes = watch->shmem_bytes;
	err = round_read_usage(sensor, watch, exact, round, &usage);
	if (err)
		return (struct usage){ .bytes = ledger_usage_bytes(job), .exact = exact };

	cpu_ns = exact ? 0 : clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	round->cpu_ns += cpu_ns;
	watch->measured_ns = clock_now_ns();
	watch->rest_until_ns = watch->measured_ns + cpu_ns * REST_FACTOR;
	watch->has_lazy_pages = usage.has_lazy_pages;
	watch->file_bytes = MAX(watch->file_bytes, usage.file_bytes);
	return usage;
}

static void round_visit(struct sensor *sensor, struct watch *watch, bool urgent,
			struct round *round)
{
	uint32_t slot = watch_slot(sensor, watch);
	struct hw_job *job = &sensor->jobs[slot];
	uint32_t brakes = LEDGER_READ(job->brakes);
	int64_t before_bytes = LEDGER_READ(job->usage_bytes);
	struct observation seen = { .kind = OBSERVED_USAGE,
				    .job = watch->job,
				    .braked = brakes != watch->brakes };
	bool exact = watch->wanted || seen.braked;
	bool alarmed = seen.braked || LEDGER_READ(job->woken_ns);
	int64_t correction_bytes;
	struct usage usage;

	if (!exact && !alarmed && !urgent &&
	    (round->answering || !round_is_due(sensor, watch, round->began_ns)))
		return;

	watch->brakes = brakes;
	watch->wanted = false;
	seen.cause = alarmed ? job->alarm_cause : CAUSE_NONE;
	ledger_answer(sensor, slot);
	usage = round_measure(sensor, watch, exact, round);
	correction_bytes = ledger_correct(sensor, slot, before_bytes, usage.bytes);
	round->correction_bytes += correction_bytes;
	watch->unseen_bytes += correction_bytes;
	round->grown_bytes += saturating_sub(usage.bytes, watch->usage_bytes);

	seen.usage_bytes = usage.bytes;
	seen.swap_bytes = usage.swap_bytes;
	seen.shmem_bytes = usage.shmem_bytes;
	seen.peak_bytes = ledger_collect_peak(&job->peak_bytes, correction_bytes);
	seen.exact = usage.exact;
	if (exact || alarmed || usage.bytes != watch->usage_bytes ||
	    seen.peak_bytes > usage.bytes) {
		watch->usage_bytes = usage.bytes;
		round->has_news = true;
		sensor->observer(sensor->context, seen);
	}
}

static void round_schedule(struct sensor *sensor, const struct round *last, uint64_t latest_ns)
{
	uint64_t interval_ns = sensor->source->interval_ns(sensor, last->grown_bytes);
	uint64_t now_ns = clock_now_ns();

	interval_ns = MAX(interval_ns, last->cpu_ns * REST_FACTOR);
	sensor->round_due_ns = now_ns + MIN(interval_ns, saturating_sub(latest_ns, now_ns));
	timer_arm(sensor->timer, sensor->round_due_ns);
}

/* A job that stalls against its own cap says nothing about the host. */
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

/* end says what kind of round this is. */
static void round_run(struct sensor *sensor, struct observation end, bool requested)
{
	struct memory_reading reading;
	struct round round = { .began_ns = clock_now_ns(),
			       .answering = requested && end.kind == OBSERVED_MEASURED };
	uint64_t total_bytes = 0;

	for_each_watch(watch, sensor)
		round_check_kills(sensor, watch, end.cause);

	/* Read first: growth from here on is then counted twice as room, never twice as taken. */
	if (end.kind != OBSERVED_MEASURED) {
		if (!memory_read(sensor->config.memory, &reading))
			sensor->available_bytes = reading.available_bytes;
		end.available_bytes = sensor->available_bytes;
	}

	if (end.kind == OBSERVED_POLL)
		round_read_pressure(sensor, &end);

	if (!round.answering || shmem_is_in_play(sensor))
		shmem_estimate(sensor, NULL);
	if (end.kind != OBSERVED_MEASURED)
		lazy_attach_if_needed(sensor);
	for_each_watch(watch, sensor) {
		round_visit(sensor, watch, end.cause == CAUSE_CGROUP_EVENT, &round);
		total_bytes += watch->usage_bytes;
	}

	end.peak_bytes = ledger_collect_peak(&sensor->total->peak_bytes, round.correction_bytes);
	end.peak_bytes = MAX(end.peak_bytes, total_bytes);
	if (end.kind == OBSERVED_POLL || requested || round.has_news)
		sensor->observer(sensor->context, end);
	round_schedule(sensor, &round, sensor->poll_due_ns);
}

void sensor_poll(struct sensor *sensor)
{
	round_run(sensor, (struct observation){ .kind = OBSERVED_POLL }, false);
}

/* Something has changed that may call for an earlier round than the one that is due. */
void round_hasten(struct sensor *sensor)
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
	/* A cgroup's event has the most to check, so it is not replaced by another cause. */
	if (shortage && sensor->shortage != CAUSE_CGROUP_EVENT)
		sensor->shortage = shortage;
	sd_event_source_set_enabled(sensor->request, SD_EVENT_ONESHOT);
}

int round_start(struct sensor *sensor, sd_event *loop)
{
	struct memory_reading reading;
	int err = memory_read(sensor->config.memory, &reading);

	if (!err)
		err = timer_add(loop, &sensor->timer, round_on_timer, sensor);
	if (!err)
		err = sd_event_add_defer(loop, &sensor->request, round_on_request, sensor);
	if (err)
		return err;

	sd_event_source_set_enabled(sensor->request, SD_EVENT_OFF);
	sensor->available_bytes = reading.available_bytes;
	memory_read_shmem(sensor->config.memory, &sensor->host_shmem_bytes);
	sensor->lazy_count = usage_read_lazy_count(sensor->config.proc_fd);
	sensor->poll_due_ns = clock_now_ns() + sensor->config.poll_ns;
	round_schedule(sensor, &(struct round){ 0 }, sensor->poll_due_ns);
	return 0;
}
