#include "runner/policy_config.h"

#include <fcntl.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "host/psi.h"
#include "runner/policy/limits.h"
#include "runner/sensor/sensor.h"

/* Faults that are under way when the brake comes on must not reach the kill line. */
#define MARGIN_FLOOR_BYTES (8 * MIB)

int plan_open_host(int proc_fd, struct memory **memory, struct memory_reading *host)
{
	int err;

	memory_close(TAKE(*memory));
	err = memory_open(proc_fd, memory) ?: memory_read(*memory, host);
	if (err == -ENODATA)
		return log_fail(err, "/proc/meminfo gives no MemTotal or no MemAvailable");

	return err ? log_errno(err, "cannot tell how much memory is available") : 0;
}

int plan_read_host(struct memory_reading *host)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct memory *memory = NULL;
	int err = plan_open_host(proc_fd, &memory, host);

	memory_close(memory);
	host->cgroup = NULL;
	return err;
}

char *plan_find_pressure(const struct settings *settings, const struct memory *memory)
{
	char *path = psi_find_source(memory, PSI_HOST_PATH);

	if (!path && settings->pressure.number)
		log_line(LOG_LEVEL_INFO,
			 "this host reports no memory pressure (PSI), so that will hold no job");
	return path;
}

uint64_t plan_room_bytes(const struct policy_config *config)
{
	return saturating_sub(config->available_bytes, config->reserve_bytes);
}

/* The kernel's RSS counter may lag by a batch of pages on every CPU. */
static uint64_t plan_counter_error_bytes(void)
{
	return sensor_batch_bytes() * (uint64_t)get_nprocs();
}

/* With a cap on every job, that is the line which the margin must be in proportion to. */
static uint64_t plan_margin_bytes(const struct policy_config *config, uint64_t cap_bytes)
{
	uint64_t line_bytes = cap_bytes ?: config->budget_bytes;
	uint64_t margin_bytes = MAX(MAX(32 * MIB, line_bytes / 20), plan_counter_error_bytes());
	uint64_t spare_bytes = saturating_sub(plan_room_bytes(config), config->budget_bytes);

	/*
	 * A job alone may take all the room unless a budget was given. Half the reserve stays free.
	 */
	spare_bytes = (config->budget_given ? spare_bytes : 0) + config->reserve_bytes / 2;
	return MAX(MIN(margin_bytes, spare_bytes), MARGIN_FLOOR_BYTES);
}

static void plan_apply(const struct settings *settings, struct policy_config *config, bool defaults)
{
	const struct {
		const struct value *value;
		uint64_t *field;
	} numbers[] = {
		{ &settings->reserve, &config->reserve_bytes },
		{ &settings->margin, &config->margin_bytes },
		{ &settings->grow, &config->grow_percent },
		{ &settings->pressure, &config->pressure },
		{ &settings->max_args, &config->chunk_items },
		{ &settings->retries, &config->tries },
		{ &settings->timeout, &config->timeout_ns },
		{ &settings->poll, &config->poll_ns },
		{ &settings->grace, &config->grace_ns },
		{ &settings->max_stops, &config->max_stops },
		{ &settings->max_wait, &config->max_wait_ns },
		{ &settings->pressure_grace, &config->pressure_grace_ns },
	};
	const struct value *budget = &settings->budget;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (numbers[i].value->given || (defaults && numbers[i].value->text))
			*numbers[i].field = numbers[i].value->number;
	}

	if (budget->given || defaults) {
		config->budget_given = budget->given;
		config->budget_bytes =
			budget->number ?:
				(uint64_t)((double)plan_room_bytes(config) * budget->percent / 100);
	}
	if (settings->stop_on.given)
		config->stop_on_projection = settings->stop_on.number == STOP_ON_PROJECTION;
}

void plan_override(const struct settings *settings, struct policy_config *config)
{
	plan_apply(settings, config, false);
	if (settings->jobs.given)
		config->slots = settings->jobs.number;
}

/* --reserve overrides these. */
static uint64_t plan_reserve_bytes(const struct section *memory, uint64_t total_bytes)
{
	if (!memory->reserve_amount.given && !memory->reserve_percent.given)
		return MIN(GIB, total_bytes / 10);

	return limits_reserve_bytes(total_bytes, memory->reserve_amount.number,
				    memory->reserve_percent.percent);
}

void plan_fill(const struct settings *settings, const struct memory_reading *host,
	       struct policy_config *config)
{
	config->available_bytes = host->available_bytes;
	config->reserve_bytes = plan_reserve_bytes(&settings->memory, host->total_bytes);
	config->stop_on_projection = !config->has_brake;
	config->seed = (uint64_t)getpid();
	plan_apply(settings, config, true);
	if (!settings->margin.given)
		config->margin_bytes =
			plan_margin_bytes(config, settings->mem.number		?:
							  settings->vmem.number ?:
							  settings->memory.fallback.number);
}

int plan_make(const struct settings *settings, const struct memory_reading *host,
	      struct policy_config *config)
{
	plan_fill(settings, host, config);
	if (plan_room_bytes(config) < MIB)
		return log_fail(
			-ENOMEM,
			"no room for jobs: %s is available, and the reserve is %s. Free some memory, or lower --reserve",
			SIZE(config->available_bytes), SIZE(config->reserve_bytes));

	return 0;
}

char *plan_describe_budget(const struct settings *settings, const struct memory_reading *host,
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
	if (!settings->budget.number)
		return text_format("budget %s (--budget %g%% of %s)", SIZE(config->budget_bytes),
				   settings->budget.percent, room);
	if (config->budget_bytes > plan_room_bytes(config))
		return text_format("budget %s (--budget %s is more than the %s)",
				   SIZE(plan_room_bytes(config)), SIZE(config->budget_bytes), room);

	return text_format("budget %s (--budget)", SIZE(config->budget_bytes));
}
