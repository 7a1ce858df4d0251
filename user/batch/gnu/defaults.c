#include "batch/gnu/defaults.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "batch/input/command.h"
#include "effects/shell_words.h"
#include "host/process.h"

#define MAX_CONFIG_BYTES (64 * KIB)

static bool gnu_is_shell(const char *name)
{
	static const char *const others[] = { "csh", "tcsh", "fish", "rc" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (!strcmp(name, others[i]))
			return true;
	}
	return shell_is_posix(name);
}

/* The shell of a script keeps its own name as its first argument. A login shell adds a dash. */
static bool gnu_read_shell(int proc_fd, pid_t pid, char *name, size_t size)
{
	char path[32], first[PATH_MAX];

	snprintf(path, sizeof(path), "%d/cmdline", pid);
	file_read(proc_fd, path, first, sizeof(first));
	snprintf(name, size, "%s", basename(first) + (*basename(first) == '-'));
	return gnu_is_shell(name);
}

const char *gnu_find_shell(char *name, size_t size)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct process process = { .parent = getppid() };
	const char *chosen = getenv("PARALLEL_SHELL"), *login = getenv("SHELL");

	if (chosen && *chosen)
		return chosen;

	while (process.parent > 0 && !process_read_pid(proc_fd, process.parent, &process)) {
		if (gnu_read_shell(proc_fd, process.pid, name, size))
			return name;
	}
	return login && gnu_is_shell(basename(login)) ? login : COMMAND_DEFAULT_SHELL;
}

static int gnu_read_config(const char *folder, const char *name, struct strings *words)
{
	AUTO_FREE char *path = folder ? text_format("%s/%s", folder, name) : NULL;
	AUTO_FREE char *text = NULL;
	int err = path ? text_file_read(path, MAX_CONFIG_BYTES, &text) : -ENOENT;

	if (err == -ENOENT || err == -ENOTDIR || err == -EACCES)
		return 0;
	if (err == -EFBIG)
		return log_fail(err, "%s is larger than the limit of 64 KiB", path);

	err = err ?: shell_words_split_flags(text_skip_bom(text), words);
	return err ? log_fail(err, "cannot read %s: %s", path, text_file_explain(err)) : 0;
}

static int gnu_read_shared_configs(struct strings *words)
{
	AUTO_FREE char *folders = strdup(getenv("XDG_CONFIG_DIRS") ?: "");
	int err = 0;

	for (char *rest = folders; !err && rest && *rest;)
		err = gnu_read_config(strsep(&rest, ":"), "parallel/config", words);
	return err;
}

int gnu_read_defaults(struct strings *words)
{
	int err = gnu_read_config("/etc/parallel", "config", words);

	err = err ?: gnu_read_config(getenv("PARALLEL_HOME"), "config", words);
	err = err ?: gnu_read_config(getenv("XDG_CONFIG_HOME"), "parallel/config", words);
	err = err ?: gnu_read_shared_configs(words);
	err = err ?: gnu_read_config(getenv("HOME"), ".parallel/config", words);
	err = err ?: gnu_read_config(getenv("HOME"), ".parallelrc", words);
	if (err)
		return err;

	err = shell_words_split_flags(getenv("PARALLEL") ?: "", words);
	return err ? log_errno(err, "$PARALLEL") : 0;
}
