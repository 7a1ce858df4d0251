/*
 * Begins the incident of each victim: of a stop, of a stop that a dry run would have made, and of a
 * kill by the kernel. It finds the victim's curve, and has the helper gather the rest.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/loop.h"
#include "daemon/messages.h"
#include "daemon/policy/lines.h"
#include "host/keyfile.h"

/* With next to no memory left, a stop waits only for what takes the helper no time. */
#define CRITICAL_PATIENCE_NS (20 * MS_NS)

/* A slower victim would not take its next step of growth within the patience. */
#define PARKS_SOON_BYTES_PER_S (8 * MIB)

/* A dry run chooses the same victim for as long as the shortage lasts. That is one incident. */
#define SAME_SHORTAGE_NS (60 * SECOND_NS)

/* A victim that is stuck in the kernel is recorded after this long, without its arguments. */
#define OOM_PATIENCE_NS SECOND_NS

static uint64_t victim_details_process_key(const struct candidate *victim)
{
	return scan_process_key(
		&(struct process_record){ .pid = victim->pid, .start_ticks = victim->start_ticks });
}

static bool victim_details_is_repeat(struct daemon *daemon, const struct candidate *victim)
{
	uint64_t key = victim->processes > 1 ? victim->group : victim_details_process_key(victim);
	struct dry_victim *entry = daemon->dry_victims;
	uint64_t now_ns = clock_now_ns();
	bool is_repeat;

	for (size_t i = 1; i < ARRAY_SIZE(daemon->dry_victims) && entry->key != key; i++) {
		if (daemon->dry_victims[i].key == key ||
		    daemon->dry_victims[i].chosen_ns < entry->chosen_ns)
			entry = &daemon->dry_victims[i];
	}
	is_repeat = entry->key == key && now_ns - entry->chosen_ns < SAME_SHORTAGE_NS;
	*entry = (struct dry_victim){ key, now_ns };
	return is_repeat;
}

/* Where no one process has most of the victim's memory, its cgroup stands for it. */
static void victim_details_find_curve(const struct scanner *scanner, const struct candidate *victim,
				      struct victim_details *details)
{
	const struct scan *scan = &scanner->scan;
	size_t index = scan_find_process(scan, victim->pid);
	struct curve_point last = { scanner->curves.scanned_ns, victim->own_usage_bytes };
	uint64_t age_ns = index == ID_MAP_NONE ? UINT64_MAX : scan->processes[index].raw.age_ns;
	uint64_t key = victim_details_process_key(victim);

	for (size_t i = 0; i < scan->cgroup_count; i++) {
		if (scan->cgroups[i].id != victim->group ||
		    victim->own_usage_bytes >= victim->usage_bytes / 2)
			continue;

		details->curve_is_cgroups = true;
		key = scan_cgroup_key(&scan->cgroups[i]);
		last.usage_bytes = scan->cgroups[i].figures.usage_bytes;
		age_ns = UINT64_MAX;
	}
	details->curve = curves_find(&scanner->curves, key, age_ns, last);
}

/*
 * A victim in one long system call cannot be parked, and grows for as long as the stop waits. So
 * nothing is gathered from it, and its command line is the copy that BPF has made.
 */
static bool victim_details_is_in_call(const struct daemon *daemon, const struct candidate *victim,
				      struct hw_command *command)
{
	struct hw_paused_call call;
	struct process thread;

	if (daemon_bpf_read_paused_call(daemon->sensor.bpf, &call) || call.pid != victim->pid ||
	    call.start_ticks != victim->start_ticks ||
	    process_read_pid(daemon->sensor.config.bpf.proc_fd, (pid_t)call.thread, &thread) ||
	    thread.traced || thread.stopped)
		return false;

	*command = call.command;
	return true;
}

/*
 * The policy may choose a fast grower just short of the line, where nothing has parked it yet. The
 * line then comes forward, until the stop's own grant.
 */
static struct parked_registers victim_details_read_thread(struct daemon *daemon,
							  const struct candidate *victim,
							  struct patience *patience)
{
	const struct parking_target target = { .pid = (pid_t)victim->pid };
	struct daemon_sensor *sensor = &daemon->sensor;
	struct parked_registers thread =
		parking_read_registers(sensor->brake.parking, target, patience);

	if (thread.thread || sensor->rules.never_brakes || victim->memory != MEMORY_ANONYMOUS ||
	    victim->rate_bytes_per_s < PARKS_SOON_BYTES_PER_S)
		return thread;

	daemon_sensor_brake_now(sensor);
	while (!thread.thread && patience_lasts(patience, target.pid)) {
		usleep(PATIENCE_STEP_NS / US_NS);
		thread = parking_read_registers(sensor->brake.parking, target, patience);
	}
	return thread;
}

void victim_details_begin_stop(struct daemon *daemon, const struct daemon_action *stop)
{
	const struct candidate *victim = &stop->candidate;
	struct evidence_request *request = &daemon->evidence_request;
	struct victim_details *details = &daemon->details;
	bool is_critical = lines_are_critical(&daemon->policy, &stop->room);
	struct patience patience = {
		.proc_fd = daemon->sensor.config.bpf.proc_fd,
		.until_ns = clock_now_ns() + (is_critical ? CRITICAL_PATIENCE_NS : PATIENCE_NS)
	};

	fd_close(&details->evidence_fd);
	*details = (struct victim_details){ .evidence_fd = -1 };
	if (daemon->policy.config.dry_run && victim_details_is_repeat(daemon, victim))
		return;

	victim_details_find_curve(daemon->sensor.scanner, victim, details);
	*request = (struct evidence_request){ 0 };
	memcpy(request->cgroup, victim->cgroup, sizeof(request->cgroup));
	if (victim_details_is_in_call(daemon, victim, &request->command))
		return;

	request->pid = (pid_t)victim->pid;
	request->thread = victim_details_read_thread(daemon, victim, &patience);
	details->evidence_fd = helper_gather_evidence(&daemon->helper, request);
	if (details->evidence_fd >= 0)
		stack_sample_await(details->evidence_fd, &patience, request->pid);
}

void victim_details_complete(struct daemon *daemon)
{
	if (!daemon->evidence_request.pid)
		daemon->details.evidence_fd =
			helper_gather_evidence(&daemon->helper, &daemon->evidence_request);
}

static struct candidate victim_details_describe_kill(const struct hw_oom_kill *kill)
{
	struct candidate victim = { .processes = 1,
				    .usage_bytes = (uint64_t)kill->usage_bytes,
				    .pid = kill->pid,
				    .start_ticks = kill->start_ticks,
				    .uid = kill->uid,
				    .weight = (uint64_t)(1000 + kill->oom_score_adj),
				    .cgroup = "/" };
	size_t length = 0;

	memcpy(victim.name, kill->name, sizeof(kill->name));
	for (size_t i = HW_OOM_CGROUP_DEPTH; i-- && length < sizeof(victim.cgroup);) {
		if (*kill->cgroups[i])
			length += (size_t)snprintf(victim.cgroup + length,
						   sizeof(victim.cgroup) - length, "/%s",
						   kill->cgroups[i]);
	}
	return victim;
}

static void victim_details_record_kill(struct daemon *daemon, const struct hw_oom_kill *kill)
{
	const struct daemon_action action = { .kind = DAEMON_STOPPED,
					      .reason = DAEMON_KERNEL,
					      .reserve_bytes = lines_reserve_bytes(&daemon->policy),
					      .room = daemon->sensor.meter.room,
					      .candidate = victim_details_describe_kill(kill) };
	struct evidence_request request = { .command = kill->command };
	struct victim_details details = { .limit_bytes = (uint64_t)kill->limit_bytes };
	AUTO_FREE char *text = daemon_message_kernel_kill(&action.candidate, details.limit_bytes);

	memcpy(request.cgroup, action.candidate.cgroup, sizeof(request.cgroup));
	details.evidence_fd = helper_gather_evidence(&daemon->helper, &request);
	details.curve = curves_find(
		&daemon->sensor.scanner->curves, victim_details_process_key(&action.candidate),
		kill->age_ns, (struct curve_point){ kill->time_ns, action.candidate.usage_bytes });
	event_log_stop(daemon, &action, text ?: "");
	store_note_kernel_kill(daemon->store, &action, &details);
	daemon->kernel_kills++;
}

static uint64_t victim_details_count_kills(const struct daemon *daemon)
{
	char text[16 * KIB];

	if (file_read(daemon->setup->sensor.bpf.proc_fd, "vmstat", text, sizeof(text)))
		return UINT64_MAX;

	return keyfile_value(text, "oom_kill");
}

void victim_details_open(struct daemon *daemon)
{
	daemon->details.evidence_fd = -1;
	daemon->earlier_kernel_kills = victim_details_count_kills(daemon);
}

/* The kernel also marks a process that is exiting anyway. Its count of kills leaves those out. */
void victim_details_take_kernel_kills(struct daemon *daemon)
{
	const struct daemon_bpf *bpf = daemon->sensor.bpf;
	uint64_t count = __atomic_load_n(&daemon_bpf_host(bpf)->oom_kills, __ATOMIC_SEQ_CST);
	struct hw_oom_kill kill;

	for (daemon->oom_marks = MAX(daemon->oom_marks, saturating_sub(count, HW_OOM_KILLS));
	     daemon->oom_marks < count; daemon->oom_marks++) {
		if (daemon_bpf_read_oom_kill(bpf, daemon->oom_marks, &kill) ||
		    (!kill.has_run && clock_now_ns() < kill.time_ns + OOM_PATIENCE_NS))
			return;
		if (daemon->earlier_kernel_kills + daemon->kernel_kills <
		    victim_details_count_kills(daemon))
			victim_details_record_kill(daemon, &kill);
	}
}
