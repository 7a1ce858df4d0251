#include "brake/takeover.h"

#include "base/clock.h"

/* A thread in a long system call stops late, and parking first finishes a call that it has cut. */
#define STOP_WAIT_NS (2 * SECOND_NS)
#define STOP_CHECK_US 200

static void takeover_on_report(void *context, enum parking_event event,
			       UNUSED const struct parking_target *target)
{
	struct takeover *takeover = context;

	takeover->was_disturbed |= event == PARKING_DISTURBED;
}

bool takeover_has_ended(const struct takeover *takeover)
{
	struct process now;

	return process_read_pid(takeover->proc_fd, takeover->process.pid, &now) ||
	       now.start_ticks != takeover->process.start_ticks ||
	       (now.zombie_leader && now.threads <= 1);
}

static int takeover_note_parked(struct takeover *takeover)
{
	CLEANUP(process_close_threads) struct thread_reader threads;
	pid_t thread;

	process_open_threads(takeover->proc_fd, takeover->process.pid, &threads);
	while ((thread = process_next_thread(&threads))) {
		enum seize_tracer tracer = seize_find_tracer(takeover->proc_fd, thread);
		pid_t *parked;

		if (tracer == SEIZE_TRACER_NONE)
			continue;
		if (tracer == SEIZE_TRACER_FOREIGN)
			return -EPERM;

		parked = array_make_room(takeover->parked, takeover->parked_count, sizeof(*parked));
		if (!parked)
			return -ENOMEM;

		takeover->parked = parked;
		parked[takeover->parked_count++] = thread;
	}
	return 0;
}

static bool takeover_holds_all(const struct takeover *takeover)
{
	struct process now;

	for (size_t i = 0; i < takeover->held->count; i++) {
		if (!takeover->held->all[i].has_stopped)
			return false;
	}
	return !process_read_pid(takeover->proc_fd, takeover->process.pid, &now) &&
	       now.threads == takeover->held->count;
}

/* ptrace cannot hand a tracee on. So parking must let go first, and may win it back meanwhile. */
int takeover_begin(struct takeover *takeover)
{
	AUTO_FREE struct parked_threads *held = calloc(1, sizeof(*held));
	uint64_t until_ns = clock_now_ns() + STOP_WAIT_NS;
	int err = held ? takeover_note_parked(takeover) : -ENOMEM;

	err = err ?: seize_create_timer(&held->timer);
	if (err)
		return err;

	takeover->config = (struct parking_config){ .proc_fd = takeover->proc_fd,
						    .report = takeover_on_report,
						    .context = takeover };
	held->config = &takeover->config;
	held->obstacle = parking_obstacle(takeover->parking);
	takeover->held = TAKE(held);
	while (!takeover_holds_all(takeover)) {
		if (takeover_has_ended(takeover) || clock_now_ns() > until_ns)
			return -ETIMEDOUT;

		parking_release_process(takeover->parking, takeover->process.pid);
		parked_threads_add_process(takeover->held, takeover->process.pid, 0);
		usleep(STOP_CHECK_US);
		parked_threads_collect(takeover->held);
	}
	return 0;
}

void takeover_give_back(struct takeover *takeover, uint32_t group)
{
	if (!takeover->held)
		return;

	parked_threads_end(takeover->held);
	for (size_t i = 0; i < takeover->parked_count; i++)
		parking_park(takeover->parking,
			     &(struct parking_target){ .pid = takeover->process.pid,
						       .thread = takeover->parked[i],
						       .group = group,
						       .even_if_asleep = true });
}

void takeover_free(struct takeover *takeover)
{
	if (takeover->held)
		timer_delete(takeover->held->timer);
	free(TAKE(takeover->held));
	free(TAKE(takeover->parked));
}
