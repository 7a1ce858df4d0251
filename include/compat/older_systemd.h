/* systemd 252 added SD_EVENT_SIGNAL_PROCMASK. Before that, the caller had to block the signal. */
#pragma once

#include <signal.h>
#include <systemd/sd-event.h>

#define SD_EVENT_SIGNAL_PROCMASK (1 << 30)

static inline int older_systemd_add_signal(sd_event *loop, sd_event_source **source, int flagged,
					   sd_event_signal_handler_t handler, void *context)
{
	int signal = flagged & ~SD_EVENT_SIGNAL_PROCMASK;
	sigset_t set;

	sigemptyset(&set);
	if (flagged & SD_EVENT_SIGNAL_PROCMASK)
		sigaddset(&set, signal);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	return sd_event_add_signal(loop, source, signal, handler, context);
}

#define sd_event_add_signal older_systemd_add_signal
