#include "cli/start.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>

#include "base/util.h"

void start_prepare_process(void)
{
	int fd;

	/*
	 * Open /dev/null on any closed standard descriptor, or one of our files could become
	 * stdout.
	 */
	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_close(&fd);

	signal(SIGCHLD, SIG_DFL);
	setlocale(LC_CTYPE, "C.UTF-8");
}
