/*
 * What a live process was given at its exec, read from the top of its stack. The kernel keeps no
 * copy, so a change is seen only if it adds or removes a string, as setproctitle() and strtok() do.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/strings.h"
#include "host/process.h"

struct exec_image {
	char path[PATH_MAX]; /* as it was given to exec. For a script, the script's */
	struct strings arguments, environment;
	uint64_t uid, euid, gid, egid; /* as the process's own user namespace numbers them */
	bool is_secure;		       /* the exec has raised its privilege */
	uint64_t vdso_address;
};

/*
 * process_fd is from process_open(). Returns -ESTALE if the strings have been rewritten, or if the
 * process has another word size. Free the image after a failure too.
 */
int exec_image_read(int process_fd, const struct process *process, struct exec_image *image);
void exec_image_free(struct exec_image *image);

/* The value of a variable, or NULL. */
const char *exec_image_variable(const struct exec_image *image, const char *name);

/* Opens a path as the process would, in its root and its folder. Returns a negative errno. */
int exec_image_open_path(int process_fd, const char *path, int flags);
int exec_image_stat_path(int process_fd, const char *path, struct stat *file);
