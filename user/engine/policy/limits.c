#include "engine/policy/limits.h"

#include "base/units.h"

uint64_t limits_reserve_bytes(uint64_t total_bytes, uint64_t amount_bytes, double percent)
{
	return amount_bytes + (uint64_t)((double)total_bytes * percent / 100);
}

/* Any two of mem, vmem and swap give the third. */
static int limits_complete(const struct request *request, struct limits *limits,
			   struct refusal *refusal)
{
	struct amount mem = request->mem, vmem = request->vmem, swap = request->swap;

	if (vmem.asked && mem.asked && swap.asked && mem.bytes + swap.bytes != vmem.bytes)
		return refuse(refusal, "mem %s and swap %s do not add up to vmem %s",
			      SIZE(mem.bytes), SIZE(swap.bytes), SIZE(vmem.bytes));
	if (vmem.asked && mem.asked && vmem.bytes < mem.bytes)
		return refuse(refusal, "vmem %s is less than mem %s, but vmem is mem plus swap",
			      SIZE(vmem.bytes), SIZE(mem.bytes));
	if (vmem.asked && swap.asked && vmem.bytes <= swap.bytes)
		return refuse(refusal, "swap %s leaves no mem within vmem %s", SIZE(swap.bytes),
			      SIZE(vmem.bytes));

	if (vmem.asked && !mem.asked)
		mem = (struct amount){ vmem.bytes - swap.bytes, true };
	if (vmem.asked)
		swap = (struct amount){ vmem.bytes - mem.bytes, true };
	if (mem.asked && !mem.bytes)
		return refuse(refusal, "mem must be more than 0");

	limits->mem = mem;
	limits->swap = swap;
	return 0;
}

static void limits_apply_default(const struct resource *resource, bool exclusive,
				 struct amount *amount)
{
	if (amount->asked)
		return;

	if (!resource->enforce_default || (exclusive && resource->exclusive_ignores_default))
		amount->bytes = resource->for_jobs_bytes;
	else
		amount->bytes = MIN(resource->default_bytes, resource->for_jobs_bytes);
}

static int limits_check(const char *name, const struct resource *resource, struct amount amount,
			struct refusal *refusal)
{
	if (!amount.asked)
		return 0;

	/* A request for 0 of a resource that the host lacks needs no enforcement. */
	if (!resource->enforceable && (amount.bytes || resource->for_jobs_bytes))
		return refuse(
			refusal,
			"a %s limit cannot be enforced here: that needs cgroup v2 with its controller, and the right to create cgroups",
			name);
	if (amount.bytes > resource->for_jobs_bytes)
		return refuse(refusal, "%s %s is more than the %s that jobs can have", name,
			      SIZE(amount.bytes), SIZE(resource->for_jobs_bytes));
	return 0;
}

static int limits_check_pvmem(const struct limit_rules *rules, struct amount pvmem,
			      struct refusal *refusal)
{
	if (!pvmem.asked)
		return 0;
	if (!pvmem.bytes)
		return refuse(refusal, "pvmem must be more than 0");
	if (!rules->manages_address_space)
		return refuse(refusal, "pvmem cannot be enforced while manage_rlimit_as is false");
	if (pvmem.bytes > rules->address_space_bytes)
		return refuse(
			refusal,
			"pvmem %s is more than the hard limit of %s that highwater has inherited",
			SIZE(pvmem.bytes), SIZE(rules->address_space_bytes));
	return 0;
}

int limits_resolve(const struct limit_rules *rules, const struct request *request,
		   struct limits *limits, struct refusal *refusal)
{
	int err;

	*limits = (struct limits){ .hugetlb = request->hugetlb,
				   .pvmem_bytes = request->pvmem.bytes,
				   .exclusive = request->exclusive };
	err = limits_complete(request, limits, refusal);
	if (err)
		return err;

	/*
	 * Without swap on the host, vmem is reduced to mem. An explicit swap request that cannot be
	 * enforced is left as it is, so that limits_check() refuses it.
	 */
	if (limits->swap.bytes && !rules->swap.for_jobs_bytes &&
	    (rules->swap.enforceable || !request->swap.asked)) {
		limits->swap.bytes = 0;
		limits->swap_was_cut = true;
	}

	limits_apply_default(&rules->mem, limits->exclusive, &limits->mem);
	limits_apply_default(&rules->swap, limits->exclusive, &limits->swap);
	limits_apply_default(&rules->hugetlb, limits->exclusive, &limits->hugetlb);

	err = limits_check("mem", &rules->mem, limits->mem, refusal);
	err = err ?: limits_check("swap", &rules->swap, limits->swap, refusal);
	err = err ?: limits_check("hugetlb", &rules->hugetlb, limits->hugetlb, refusal);
	err = err ?: limits_check_pvmem(rules, request->pvmem, refusal);

	limits->limits_page_out =
		limits->swap.asked || (rules->swap.has_default && rules->swap.enforceable);
	limits->swap.asked &= rules->admits_swap;
	if (!rules->swap.enforceable)
		limits->swap.bytes = 0;
	return err;
}

static uint64_t limits_reserved_bytes(struct amount amount)
{
	return amount.asked ? amount.bytes : 0;
}

struct observation limits_submit(const struct limits *limits, uint64_t job)
{
	return (struct observation){ .kind = OBSERVED_SUBMIT,
				     .job = job,
				     .cap_bytes = limits->mem.bytes,
				     .swap_bytes = limits->swap.bytes,
				     .reserved_bytes = limits_reserved_bytes(limits->mem),
				     .reserved_swap_bytes = limits_reserved_bytes(limits->swap),
				     .reserved_hugetlb_bytes =
					     limits_reserved_bytes(limits->hugetlb),
				     .limits_page_out = limits->limits_page_out,
				     .exclusive = limits->exclusive };
}
