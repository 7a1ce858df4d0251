#include "daemon/sensor/brake.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

/* Runs on the parking thread. A process that refuses parking is left to BPF's SIGSTOP. */
static void daemon_brake_on_event(void *context, enum parking_event event,
				  const struct parking_target *target)
{
	struct daemon_brake *brake = context;

	if (event == PARKING_PARKED && target->group == HW_GROUP_BRAKED)
		__atomic_fetch_add(&brake->parks, 1, __ATOMIC_SEQ_CST);
	/* The log may block, so the main thread writes the line. */
	if (event == PARKING_DISTURBED)
		__atomic_store_n(&brake->disturbed_pid, target->pid, __ATOMIC_SEQ_CST);
}

int daemon_brake_open(struct daemon_brake *brake, const struct daemon_bpf *bpf, int proc_fd)
{
	const struct parking_config config = { .proc_fd = proc_fd,
					       .ring_fd = daemon_bpf_parks_fd(bpf),
					       .late_bytes = &daemon_bpf_host(bpf)->late_bytes,
					       .report = daemon_brake_on_event,
					       .context = brake };
	int err;

	*brake = (struct daemon_brake){ .bpf = bpf, .resumer.proc_fd = proc_fd };
	err = parking_open(&config, &brake->parking);
	brake->resumer.parking = brake->parking;
	return err;
}

void daemon_brake_close(struct daemon_brake *brake)
{
	brake->resumer.parking = NULL;
	parking_close(TAKE(brake->parking));
}

uint64_t daemon_brake_parks(const struct daemon_brake *brake)
{
	return __atomic_load_n(&brake->parks, __ATOMIC_SEQ_CST);
}

void daemon_brake_log_disturbed(struct daemon_brake *brake)
{
	pid_t pid = __atomic_exchange_n(&brake->disturbed_pid, 0, __ATOMIC_SEQ_CST);

	if (pid)
		log_line(LOG_LEVEL_INFO,
			 "parking has cut short a system call of pid %d, which may notice it", pid);
}

struct tally {
	struct daemon_brake *brake;
	uint64_t now_ns;
};

static void daemon_brake_tally_one(void *context, pid_t pid, const struct hw_pause *note)
{
	const struct tally *tally = context;
	struct daemon_brake *brake = tally->brake;
	uint64_t ns = saturating_sub(tally->now_ns, MAX(note->since_ns, brake->tallied_ns));
	struct pause_list *list = &brake->pauses;
	struct pause *pause = list->all;

	brake->paused_ns += ns;
	while (pause < list->all + list->count && pause->pid != (uint64_t)pid)
		pause++;
	if (pause == list->all + PAUSES_MAX)
		return;

	if (pause == list->all + list->count) {
		list->count++;
		*pause = (struct pause){ .pid = (uint64_t)pid, .uid = note->uid };
		memcpy(pause->name, note->name, sizeof(note->name));
	}
	pause->duration_ns += ns;
	pause->was_suspended |= note->suspended != 0;
}

void daemon_brake_tally(struct daemon_brake *brake)
{
	struct tally tally = { brake, clock_now_ns() };

	paused_for_each(daemon_bpf_paused_fd(brake->bpf), daemon_brake_tally_one, &tally);
	brake->tallied_ns = tally.now_ns;
}

void daemon_brake_release(struct daemon_brake *brake, pid_t pid)
{
	paused_resume(daemon_bpf_paused_fd(brake->bpf), &brake->resumer, pid);
	parking_release_process(brake->parking, pid);
}

void daemon_brake_hand_over(struct daemon_brake *brake, const struct process *process,
			    uint32_t group)
{
	struct hw_pause note;

	parking_hold_process(brake->parking, process->pid, group);
	parking_regroup_process(brake->parking, process->pid, group);
	if (!bpf_map_lookup_and_delete_elem(daemon_bpf_paused_fd(brake->bpf), &process->pid,
					    &note) &&
	    note.suspended)
		process_signal(brake->resumer.proc_fd, process, SIGCONT);
}

static void daemon_brake_release_parked(struct daemon_brake *brake)
{
	brake->released_parks = daemon_brake_parks(brake);
	parking_release_group(brake->parking, HW_GROUP_BRAKED);
}

void daemon_brake_release_all(struct daemon_brake *brake)
{
	daemon_brake_tally(brake);
	__atomic_store_n(&daemon_bpf_host(brake->bpf)->late_bytes, 0, __ATOMIC_RELAXED);
	paused_resume_all(daemon_bpf_paused_fd(brake->bpf), &brake->resumer);
	daemon_brake_release_parked(brake);
}

void daemon_brake_release_late(struct daemon_brake *brake)
{
	if (daemon_brake_parks(brake) != brake->released_parks &&
	    !paused_has_any(daemon_bpf_paused_fd(brake->bpf)))
		daemon_brake_release_parked(brake);
	resume_late_parents(&brake->resumer);
}
