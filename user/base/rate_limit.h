/*
 * An event source that a flood cannot keep busy. sd_event_source_set_ratelimit() does the same, but
 * needs systemd 248. Debian 11 has 247, and the tarball of `make dist` carries that library.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/util.h"

struct rate_limit {
	uint64_t window_ns;
	unsigned int burst; /* calls of the handler in one window */
	sd_event_io_handler_t handler;
	void *context;
};

/* Like sd_event_add_io(). After a burst, the source is off for the rest of the window. */
int rate_limit_add_io(sd_event *loop, sd_event_source **source, int fd, uint32_t events,
		      const struct rate_limit *limit);
