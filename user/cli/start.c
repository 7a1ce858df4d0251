#include "cli/start.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>

#include "base/log.h"

/*
 * A closed standard descriptor gets a stand-in, or one of our files would take its number. Reading
 * or writing the stand-in fails as before, and a command finds the descriptor closed. Only stderr
 * takes writes, because closing that is a common way to ask for silence.
 */
static void start_reserve_standard_fds(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) >= 0)
			continue;

		if (fd == STDERR_FILENO)
			open("/dev/null", O_WRONLY | O_CLOEXEC);
		else
			open("/", O_PATH | O_CLOEXEC);
	}
}

void start_prepare_process(void)
{
	start_reserve_standard_fds();
	signal(SIGCHLD, SIG_DFL);
	setlocale(LC_CTYPE, "C.UTF-8");
}

int start_flush_stdout(void)
{
	return fflush(stdout) || ferror(stdout) ?
		       log_errno(last_error(), "cannot write to stdout") :
		       0;
}
