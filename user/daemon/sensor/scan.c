#include "daemon/sensor/scan.h"

#include <string.h>

#include "daemon/policy/rank.h"
#include "daemon/sensor/unit.h"

/* Cgroups and jobs. The processes of any more are ranked singly. */
#define GROUPS_MAX 1024
#define GROUP_PROBES 64

struct member {
	uint64_t usage_bytes, growth_bytes, shmem_bytes, rate_bytes_per_s;
	uint64_t start_ticks;
	uint32_t pid, uid, weight;
	char name[16];
};

struct group {
	uint64_t id; /* 0 while the place is free */
	bool is_job;
	bool shielded; /* by a member that is excluded or avoided, or that sits at a terminal */
	uint64_t processes, usage_bytes, growth_bytes;
	struct member largest; /* by rank */
	struct member grower;  /* the same, among those that are mostly growth */
};

struct census {
	const struct census_request *request;
	struct census_result *result;
	struct group groups[GROUPS_MAX];
};

struct census *census_new(void)
{
	return calloc(1, sizeof(struct census));
}

bool census_matches(const regex_t *pattern, const char *name)
{
	return pattern && !regexec(pattern, name, 0, NULL, 0);
}

/* Files that it has written to tmpfs may be long gone. What it maps, or what is new, is not. */
uint64_t census_usage_bytes(const struct hw_resident *resident, uint64_t shmem_risen_bytes)
{
	return (uint64_t)resident->rss_bytes +
	       MIN((uint64_t)resident->shmem_bytes,
		   MAX((uint64_t)resident->mapped_shmem_bytes, shmem_risen_bytes));
}

static struct member census_make_member(const struct census *census,
					const struct hw_resident *resident)
{
	uint64_t risen_bytes = census->request->shmem_risen_bytes;
	struct member member = {
		.usage_bytes = census_usage_bytes(resident, risen_bytes),
		.growth_bytes = (uint64_t)MIN(resident->growth_bytes, resident->rss_bytes) +
				MIN((uint64_t)resident->shmem_growth_bytes, risen_bytes),
		.rate_bytes_per_s = (uint64_t)resident->rate_bytes_per_s,
		.start_ticks = resident->start_ticks,
		.pid = resident->pid,
		.uid = resident->uid,
		.weight = (uint32_t)(1000 + resident->oom_score_adj),
	};

	member.shmem_bytes = member.usage_bytes - (uint64_t)resident->rss_bytes;
	memcpy(member.name, resident->name, sizeof(member.name));
	return member;
}

static uint64_t census_rank(const struct member *member)
{
	return rank_bytes(member->usage_bytes, member->growth_bytes) / 1000 * member->weight;
}

static void census_join(struct group *group, const struct member *member)
{
	group->processes++;
	group->usage_bytes += member->usage_bytes;
	group->growth_bytes += member->growth_bytes;
	if (census_rank(member) >= census_rank(&group->largest))
		group->largest = *member;
	if (member->growth_bytes > member->usage_bytes / RANK_SIZE_DIVISOR &&
	    census_rank(member) >= census_rank(&group->grower))
		group->grower = *member;
}

/* Many small growers are the cause, even beside an idle process that outranks each of them. */
static struct suspect census_make_suspect(const struct group *group, enum guard_unit unit)
{
	const struct member *lead = &group->largest;
	struct suspect suspect;

	if (group->grower.pid &&
	    rank_is_growing(lead->usage_bytes,
			    saturating_sub(group->growth_bytes, lead->growth_bytes)) &&
	    !rank_is_growing(lead->usage_bytes, lead->growth_bytes))
		lead = &group->grower;

	suspect = (struct suspect){ .unit = unit,
				    .group = group->id,
				    .processes = group->processes,
				    .usage_bytes = group->usage_bytes,
				    .growth_bytes = group->growth_bytes,
				    .pid = lead->pid,
				    .start_ticks = lead->start_ticks,
				    .uid = lead->uid,
				    .own_usage_bytes = lead->usage_bytes,
				    .own_growth_bytes = lead->growth_bytes,
				    .own_shmem_bytes = lead->shmem_bytes,
				    .rate_bytes_per_s = lead->rate_bytes_per_s,
				    .weight = lead->weight };
	memcpy(suspect.name, lead->name, sizeof(lead->name));
	return suspect;
}

static void census_shortlist(const struct census *census, const struct suspect *suspect)
{
	struct census_result *result = census->result;
	uint64_t total_bytes = census->request->total_bytes;
	int64_t score = rank_score(suspect, total_bytes);
	size_t place = result->count;

	while (place && rank_score(&result->suspects[place - 1], total_bytes) < score)
		place--;
	if (place == CENSUS_SUSPECTS)
		return;

	result->count = MIN(result->count + 1, CENSUS_SUSPECTS);
	memmove(&result->suspects[place + 1], &result->suspects[place],
		(result->count - 1 - place) * sizeof(*suspect));
	result->suspects[place] = *suspect;
}

static void census_shortlist_alone(const struct census *census, const struct member *member,
				   bool preferred, bool avoided)
{
	struct group alone = { 0 };
	struct suspect suspect;

	census_join(&alone, member);
	suspect = census_make_suspect(&alone, UNIT_PROCESS);
	suspect.preferred = preferred && !avoided;
	suspect.avoided = avoided && !preferred;
	census_shortlist(census, &suspect);
}

static struct group *census_find_group(struct census *census, const struct hw_resident *resident)
{
	uint64_t id = resident->reaper ?: resident->cgroup_id;

	for (uint64_t probe = 0; probe < GROUP_PROBES; probe++) {
		struct group *group =
			&census->groups[(id * UINT64_C(0x9e3779b97f4a7c15) / GIB + probe) %
					GROUPS_MAX];

		if (!group->id)
			*group = (struct group){ .id = id, .is_job = resident->reaper };
		if (group->id == id && group->is_job == !!resident->reaper)
			return group;
	}
	return NULL;
}

static void census_visit(void *context, const struct hw_resident *resident)
{
	struct census *census = context;
	const struct census_patterns *patterns = &census->request->patterns;
	struct member member = census_make_member(census, resident);
	bool ignored, preferred, avoided;
	struct group *group;

	if (resident->outside || resident->exiting || resident->condemned)
		return;

	ignored = census_matches(patterns->ignore, resident->name);
	preferred = census_matches(patterns->prefer, resident->name);
	avoided = census_matches(patterns->avoid, resident->name);
	if (ignored)
		probe_mark(census->request->probe, (pid_t)resident->pid, resident->start_ticks,
			   HW_HOST_NO_LINE);

	census->result->processes++;
	/* Any of an untracked process may be growth, so there is no time to wait and see. */
	census->result->growth_bytes +=
		resident->untracked ? member.usage_bytes : member.growth_bytes;
	group = census_find_group(census, resident);
	if (group)
		group->shielded |= resident->excluded || ignored || avoided ||
				   (resident->has_terminal && !group->is_job);
	if (resident->excluded || ignored)
		return;

	if (!group || avoided || (preferred && !group->is_job))
		census_shortlist_alone(census, &member, preferred, avoided);
	else
		census_join(group, &member);
}

/* Only now is /proc read, and only for the few. It can only lower a suspect's rank. */
static void census_identify(const struct census_request *request, struct suspect *suspect)
{
	struct process runner;

	unit_read_cgroup(request->proc_fd, (pid_t)suspect->pid, suspect->cgroup);
	if (suspect->unit == UNIT_SERVICE)
		suspect->unit = suspect->group == request->cgroup_id ?
					UNIT_PROCESS :
					unit_of_cgroup(suspect->cgroup);
	else if (suspect->unit == UNIT_JOB &&
		 unit_find_runner(request->proc_fd, (pid_t)suspect->group, &runner))
		suspect->unit = UNIT_PROCESS;
}

int census_take(struct census *census, const struct census_request *request,
		struct census_result *result)
{
	int err;

	memset(census->groups, 0, sizeof(census->groups));
	memset(result, 0, sizeof(*result));
	census->request = request;
	census->result = result;
	err = probe_for_each_resident(request->probe, census_visit, census);

	for (const struct group *group = census->groups; group < census->groups + GROUPS_MAX;
	     group++) {
		struct suspect suspect;

		if (!group->processes)
			continue;

		suspect = census_make_suspect(group, group->shielded ? UNIT_PROCESS :
						     group->is_job   ? UNIT_JOB :
								       UNIT_SERVICE);
		census_shortlist(census, &suspect);
	}

	for (size_t i = 0; i < result->count; i++)
		census_identify(request, &result->suspects[i]);
	return err;
}
