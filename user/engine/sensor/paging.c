/*
 * Pages jobs out on a thread of its own, one at a time, so that a slow device delays nothing else.
 * Afterwards it keeps count of what is still in swap, and of the memory that this takes in zram.
 */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "brake/page_out.h"
#include "engine/sensor/source.h"
#include "host/tree.h"

struct paging_work {
	struct work work;
	struct page_out page_out; /* it owns cgroup_fd */
	atomic_int references;
	atomic_bool is_finished;
	uint64_t duration_ns;
	int finished_fd;
};

static void paging_release(struct paging_work *work)
{
	if (--work->references)
		return;

	fd_close(&work->page_out.cgroup_fd);
	free(work);
}

static void paging_run(struct work *posted)
{
	struct paging_work *work = (struct paging_work *)posted;
	uint64_t began_ns = clock_now_ns();

	if (!work->page_out.is_cancelled)
		page_out_run(&work->page_out);
	work->duration_ns = clock_now_ns() - began_ns;
	work->is_finished = true;
	eventfd_write(work->finished_fd, 1);
	paging_release(work);
}

void paging_cancel(struct watch *watch)
{
	if (watch->paging.work)
		watch->paging.work->page_out.is_cancelled = true;
}

void paging_free(struct watch *watch)
{
	paging_cancel(watch);
	if (watch->paging.work)
		paging_release(TAKE(watch->paging.work));
}

static uint64_t paging_earlier_kept_bytes(const struct paging_state *paging)
{
	return (uint64_t)((double)paging->swapped_bytes * paging->kept_part);
}

uint64_t paging_kept_bytes(const struct watch *watch)
{
	const struct paging_state *paging = &watch->paging;

	return paging_earlier_kept_bytes(paging) +
	       (paging->work ? paging->work->page_out.kept_bytes : 0);
}

uint64_t paging_unreported_bytes(const struct watch *watch)
{
	return watch->paging.work ? watch->paging.work->page_out.moved_bytes : 0;
}

uint64_t paging_away_bytes(const struct watch *watch)
{
	return watch->paging.swapped_bytes - paging_earlier_kept_bytes(&watch->paging);
}

/* While the job is paused, its pages may be in the swap cache, and then show nowhere. */
void paging_note_usage(const struct sensor *sensor, struct watch *watch)
{
	if (!watch->paging.work && !watch_job(sensor, watch)->paused)
		watch->paging.swapped_bytes =
			MIN(watch->paging.swapped_bytes, watch->measure.quick.swapped_bytes);
}

/*
 * Written pages stay in the swap cache until the memory is needed, but do not count as available.
 */
uint64_t paging_cached_bytes(struct sensor *sensor, const struct memory_reading *host)
{
	uint64_t total_bytes = 0;

	for_each_watch(watch, sensor)
		total_bytes += watch->paging.swapped_bytes + watch->paging.leaving_bytes;
	return MIN(total_bytes, host->swap_cached_bytes);
}

static void paging_report(struct sensor *sensor, struct watch *watch)
{
	struct paging_state *paging = &watch->paging;
	const struct page_out *done = &paging->work->page_out;
	uint64_t kept_bytes = paging_kept_bytes(watch);
	struct observation seen = { .kind = OBSERVED_PAGED_OUT,
				    .job = watch->job,
				    .usage_bytes =
					    saturating_sub(paging->leaving_bytes + done->kept_bytes,
							   done->moved_bytes),
				    .swap_bytes = done->moved_bytes,
				    .duration_ns = paging->work->duration_ns };

	watch->brake.disturbed |= done->was_disturbed;
	paging->swapped_bytes += done->moved_bytes;
	paging->kept_part = (double)kept_bytes / (double)MAX(paging->swapped_bytes, 1);
	paging->leaving_bytes = 0;
	paging_release(TAKE(paging->work));

	seen.paged_bytes = paging_away_bytes(watch);
	watch->usage_bytes = seen.usage_bytes;
	watch->is_due = true;
	measure_restart(watch);
	round_request(sensor, CAUSE_NONE);
	sensor->observer(sensor->context, seen);
}

static int paging_on_finished(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
			      void *context)
{
	struct sensor *sensor = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	for_each_watch(watch, sensor) {
		if (watch->paging.work && watch->paging.work->is_finished)
			paging_report(sensor, watch);
	}
	return 0;
}

static int paging_start(struct sensor *sensor)
{
	AUTO_CLOSE int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int err = fd < 0 ? last_error() :
			   sd_event_add_io(sd_event_source_get_event(sensor->timer), &sensor->paged,
					   fd, EPOLLIN, paging_on_finished, sensor);

	if (err)
		return err;

	fd_take(&fd);
	return sd_event_source_set_io_fd_own(sensor->paged, true);
}

/* A pause holds only the threads that grow. The others would fetch the pages back as they leave. */
static void paging_park_running(struct sensor *sensor, const struct watch *watch)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	watch_list_processes(sensor, watch, &list);
	for (size_t i = 0; i < list.count; i++)
		brake_park_process(sensor, &list.at[i],
				   (struct parking_target){ .group = watch_slot(sensor, watch) });
}

/* If this fails there is no answer, and the policy's wait for one runs out. */
void sensor_page_out(struct sensor *sensor, uint32_t slot, bool has_swap_limit)
{
	struct watch *watch = &sensor->watches[slot];
	const struct watch *owner = watch->unit.pid && sensor->root ? sensor->root : watch;
	struct paging_work *work;

	if (watch->paging.work || (!sensor->paged && paging_start(sensor)) ||
	    (!sensor->pager && worker_start(&sensor->pager)))
		return;

	work = malloc(sizeof(*work));
	if (!work)
		return;

	*work = (struct paging_work){
		.work.run = paging_run,
		.page_out = { .proc_fd = sensor->config.proc_fd,
			      .parking = sensor->parking,
			      .group = slot,
			      .pid = watch->unit.pid ?: watch->reaper,
			      .is_single = watch->unit.pid,
			      .cgroup_fd = fcntl(owner->cgroup_fd, F_DUPFD_CLOEXEC, 0),
			      .lifts_swap_limit = !has_swap_limit },
		.references = 2,
		.finished_fd = sd_event_source_get_io_fd(sensor->paged),
	};
	if (watch_job(sensor, watch)->paused)
		paging_park_running(sensor, watch);
	watch->paging.work = work;
	watch->paging.leaving_bytes = watch->usage_bytes;
	worker_post(sensor->pager, &work->work);
}

void paging_close(struct sensor *sensor)
{
	for_each_watch(watch, sensor)
		paging_cancel(watch);
	if (sensor->pager)
		worker_finish(sensor->pager);
	sd_event_source_disable_unref(sensor->paged);
}
