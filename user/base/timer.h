/* One-shot timers on the event loop, at monotonic nanoseconds. */
#pragma once

#include <systemd/sd-event.h>

#include "base/util.h"

/* Adds a timer that is not armed. It asks for 1 us accuracy, as sd-event's default is 250 ms. */
static inline int timer_add(sd_event *loop, sd_event_source **timer,
			    sd_event_time_handler_t handler, void *context)
{
	return sd_event_add_time(loop, timer, CLOCK_MONOTONIC, UINT64_MAX, 1, handler, context);
}

/* With at_ns of UINT64_MAX, the timer never fires. */
static inline void timer_arm(sd_event_source *timer, uint64_t at_ns)
{
	sd_event_source_set_time(timer, at_ns == UINT64_MAX ? UINT64_MAX : at_ns / US_NS + 1);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}
