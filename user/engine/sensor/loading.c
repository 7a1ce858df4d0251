/*
 * Loads BPF's programs on a thread while the first jobs run, if the source has left that for later.
 * Until then only the polls watch, so the loop waits for the load once a line comes within reach.
 */
#include "base/worker.h"
#include "engine/sensor/source.h"

static void loading_run(struct work *work)
{
	struct loading_state *loading = (struct loading_state *)work;

	loading->err = source_bpf_load(loading->sensor);
}

static int loading_on_done(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
			   void *context)
{
	loading_finish(context);
	return 0;
}

void sensor_begin_loading(struct sensor *sensor)
{
	struct loading_state *loading = &sensor->loading;

	if (!sensor->is_loading || loading->worker)
		return;

	*loading = (struct loading_state){ .work.run = loading_run, .sensor = sensor };
	if (!worker_start(&loading->worker))
		worker_post(loading->worker, &loading->work);
	if (!loading->worker ||
	    sd_event_add_io(sd_event_source_get_event(sensor->timer), &loading->done,
			    worker_idle_fd(loading->worker), EPOLLIN, loading_on_done, sensor))
		loading_finish(sensor);
}

void loading_finish(struct sensor *sensor)
{
	struct loading_state *loading = &sensor->loading;
	int err;

	if (!sensor->is_loading)
		return;

	sensor->is_loading = false;
	loading->done = sd_event_source_disable_unref(loading->done);
	if (loading->worker)
		worker_finish(TAKE(loading->worker));
	else
		loading->err = source_bpf_load(sensor);

	/* BPF books each process whole, so what the polls have booked would count twice. */
	for_each_watch(watch, sensor) {
		ledger_add(sensor, watch_slot(sensor, watch),
			   -LEDGER_READ(watch_job(sensor, watch)->usage_bytes));
		watch->is_due = true;
	}
	round_request(sensor, CAUSE_NONE);

	err = loading->err ?: source_bpf_attach(sensor);
	if (err)
		sensor_fall_back(sensor, err);
	else
		source_bpf.catch_up(sensor);
}

bool loading_close(struct sensor *sensor)
{
	struct loading_state *loading = &sensor->loading;

	sd_event_source_disable_unref(loading->done);
	if (loading->worker && worker_backlog(loading->worker))
		return false;

	worker_finish(loading->worker);
	return true;
}
