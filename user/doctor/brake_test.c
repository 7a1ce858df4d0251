#include "doctor/brake_test.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define GROWTH_BYTES (3 * BRAKE_TEST_CAP_BYTES)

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

/* Nobody reads the sensor's alarms during this test, so only BPF can stop the child. */
static int brake_test_watch_child(uint64_t *touched_bytes)
{
	pid_t child = fork();
	int status = 0;

	if (child < 0)
		return last_error();
	if (!child) {
		brake_test_grow(touched_bytes);
		_exit(0);
	}

	if (waitpid(child, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
		return -ERANGE;

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return WSTOPSIG(status) == SIGSTOP ? 0 : -EINTR;
}

static void brake_test_ignore(UNUSED void *context, UNUSED struct observation observation)
{
}

int brake_test_run(struct sensor *sensor, uint64_t *touched_bytes)
{
	CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
	uint64_t *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int err;

	if (shared == MAP_FAILED)
		return last_error();

	err = sd_event_new(&loop) ?:
				    sensor_start(sensor, loop, GROWTH_BYTES, brake_test_ignore, NULL);
	err = err ?: sensor_adopt(sensor, 0, getpid());
	if (!err) {
		sensor_begin(sensor, 0, 1, BRAKE_TEST_CAP_BYTES);
		err = brake_test_watch_child(shared);
		sensor_disown(sensor, 0);
	}
	*touched_bytes = *shared;
	munmap(shared, sizeof(*shared));
	return err;
}
