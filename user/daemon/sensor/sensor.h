/* The daemon's sensor: it sleeps until the kernel has something to say, and then measures. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/sensor/scan.h"
#include "host/memory.h"

/* What a reload may change. */
struct sentry_rules {
	struct census_patterns patterns;
	uint64_t poll_ns;
	uint64_t total_bytes, margin_bytes;
	bool counts_all_swap; /* as earlyoom does, zram and all */
	bool never_brakes;
};

struct sentry_config {
	struct probe_config probe;
	const struct memory *memory; /* borrowed */
	const char *cgroup;	     /* the guarded folder, or NULL. Borrowed */
};

/* It leaves time_ns unset. */
typedef void sentry_observer(void *context, struct guard_observation *seen);

struct sentry {
	struct sentry_config config;
	struct sentry_rules rules;
	struct probe *probe;
	struct census *census;
	char *pressure_path;

	sentry_observer *observer;
	void *context;
	sd_event_source *timer, *ring, *trigger, *events;

	const struct suspect
		*victim;	/* whose remains each round counts, or NULL. The caller sets it */
	struct guard_room room; /* the last */
	int64_t measured_bytes; /* hw_host.grown_bytes, just before that */
	uint64_t shmem_floor_bytes, shmem_floor_ns;
	uint64_t brakes, kills; /* hw_host's, as far as they have been observed */
	bool census_wanted;
};

/* Logs. */
int sentry_open(struct sentry *sentry, const struct sentry_config *config);
int sentry_start(struct sentry *sentry, sd_event *loop, sentry_observer *observer, void *context);
void sentry_close(struct sentry *sentry);

void sentry_set_rules(struct sentry *sentry, const struct sentry_rules *rules);

/* Measures now. If the observer sets census_wanted, a census follows at once. */
void sentry_round(struct sentry *sentry, enum cause cause);

/* A census that no policy hears of. */
int sentry_survey(struct sentry *sentry, struct census_result *result);

/* Carries out GUARD_GRANT, and sets the timer. */
void sentry_grant(struct sentry *sentry, const struct guard_action *grant, uint64_t interval_ns);

/* Whether a process is part of a victim. A job's next attempt, or a restarted service, may be too.
 */
bool sentry_belongs_to(const struct suspect *victim, const struct hw_resident *resident);
