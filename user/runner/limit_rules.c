#include "runner/limit_rules.h"

#include <sys/resource.h>

#include "base/log.h"
#include "base/units.h"
#include "runner/policy_config.h"

void rules_lift_address_space(const struct settings *settings)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (!settings->manage_rlimit_as.number || !setrlimit(RLIMIT_AS, &limit) ||
	    getrlimit(RLIMIT_AS, &limit))
		return;

	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_AS, &limit);
	log_line(
		LOG_LEVEL_INFO,
		"jobs inherit a hard limit of %s on their address space, which highwater may not raise",
		SIZE(limit.rlim_max));
}

static struct resource rules_resource(const struct section *section, uint64_t for_jobs_bytes,
				      bool enforceable)
{
	return (struct resource){ .for_jobs_bytes = for_jobs_bytes,
				  .default_bytes = section->fallback.number,
				  .enforce_default = section->enforce_default.number,
				  .exclusive_ignores_default =
					  section->exclhost_ignore_default.number,
				  .enforceable = enforceable };
}

static uint64_t rules_left_bytes(const struct section *section, uint64_t free_bytes,
				 uint64_t total_bytes)
{
	return saturating_sub(free_bytes,
			      limits_reserve_bytes(total_bytes, section->reserve_amount.number,
						   section->reserve_percent.percent));
}

int rules_make(const struct settings *settings, const struct memory_reading *host,
	       struct enforceable can, struct policy_config *config, struct limit_rules *rules)
{
	uint64_t room_bytes = plan_room_bytes(config);
	struct rlimit address_space = { RLIM_INFINITY, RLIM_INFINITY };

	if (settings->mem_fences.number && !can.fences)
		return log_fail(
			-EOPNOTSUPP,
			"mem_fences cannot be enforced here: that needs cgroup v2 with the cpuset controller, and the right to create cgroups");

	config->swap_budget_bytes =
		rules_left_bytes(&settings->memsw, host->swap_free_bytes, host->swap_total_bytes);
	config->hugetlb_budget_bytes = rules_left_bytes(&settings->huge, host->hugetlb_free_bytes,
							host->hugetlb_total_bytes);
	getrlimit(RLIMIT_AS, &address_space);

	*rules = (struct limit_rules){
		.mem = rules_resource(&settings->memory,
				      config->budget_given ? MIN(config->budget_bytes, room_bytes) :
							     room_bytes,
				      true),
		.swap = rules_resource(&settings->memsw, config->swap_budget_bytes, can.swap),
		.hugetlb =
			rules_resource(&settings->huge, config->hugetlb_budget_bytes, can.hugetlb),
		.admits_swap = settings->manage_cgswap.number,
		.manages_address_space = settings->manage_rlimit_as.number,
		.address_space_bytes = address_space.rlim_max,
	};
	return 0;
}

static struct amount rules_amount(const struct value *value)
{
	return (struct amount){ .bytes = value->number, .asked = value->given };
}

struct request rules_request(const struct settings *settings)
{
	return (struct request){ .mem = rules_amount(&settings->mem),
				 .vmem = rules_amount(&settings->vmem),
				 .swap = rules_amount(&settings->swap),
				 .pvmem = rules_amount(&settings->pvmem),
				 .hugetlb = rules_amount(&settings->hugetlb),
				 .exclusive = settings->exclusive.given };
}

int rules_resolve(const struct limit_rules *rules, const struct request *request,
		  struct limits *limits)
{
	struct refusal refusal;

	if (limits_resolve(rules, request, limits, &refusal))
		return log_fail(-EINVAL, "%s", refusal.text);
	if (limits->swap_was_cut)
		log_line(LOG_LEVEL_INFO, LIMITS_SWAP_WAS_CUT);
	return 0;
}
