/* The parsers, one for each type of setting. */
#pragma once

#include "cli/settings.h"

setting_parser value_text, value_path, value_choice, value_positive, value_jobs;
setting_parser value_size, value_limit, value_budget, value_duration, value_poll;
setting_parser value_percent, value_growth, value_pressure, value_factor, value_boolean;
setting_parser value_paths, value_count, value_halt, value_record_limit, value_processes;

/* --shard K/N is stored as the number K * SHARDS_MAX + N - 1. */
#define SHARDS_MAX 100000
setting_parser value_shard;

/* --halt is stored as these flags, plus HALT_COUNT times the number of jobs that trigger it. */
enum {
	HALT_NOW = 1,
	HALT_ON_FAILURE = 2,
	HALT_ON_SUCCESS = 4,
	HALT_COUNT = 8,
};

/* How many CPUs this process may run on. */
uint64_t value_usable_cpus(void);
