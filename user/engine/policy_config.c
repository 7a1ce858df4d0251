#include "engine/policy_config.h"

#include <sys/sysinfo.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/policy/limits.h"
#include "engine/sensor/sensor.h"

/* The margin must cover the page faults that are already in progress when the brake comes on. */
#define MARGIN_FLOOR_BYTES (8 * MIB)

uint64_t policy_config_room_bytes(const struct policy_config *config)
{
	return saturating_sub(config->available_bytes, config->reserve_bytes);
}

uint64_t policy_config_percent_bytes(const struct policy_config *config, double percent)
{
	return (uint64_t)((double)policy_config_room_bytes(config) * percent / 100);
}

/* The kernel's RSS counter can be off by one per-CPU batch of pages for each CPU. */
static uint64_t policy_config_counter_error_bytes(void)
{
	return sensor_batch_bytes() * (uint64_t)get_nprocs();
}

/*
 * One fault can add a huge page, and growth of half the margin brings SIGSTOP. With pages of 16 KiB
 * a huge page is 32 MiB, so the margin needs 64 MiB there.
 */
static uint64_t policy_config_least_margin_bytes(void)
{
	uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t huge_page_bytes = page_bytes / sizeof(uint64_t) * page_bytes;

	return MAX(32 * MIB, 2 * huge_page_bytes);
}

/* The default margin is 5% of the jobs' cap, or of the budget if there is no cap. */
static uint64_t policy_config_margin_bytes(const struct policy_config *config, uint64_t cap_bytes)
{
	uint64_t line_bytes = cap_bytes ?: config->budget_bytes;
	uint64_t margin_bytes = MAX(MAX(policy_config_least_margin_bytes(), line_bytes / 20),
				    policy_config_counter_error_bytes());
	uint64_t spare_bytes =
		saturating_sub(policy_config_room_bytes(config), config->budget_bytes);

	/*
	 * The margin may use half the reserve. It may also use the room above the budget, but only
	 * if the user gave a budget, because otherwise a job that runs alone may take all that
	 * room.
	 */
	spare_bytes = (config->budget_given ? spare_bytes : 0) + config->reserve_bytes / 2;
	return MAX(MIN(margin_bytes, spare_bytes), MARGIN_FLOOR_BYTES);
}

static uint64_t policy_config_reserve_bytes(const struct policy_options *options,
					    uint64_t total_bytes)
{
	if (!options->reserve_given)
		return MIN(GIB, total_bytes / 10);

	return limits_reserve_bytes(total_bytes, options->reserve.amount_bytes,
				    options->reserve.percent);
}

struct policy_config policy_config_compute(const struct policy_options *options,
					   const struct memory_reading *host)
{
	struct policy_config config = options->config;

	config.available_bytes = host->available_bytes;
	config.reserve_bytes = policy_config_reserve_bytes(options, host->total_bytes);
	config.seed = (uint64_t)getpid();
	if (!options->stop_on_given)
		config.stop_on_projection = !config.has_brake;
	if (!config.budget_bytes) {
		config.budget_bytes = policy_config_percent_bytes(&config, options->budget_percent);
		config.budget_part =
			(uint64_t)(options->budget_percent / 100 * POLICY_WHOLE_BUDGET);
	}
	if (!config.margin_bytes)
		config.margin_bytes = policy_config_margin_bytes(&config, options->cap_bytes);
	return config;
}

int policy_config_check_room(const struct policy_config *config)
{
	if (policy_config_room_bytes(config) >= MIB)
		return 0;

	return log_fail(
		-ENOMEM,
		"no room for jobs: %s is available, and the reserve is %s. Free some memory, or lower --reserve",
		SIZE(config->available_bytes), SIZE(config->reserve_bytes));
}

char *policy_config_describe_budget(const struct policy_options *options,
				    const struct memory_reading *host,
				    const struct policy_config *config)
{
	AUTO_FREE char *limit = host->cgroup ?
					text_format(" under the %s limit of %s",
						    SIZE(host->cgroup_limit_bytes), host->cgroup) :
					NULL;
	AUTO_FREE char *room =
		text_format("%s available%s, less %s reserve", SIZE(config->available_bytes),
			    limit ?: "", SIZE(config->reserve_bytes));

	if (!room)
		return NULL;
	if (!options->config.budget_bytes)
		return text_format("%s (--budget %g%% of %s)", SIZE(config->budget_bytes),
				   options->budget_percent, room);
	if (config->budget_bytes > policy_config_room_bytes(config))
		return text_format("%s (--budget %s is more than the %s)",
				   SIZE(policy_config_room_bytes(config)),
				   SIZE(config->budget_bytes), room);

	return text_format("%s (--budget)", SIZE(config->budget_bytes));
}
