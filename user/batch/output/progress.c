#include "batch/output/progress.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

/* Extrapolates from the average rate so far. */
static char *progress_time_left(const struct progress *progress)
{
	double left = (double)saturating_sub(progress->total_items, progress->finished_items);

	if (!progress->total_items || !progress->finished_items)
		return NULL;

	return text_format("; %s left",
			   DURATION((uint64_t)((double)progress->totals->wall_ns * left /
					       (double)progress->finished_items)));
}

static char *progress_bar(const struct progress *progress)
{
	static const char cells[] = "####################....................";
	const int width = (sizeof(cells) - 1) / 2;
	double part;

	if (progress->style != PROGRESS_BAR || !progress->total_items)
		return NULL;

	part = MIN((double)progress->finished_items / (double)progress->total_items, 1);
	return text_format("%3d%% [%.*s] ", (int)(100 * part), width,
			   cells + width - (int)(width * part));
}

char *progress_line(const struct progress *progress)
{
	const struct policy_totals *totals = progress->totals;
	uint64_t failed = totals->failed + totals->too_big;
	AUTO_FREE char *failures = failed ? text_format(", %" PRIu64 " failed", failed) : NULL;
	AUTO_FREE char *time_left = progress_time_left(progress);
	AUTO_FREE char *bar = progress_bar(progress);

	/* Beside a bar, the rest would push the time left out of 80 columns. */
	if (bar)
		return text_format("%s%" PRIu64 " done%s%s", bar, totals->done, failures ?: "",
				   time_left ?: "");

	return text_format("%" PRIu64 " done%s, %" PRIu64 " running, %" PRIu64 " paused, %" PRIu64
			   "%s queued; %s%s",
			   totals->done, failures ?: "", totals->active - totals->paused,
			   totals->paused, totals->queued + progress->waiting_items,
			   progress->total_items ? "" : "+",
			   PART(totals->usage_bytes, progress->budget_bytes), time_left ?: "");
}
