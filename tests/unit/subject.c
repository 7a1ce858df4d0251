#include "subject.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "host/tree.h"

#define NOBODY 65534

struct subject_memory *subject;
int subject_proc_fd;
static pid_t child;

int subject_setup(UNUSED void **state)
{
	subject = mmap(NULL, sizeof(*subject), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	subject_proc_fd = process_open_proc();
	return 0;
}

int subject_teardown(UNUSED void **state)
{
	if (child) {
		tree_signal(subject_proc_fd, child, SIGKILL);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	child = 0;
	munmap(subject, sizeof(*subject));
	close(subject_proc_fd);
	return 0;
}

pid_t subject_start(int (*body)(void))
{
	child = fork();
	if (!child)
		_exit(body());

	assert_true(child > 0);
	return child;
}

int subject_finish(void)
{
	int status;

	/* __WNOTHREAD, because the parking thread's tracees are not this thread's to wait for. */
	await(waitpid(child, &status, WNOHANG | __WNOTHREAD) == child && !WIFSTOPPED(status));
	child = 0;
	return status;
}

void subject_drop_privilege(void)
{
	if (!geteuid() && setresuid(NOBODY, NOBODY, NOBODY))
		_exit(2);

	prctl(PR_SET_DUMPABLE, 1);
}

int subject_spin(void)
{
	while (!subject->go)
		subject->steps++;

	return 0;
}

char subject_state(pid_t thread)
{
	char name[32], text[256];

	snprintf(name, sizeof(name), "%d/status", thread);
	if (file_read(subject_proc_fd, name, text, sizeof(text)) || !*text)
		return 'X';

	return strstr(text, "\nState:\t")[strlen("\nState:\t")];
}
