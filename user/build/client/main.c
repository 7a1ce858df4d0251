/*
 * hw-step PATH ARGV...
 * The client as the loader's hook runs it. It needs only libc, because it starts once for each
 * step, and thousands may wait at a time.
 */
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "build/client/client.h"

/* For a script, the kernel has already put the interpreter and the script's path into argv. */
static const char *main_find_program(const char *path, char *const *argv)
{
	char start[3];

	if (!file_read(AT_FDCWD, path, start, sizeof(start)) && !strcmp(start, "#!"))
		path = argv[0];

	/* The kernel has not searched PATH for this name, so neither may the client. */
	return strchr(path, '/') ? path : text_format("./%s", path) ?: path;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return log_fail(
			CLIENT_EXIT_OWN_ERROR,
			"hw-step is run by 'highwater build'. See 'highwater submit --help'");

	return client_run(&(struct client_options){ .program = main_find_program(argv[1], argv + 2),
						    .found_as = argv[1],
						    .argv = argv + 2 });
}
