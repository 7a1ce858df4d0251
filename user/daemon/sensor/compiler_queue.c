#include "daemon/sensor/compiler_queue.h"

#include "base/clock.h"
#include "base/file.h"
#include "daemon/sensor/runners.h"
#include "rules/rewindable.h"

/* A rewind's job number has the pid above this many bits, and the group for parking below. */
#define GROUP_BITS 32

static const struct strings no_patterns;

static int compiler_queue_proc_fd(const struct compiler_queue *queue)
{
	return queue->scanner->processes.proc_fd;
}

int compiler_queue_open(struct compiler_queue *queue, const struct scanner *scanner,
			struct daemon_brake *brake)
{
	*queue = (struct compiler_queue){ .scanner = scanner, .brake = brake };
	if (rewind_obstacle(brake->parking))
		return 0;

	/* Each rewound process takes two descriptors. */
	file_raise_limit();
	return rewinder_open(&(struct rewinder_config){ .parking = brake->parking,
							.proc_fd = compiler_queue_proc_fd(queue),
							.patterns = &no_patterns,
							.acts_as_owner = true },
			     &queue->rewinder);
}

void compiler_queue_close(struct compiler_queue *queue)
{
	if (queue->is_holding)
		daemon_bpf_hold_no_name(queue->brake->bpf);
	rewinder_close(TAKE(queue->rewinder));
	free(TAKE(queue->list.all));
}

static struct compiler *compiler_queue_find(const struct compiler_queue *queue, uint64_t pid)
{
	for (size_t i = 0; i < queue->list.count; i++) {
		if (queue->list.all[i].pid == pid)
			return &queue->list.all[i];
	}
	return NULL;
}

/* The operator's exemptions hold here too, and a runner looks after its own compilers. */
static bool compiler_queue_may_touch(const struct compiler_queue *queue,
				     const struct hw_process_info *info)
{
	const struct scanner *scanner = queue->scanner;
	size_t cgroup = cgroup_list_find(&scanner->cgroups, info->cgroup_id);
	struct process runner;

	return !info->excluded && !info->outside && !info->is_fork &&
	       !process_filters_ignore(&scanner->processes.filters, info->name, info->uid) &&
	       (cgroup == ID_MAP_NONE || !scanner->scan.cgroups[cgroup].raw.never_pauses) &&
	       (!info->reaper ||
		runners_find(compiler_queue_proc_fd(queue), (pid_t)info->reaper, &runner));
}

static enum rewindable_kind compiler_queue_read_kind(const struct compiler_queue *queue,
						     uint32_t pid)
{
	char name[32], path[PATH_MAX] = "";

	snprintf(name, sizeof(name), "%u/exe", pid);
	return readlinkat(compiler_queue_proc_fd(queue), name, path, sizeof(path) - 1) < 0 ?
		       REWINDABLE_UNKNOWN :
		       rewindable_find_kind(path);
}

static struct compiler *compiler_queue_add(struct compiler_queue *queue,
					   const struct hw_process_info *info)
{
	enum rewindable_kind kind = compiler_queue_read_kind(queue, info->pid);
	struct compiler_list *list = &queue->list;

	if (!kind || list->count == COMPILERS_MAX || !compiler_queue_may_touch(queue, info))
		return NULL;

	list->all[list->count] = (struct compiler){ .pid = info->pid,
						    .start_ticks = info->start_ticks,
						    .worked_ns = list->now_ns,
						    .is_linker = kind == REWINDABLE_LINKER };
	return &list->all[list->count++];
}

static void compiler_queue_release(void *context, struct compiler *compiler)
{
	struct compiler_queue *queue = context;

	rewinder_release(queue->rewinder, (pid_t)compiler->pid);
	parking_release_process(queue->brake->parking, (pid_t)compiler->pid);
	compiler->state = COMPILER_RUNNING;
	compiler->worked_ns = queue->list.now_ns;
}

static void compiler_queue_note_largest(struct compiler_queue *queue,
					const struct compiler *compiler,
					const struct hw_process_info *info)
{
	size_t cgroup = cgroup_list_find(&queue->scanner->cgroups, info->cgroup_id);

	queue->largest = (struct candidate){ .pid = info->pid,
					     .start_ticks = info->start_ticks,
					     .uid = info->uid,
					     .processes = 1,
					     .weight = (uint64_t)(1000 + info->oom_score_adj),
					     .usage_bytes = compiler->usage_bytes };
	memcpy(queue->largest.name, info->name, sizeof(info->name));
	if (cgroup != ID_MAP_NONE)
		scan_cgroup_path(&queue->scanner->scan, cgroup, queue->largest.cgroup);
}

/* One that the brake holds would be working. */
static void compiler_queue_measure(struct compiler_queue *queue, struct compiler *compiler,
				   const struct hw_process_info *info)
{
	clockid_t clock;
	uint64_t cpu_ns = clock_getcpuclockid((pid_t)info->pid, &clock) ? 0 : clock_read_ns(clock);

	if (cpu_ns > compiler->cpu_ns || info->paused)
		compiler->worked_ns = queue->list.now_ns;
	compiler->cpu_ns = MAX(compiler->cpu_ns, cpu_ns);
	compiler->usage_bytes = (uint64_t)MAX(info->usage_bytes, 0);
	compiler->peak_bytes = MAX(compiler->peak_bytes, compiler->usage_bytes);
	compiler->is_seen = true;
	if (compiler->usage_bytes > queue->largest.usage_bytes)
		compiler_queue_note_largest(queue, compiler, info);
}

/* The processes that BPF has had parked at their exec, for their names alone. */
struct arrivals {
	struct compiler_queue *queue;
	size_t count;
	pid_t pids[HW_ARRIVALS_MAX];
};

/* Takes the process off the list, and returns whether it was there. */
static bool compiler_queue_take_arrival(struct arrivals *arrivals, pid_t pid)
{
	size_t before = arrivals->count;

	for (size_t i = arrivals->count; i--;) {
		if (arrivals->pids[i] == pid)
			arrivals->pids[i] = arrivals->pids[--arrivals->count];
	}
	return arrivals->count < before;
}

static bool compiler_queue_has_arrival(const struct arrivals *arrivals, pid_t pid)
{
	for (size_t i = 0; i < arrivals->count; i++) {
		if (arrivals->pids[i] == pid)
			return true;
	}
	return false;
}

static void compiler_queue_visit(void *context, const struct hw_process_info *info)
{
	struct arrivals *arrivals = context;
	struct compiler_queue *queue = arrivals->queue;
	struct compiler *compiler = compiler_queue_find(queue, info->pid);

	if (info->exiting || (compiler && compiler->start_ticks != info->start_ticks))
		return;
	if (!compiler && (info->usage_bytes >= (__s64)COMPILER_LEAST_BYTES ||
			  compiler_queue_has_arrival(arrivals, (pid_t)info->pid)))
		compiler = compiler_queue_add(queue, info);
	if (!compiler)
		return;

	if (compiler_queue_take_arrival(arrivals, (pid_t)info->pid) &&
	    compiler->state == COMPILER_RUNNING) {
		compiler->state = COMPILER_HELD;
		queue->summary.cost.holds++;
	}
	/* A victim must run to act on SIGTERM. */
	if (info->stop && compiler_waits(compiler))
		compiler_queue_release(queue, compiler);
	if (queue->is_holding)
		daemon_bpf_hold_name(queue->brake->bpf, info->name);
	compiler_queue_measure(queue, compiler, info);
}

static void compiler_queue_take_answers(struct compiler_queue *queue)
{
	struct requeue_cost *cost = &queue->summary.cost;
	struct rewind_answer answer;

	while (rewinder_take_answer(queue->rewinder, &answer)) {
		pid_t pid = (pid_t)(answer.job >> GROUP_BITS);
		struct compiler *compiler = compiler_queue_find(queue, (uint64_t)pid);

		if (!compiler || compiler->state != COMPILER_REWINDING) {
			parking_release_process(queue->brake->parking, pid);
		} else if (answer.result == REWIND_DONE) {
			compiler->state = COMPILER_REWOUND;
			compiler->refusals = 0;
			cost->rewinds++;
			cost->lost_cpu_ns += compiler->cpu_ns - compiler->booked_cpu_ns;
			compiler->booked_cpu_ns = compiler->cpu_ns;
		} else {
			compiler->state = COMPILER_PAUSED;
			cost->pauses += answer.result == REWIND_REFUSED && !compiler->refusals;
			compiler->refusals++;
		}
	}
}

static void compiler_queue_forget_ended(struct compiler_list *list)
{
	for (size_t i = list->count; i--;) {
		if (!list->all[i].is_seen && list->all[i].state != COMPILER_REWINDING) {
			compilers_note_end(list, &list->all[i]);
			list->all[i] = list->all[--list->count];
		}
	}
}

void compiler_queue_survey(struct compiler_queue *queue)
{
	struct arrivals arrivals = { .queue = queue };
	struct compiler_list *list = &queue->list;

	/* Most hosts never need the list, and the daemon's memory is locked. */
	if (queue->rewinder && !list->all)
		list->all = calloc(COMPILERS_MAX, sizeof(*list->all));
	if (!list->all)
		return;
	if (!queue->is_holding) {
		*list = (struct compiler_list){ .all = list->all };
		compiler_queue_release_late(queue);
	}

	list->now_ns = clock_now_ns();
	queue->largest = (struct candidate){ 0 };
	compiler_queue_take_answers(queue);
	for (size_t i = 0; i < list->count; i++)
		list->all[i].is_seen = false;
	while (arrivals.count < HW_ARRIVALS_MAX &&
	       !daemon_bpf_take_arrival(queue->brake->bpf, &arrivals.pids[arrivals.count]))
		arrivals.count++;

	if (!daemon_bpf_for_each_process(queue->brake->bpf, compiler_queue_visit, &arrivals))
		compiler_queue_forget_ended(list);
	for (size_t i = 0; i < arrivals.count; i++)
		parking_release_process(queue->brake->parking, arrivals.pids[i]);
	compilers_sort(list);
	compilers_summarize(list, &queue->summary);
}

/* The compiler passes from the brake, which may have suspended it, to the queue's own group. */
static void compiler_queue_rewind(void *context, struct compiler *compiler)
{
	const struct process process = { .pid = (pid_t)compiler->pid,
					 .start_ticks = compiler->start_ticks };
	struct compiler_queue *queue = context;

	daemon_brake_hand_over(queue->brake, &process, HW_GROUP_QUEUED);
	compiler->state = COMPILER_REWINDING;
	if (rewinder_start(queue->rewinder, &process,
			   compiler->pid << GROUP_BITS | HW_GROUP_QUEUED)) {
		compiler->state = COMPILER_PAUSED;
		compiler->refusals++;
	}
}

static void compiler_queue_end_episode(struct compiler_queue *queue)
{
	daemon_bpf_hold_no_name(queue->brake->bpf);
	for (size_t i = 0; i < queue->list.count; i++)
		compiler_queue_release(queue, &queue->list.all[i]);
	parking_release_group(queue->brake->parking, HW_GROUP_QUEUED);
	queue->is_holding = false;
	queue->summary = (struct compiler_summary){ 0 };
}

void compiler_queue_carry_out(struct compiler_queue *queue, const struct daemon_action *action)
{
	if (action->kind == DAEMON_REQUEUE)
		queue->is_holding = true;
	else if (action->kind == DAEMON_YIELD)
		compilers_choose_yielders(&queue->list, action->compiler_bytes,
					  compiler_queue_rewind, queue);
	else if (action->kind == DAEMON_ADMIT)
		compilers_choose_next(&queue->list, action->compiler_bytes, compiler_queue_release,
				      queue);
	else
		compiler_queue_end_episode(queue);
}

void compiler_queue_release_late(struct compiler_queue *queue)
{
	pid_t pid;

	while (!daemon_bpf_take_arrival(queue->brake->bpf, &pid))
		parking_release_process(queue->brake->parking, pid);
}
