#include "doctor/brake_test.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "host/process.h"

/* Enough to reach the backstop, which is half the margin past the cap. */
#define GROWTH_BYTES (3 * BRAKE_TEST_CAP_BYTES)
#define MARGIN_BYTES (2 * BRAKE_TEST_CAP_BYTES)
#define LOOK_INTERVAL_US 1000

static void brake_test_grow(volatile uint64_t *touched_bytes)
{
	volatile char *block = mmap(NULL, GROWTH_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (; block != MAP_FAILED && *touched_bytes < GROWTH_BYTES;
	     *touched_bytes += (uint64_t)getpagesize())
		block[*touched_bytes] = 1;
}

/* The event loop does not run during this test, so nothing releases the child once it is braked. */
static int brake_test_watch_child(int proc_fd, struct brake_test *result, uint64_t *touched_bytes)
{
	struct process process = { 0 };
	pid_t child = fork();

	if (child < 0)
		return last_error();
	if (!child) {
		brake_test_grow(touched_bytes);
		_exit(0);
	}

	while (!process_read_pid(proc_fd, child, &process) && !process.traced && !process.stopped &&
	       !process.zombie_leader)
		usleep(LOOK_INTERVAL_US);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	result->was_parked = process.traced;
	return process.traced || process.stopped ? 0 : -ERANGE;
}

static void brake_test_ignore(UNUSED void *context, UNUSED struct observation observation)
{
}

int brake_test_run(struct sensor *sensor, int proc_fd, struct brake_test *result)
{
	CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
	uint64_t *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int err;

	if (shared == MAP_FAILED)
		return last_error();

	err = sd_event_new(&loop) ?:
				    sensor_start(sensor, loop, MARGIN_BYTES, brake_test_ignore, NULL);
	if (!err)
		sensor_adopt(sensor, 0, getpid());
	if (!err) {
		sensor_begin(
			sensor, 0,
			&(struct sensor_attempt){ .job = 1, .cap_bytes = BRAKE_TEST_CAP_BYTES });
		err = brake_test_watch_child(proc_fd, result, shared);
		sensor_disown(sensor, 0);
	}
	result->touched_bytes = *shared;
	munmap(shared, sizeof(*shared));
	return err;
}
