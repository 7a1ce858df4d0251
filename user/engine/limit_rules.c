#include "engine/limit_rules.h"

#include <sys/resource.h>

#include "base/log.h"
#include "base/units.h"

void limit_rules_lift_address_space(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (!setrlimit(RLIMIT_AS, &limit) || getrlimit(RLIMIT_AS, &limit))
		return;

	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_AS, &limit);
	log_line(
		LOG_LEVEL_INFO,
		"jobs inherit a hard limit of %s on their address space, which highwater may not raise",
		SIZE(limit.rlim_max));
}

static struct resource limit_rules_resource(const struct resource_options *options,
					    uint64_t for_jobs_bytes, bool enforceable)
{
	return (struct resource){ .for_jobs_bytes = for_jobs_bytes,
				  .default_bytes = options->default_bytes,
				  .has_default = options->has_default,
				  .enforce_default = options->enforce_default,
				  .exclusive_ignores_default = options->exclusive_ignores_default,
				  .enforceable = enforceable };
}

static uint64_t limit_rules_usable_bytes(const struct resource_options *options,
					 uint64_t free_bytes, uint64_t total_bytes)
{
	return saturating_sub(free_bytes,
			      limits_reserve_bytes(total_bytes, options->reserve.amount_bytes,
						   options->reserve.percent));
}

int limit_rules_make(const struct limit_options *options, const struct memory_reading *host,
		     struct enforceable can, struct policy_config *config,
		     struct limit_rules *rules)
{
	uint64_t room_bytes = policy_config_room_bytes(config);
	struct rlimit address_space = { RLIM_INFINITY, RLIM_INFINITY };

	if (options->fences && !can.fences)
		return log_fail(
			-EOPNOTSUPP,
			"mem_fences cannot be enforced here: that needs cgroup v2 with the cpuset controller, and the right to create cgroups");

	config->swap_budget_bytes = limit_rules_usable_bytes(&options->swap, host->swap_free_bytes,
							     host->swap_total_bytes);
	config->swap_reserve_bytes = host->swap_free_bytes - config->swap_budget_bytes;
	if (options->pages_out && config->swap_budget_bytes && !config->runs_once)
		config->page_out_bytes_per_s = POLICY_PAGE_OUT_BYTES_PER_S;
	config->hugetlb_budget_bytes = limit_rules_usable_bytes(
		&options->hugetlb, host->hugetlb_free_bytes, host->hugetlb_total_bytes);
	getrlimit(RLIMIT_AS, &address_space);

	*rules = (struct limit_rules){
		.mem = limit_rules_resource(
			&options->mem,
			config->budget_given ? MIN(config->budget_bytes, room_bytes) : room_bytes,
			true),
		.swap = limit_rules_resource(&options->swap, config->swap_budget_bytes, can.swap),
		.hugetlb = limit_rules_resource(&options->hugetlb, config->hugetlb_budget_bytes,
						can.hugetlb),
		.admits_swap = options->admits_swap,
		.manages_address_space = options->manages_address_space,
		.address_space_bytes = address_space.rlim_max,
	};
	return 0;
}

int limit_rules_resolve(const struct limit_rules *rules, const struct request *request,
			struct limits *limits)
{
	struct refusal refusal;

	if (limits_resolve(rules, request, limits, &refusal))
		return log_fail(-EINVAL, "%s", refusal.text);
	if (limits->swap_was_cut)
		log_line(LOG_LEVEL_INFO, LIMITS_SWAP_WAS_CUT);
	return 0;
}
