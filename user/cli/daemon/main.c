/* Turns the daemon's result into its exit status. */
#include "base/log.h"
#include "cli/daemon/command.h"
#include "cli/start.h"

int main(int argc, char **argv)
{
	start_prepare_process();
	log_set_error_prefix("highwaterd: ");
	return daemon_command(argc, argv) || start_flush_stdout() ? EXIT_FAILURE : EXIT_SUCCESS;
}
