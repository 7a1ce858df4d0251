#include "base/rate_limit.h"

#include "base/clock.h"
#include "base/timer.h"

struct limiter {
	struct rate_limit limit;
	sd_event_source *source, *timer;
	uint64_t window_end_ns;
	unsigned int calls;
};

static int rate_limit_on_window_end(UNUSED sd_event_source *timer, UNUSED uint64_t now_us,
				    void *context)
{
	const struct limiter *limiter = context;

	return sd_event_source_set_enabled(limiter->source, SD_EVENT_ON);
}

static int rate_limit_on_event(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct limiter *limiter = context;
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= limiter->window_end_ns) {
		limiter->window_end_ns = now_ns + limiter->limit.window_ns;
		limiter->calls = 0;
	}
	if (limiter->calls++ < limiter->limit.burst)
		return limiter->limit.handler(source, fd, events, limiter->limit.context);

	timer_arm(limiter->timer, limiter->window_end_ns);
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static void rate_limit_free(void *context)
{
	struct limiter *limiter = context;

	sd_event_source_disable_unref(limiter->timer);
	free(limiter);
}

int rate_limit_add_io(sd_event *loop, sd_event_source **source, int fd, uint32_t events,
		      const struct rate_limit *limit)
{
	struct limiter *limiter = calloc(1, sizeof(*limiter));
	int err;

	if (!limiter)
		return -ENOMEM;

	limiter->limit = *limit;
	err = timer_add(loop, &limiter->timer, rate_limit_on_window_end, limiter);

	/* A timer that is not floating would keep the loop alive, and with it a floating source. */
	err = err ?: MIN(sd_event_source_set_floating(limiter->timer, true), 0);
	err = err ?: sd_event_add_io(loop, source, fd, events, rate_limit_on_event, limiter);
	if (err) {
		rate_limit_free(limiter);
		return err;
	}

	limiter->source = *source;
	return MIN(sd_event_source_set_destroy_callback(*source, rate_limit_free), 0);
}
