/*
 * A round measures jobs, corrects the ledger and reports the figures. There is one at each poll,
 * and others on demand. It also reads the ledger's counts of brakes and kills, so an alarm that
 * the ring dropped is only late.
 */
#include "base/clock.h"
#include "base/timer.h"
#include "host/usage.h"
#include "sensor/source.h"

/* A job in which BPF has seen nothing happen is still measured this often. */
#define QUIET_NS SECOND_NS

/* Unasked, measuring a job takes at most one part in this many of the runner's time. */
#define REST_FACTOR 8

struct round {
	uint64_t grown_bytes;
	int64_t correction_bytes;
	uint64_t cpu_ns;
	bool has_news;
};

void round_report_kills(struct sensor *sensor, uint32_t slot)
{
	struct watch *watch = &sensor->watches[slot];
	const struct hw_job *job = &sensor->jobs[slot];
	uint32_t kills = LEDGER_READ(job->kills);

	if (kills == watch->kills)
		return;

	watch->kills = kills;
	sensor->observer(sensor->context,
			 (struct observation){ .kind = OBSERVED_KILLED,
					       .job = watch->job,
					       .usage_bytes = (uint64_t)job->killed_rss_bytes });
}

static bool round_is_due(const struct sensor *sensor, uint32_t slot, uint64_t now_ns)
{
	const struct watch *watch = &sensor->watches[slot];

	if (now_ns < watch->rest_until_ns)
		return false;

	return !sensor_has_brake(sensor) || now_ns - watch->measured_ns >= QUIET_NS ||
	       LEDGER_READ(sensor->jobs[slot].changes) != watch->changes;
}

/* If /proc cannot be read, the ledger's figure stands. */
static struct usage round_measure(struct sensor *sensor, uint32_t slot, bool exact,
				  struct round *round)
{
	struct watch *watch = &sensor->watches[slot];
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct usage usage;

	watch->changes = LEDGER_READ(sensor->jobs[slot].changes);
	if (usage_measure(sensor->config.proc_fd, watch->reaper, exact || watch->has_lazy_pages,
			  &usage))
		return (struct usage){ .bytes = ledger_usage_bytes(&sensor->jobs[slot]),
				       .exact = exact };

	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	round->cpu_ns += exact ? 0 : cpu_ns;
	watch->measured_ns = clock_now_ns();
	watch->rest_until_ns = watch->measured_ns + (exact ? 0 : cpu_ns * REST_FACTOR);
	watch->has_lazy_pages = usage.has_lazy_pages;
	watch->file_bytes = MAX(watch->file_bytes, usage.file_bytes);
	return usage;
}

static void round_visit(struct sensor *sensor, uint32_t slot, struct round *round)
{
	struct watch *watch = &sensor->watches[slot];
	struct hw_job *job = &sensor->jobs[slot];
	uint32_t brakes = LEDGER_READ(job->brakes);
	int64_t before_bytes = LEDGER_READ(job->usage_bytes);
	struct observation seen = { .kind = OBSERVED_USAGE,
				    .job = watch->job,
				    .braked = brakes != watch->brakes };
	bool wanted = watch->wanted || seen.braked;
	int64_t correction_bytes;
	struct usage usage;

	if (!wanted && !round_is_due(sensor, slot, clock_now_ns()))
		return;

	watch->brakes = brakes;
	watch->wanted = false;
	usage = round_measure(sensor, slot, wanted, round);
	correction_bytes = ledger_correct(sensor, slot, before_bytes, usage.bytes);
	round->correction_bytes += correction_bytes;
	round->grown_bytes += less(usage.bytes, watch->usage_bytes);

	seen.usage_bytes = usage.bytes;
	seen.peak_bytes = ledger_collect_peak(&job->peak_bytes, correction_bytes);
	seen.exact = usage.exact;
	if (wanted || usage.bytes != watch->usage_bytes || seen.peak_bytes > usage.bytes) {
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
	sensor->round_due_ns = now_ns + MIN(interval_ns, less(latest_ns, now_ns));
	timer_arm(sensor->timer, sensor->round_due_ns);
}

static void round_run(struct sensor *sensor, bool polling, bool requested)
{
	struct observation end = { .kind = polling ? OBSERVED_POLL : OBSERVED_MEASURED };
	struct memory_reading reading;
	struct round round = { 0 };
	uint64_t total_bytes = 0;

	for (uint32_t slot = 0; slot < sensor->config.slots; slot++) {
		if (sensor->watches[slot].job)
			round_report_kills(sensor, slot);
	}

	/* Read first: growth from here on is then counted twice as room, never twice as taken. */
	if (polling && !memory_read(sensor->config.memory, &reading))
		sensor->available_bytes = reading.available_bytes;

	for (uint32_t slot = 0; slot < sensor->config.slots; slot++) {
		if (sensor->watches[slot].job) {
			round_visit(sensor, slot, &round);
			total_bytes += sensor->watches[slot].usage_bytes;
		}
	}

	end.available_bytes = polling ? sensor->available_bytes : 0;
	end.peak_bytes = ledger_collect_peak(&sensor->total->peak_bytes, round.correction_bytes);
	end.peak_bytes = MAX(end.peak_bytes, total_bytes);
	if (polling || requested || round.has_news)
		sensor->observer(sensor->context, end);
	round_schedule(sensor, &round, sensor->poll_due_ns);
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
	round_run(sensor, polling, false);
	return 0;
}

static int round_on_request(UNUSED sd_event_source *source, void *context)
{
	round_run(context, false, true);
	return 0;
}

void round_request(struct sensor *sensor)
{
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
	sensor->poll_due_ns = clock_now_ns() + sensor->config.poll_ns;
	round_schedule(sensor, &(struct round){ 0 }, sensor->poll_due_ns);
	return 0;
}
