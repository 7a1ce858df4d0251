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

struct scan {
	const struct scan_request *request;
	struct scan_result *result;
	struct group groups[GROUPS_MAX];
};

struct scan *scan_new(void)
{
	return calloc(1, sizeof(struct scan));
}

bool scan_matches(const regex_t *pattern, const char *name)
{
	return pattern && !regexec(pattern, name, 0, NULL, 0);
}

/* Files that it has written to tmpfs may be long gone. What it maps, or what is new, is not. */
uint64_t scan_usage_bytes(const struct hw_process_info *info, uint64_t shmem_risen_bytes)
{
	return (uint64_t)info->rss_bytes +
	       MIN((uint64_t)info->shmem_bytes,
		   MAX((uint64_t)info->mapped_shmem_bytes, shmem_risen_bytes));
}

static struct member scan_make_member(const struct scan *scan, const struct hw_process_info *info)
{
	uint64_t risen_bytes = scan->request->shmem_risen_bytes;
	struct member member = {
		.usage_bytes = scan_usage_bytes(info, risen_bytes),
		.growth_bytes = (uint64_t)MIN(info->growth_bytes, info->rss_bytes) +
				MIN((uint64_t)info->shmem_growth_bytes, risen_bytes),
		.rate_bytes_per_s = (uint64_t)info->rate_bytes_per_s,
		.start_ticks = info->start_ticks,
		.pid = info->pid,
		.uid = info->uid,
		.weight = (uint32_t)(1000 + info->oom_score_adj),
	};

	member.shmem_bytes = member.usage_bytes - (uint64_t)info->rss_bytes;
	memcpy(member.name, info->name, sizeof(member.name));
	return member;
}

static uint64_t scan_rank(const struct member *member)
{
	return rank_bytes(member->usage_bytes, member->growth_bytes) / 1000 * member->weight;
}

static void scan_join(struct group *group, const struct member *member)
{
	group->processes++;
	group->usage_bytes += member->usage_bytes;
	group->growth_bytes += member->growth_bytes;
	if (scan_rank(member) >= scan_rank(&group->largest))
		group->largest = *member;
	if (member->growth_bytes > member->usage_bytes / RANK_SIZE_DIVISOR &&
	    scan_rank(member) >= scan_rank(&group->grower))
		group->grower = *member;
}

/* Many small growers are the cause, even beside an idle process that outranks each of them. */
static struct candidate scan_make_candidate(const struct group *group, enum victim_kind unit)
{
	const struct member *lead = &group->largest;
	struct candidate candidate;

	if (group->grower.pid &&
	    rank_is_growing(lead->usage_bytes,
			    saturating_sub(group->growth_bytes, lead->growth_bytes)) &&
	    !rank_is_growing(lead->usage_bytes, lead->growth_bytes))
		lead = &group->grower;

	candidate = (struct candidate){ .unit = unit,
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
	memcpy(candidate.name, lead->name, sizeof(lead->name));
	return candidate;
}

static void scan_shortlist(const struct scan *scan, const struct candidate *candidate)
{
	struct scan_result *result = scan->result;
	uint64_t total_bytes = scan->request->total_bytes;
	int64_t score = rank_score(candidate, total_bytes);
	size_t place = result->count;

	while (place && rank_score(&result->candidates[place - 1], total_bytes) < score)
		place--;
	if (place == SCAN_CANDIDATES)
		return;

	result->count = MIN(result->count + 1, SCAN_CANDIDATES);
	memmove(&result->candidates[place + 1], &result->candidates[place],
		(result->count - 1 - place) * sizeof(*candidate));
	result->candidates[place] = *candidate;
}

static void scan_shortlist_alone(const struct scan *scan, const struct member *member,
				 bool preferred, bool avoided)
{
	struct group alone = { 0 };
	struct candidate candidate;

	scan_join(&alone, member);
	candidate = scan_make_candidate(&alone, VICTIM_PROCESS);
	candidate.preferred = preferred && !avoided;
	candidate.avoided = avoided && !preferred;
	scan_shortlist(scan, &candidate);
}

static struct group *scan_find_group(struct scan *scan, const struct hw_process_info *info)
{
	uint64_t id = info->reaper ?: info->cgroup_id;

	for (uint64_t bpf = 0; bpf < GROUP_PROBES; bpf++) {
		struct group *group =
			&scan->groups[(id * UINT64_C(0x9e3779b97f4a7c15) / GIB + bpf) % GROUPS_MAX];

		if (!group->id)
			*group = (struct group){ .id = id, .is_job = info->reaper };
		if (group->id == id && group->is_job == !!info->reaper)
			return group;
	}
	return NULL;
}

static void scan_visit(void *context, const struct hw_process_info *info)
{
	struct scan *scan = context;
	const struct scan_patterns *patterns = &scan->request->patterns;
	struct member member = scan_make_member(scan, info);
	bool ignored, preferred, avoided;
	struct group *group;

	if (info->outside || info->exiting || info->condemned)
		return;

	ignored = scan_matches(patterns->ignore, info->name);
	preferred = scan_matches(patterns->prefer, info->name);
	avoided = scan_matches(patterns->avoid, info->name);
	if (ignored)
		daemon_bpf_mark(scan->request->bpf, (pid_t)info->pid, info->start_ticks,
				HW_HOST_NO_LINE);

	scan->result->processes++;
	/* Any of an untracked process may be growth, so there is no time to wait and see. */
	scan->result->growth_bytes += info->untracked ? member.usage_bytes : member.growth_bytes;
	group = scan_find_group(scan, info);
	if (group)
		group->shielded |= info->excluded || ignored || avoided ||
				   (info->has_terminal && !group->is_job);
	if (info->excluded || ignored)
		return;

	if (!group || avoided || (preferred && !group->is_job))
		scan_shortlist_alone(scan, &member, preferred, avoided);
	else
		scan_join(group, &member);
}

/* Only now is /proc read, and only for the few. It can only lower a candidate's rank. */
static void scan_identify(const struct scan_request *request, struct candidate *candidate)
{
	struct process runner;

	unit_read_cgroup(request->proc_fd, (pid_t)candidate->pid, candidate->cgroup);
	if (candidate->unit == VICTIM_SERVICE)
		candidate->unit = candidate->group == request->cgroup_id ?
					  VICTIM_PROCESS :
					  unit_of_cgroup(candidate->cgroup);
	else if (candidate->unit == VICTIM_JOB &&
		 unit_find_runner(request->proc_fd, (pid_t)candidate->group, &runner))
		candidate->unit = VICTIM_PROCESS;
}

int scan_take(struct scan *scan, const struct scan_request *request, struct scan_result *result)
{
	int err;

	memset(scan->groups, 0, sizeof(scan->groups));
	memset(result, 0, sizeof(*result));
	scan->request = request;
	scan->result = result;
	err = daemon_bpf_for_each_process(request->bpf, scan_visit, scan);

	for (const struct group *group = scan->groups; group < scan->groups + GROUPS_MAX; group++) {
		struct candidate candidate;

		if (!group->processes)
			continue;

		candidate = scan_make_candidate(group, group->shielded ? VICTIM_PROCESS :
						       group->is_job   ? VICTIM_JOB :
									 VICTIM_SERVICE);
		scan_shortlist(scan, &candidate);
	}

	for (size_t i = 0; i < result->count; i++)
		scan_identify(request, &result->candidates[i]);
	return err;
}
