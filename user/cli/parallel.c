/* highwater parallel, which is also what a link named parallel runs. */
#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "batch/input/command.h"
#include "cli/batch.h"
#include "cli/options.h"
#include "cli/parallel_environment.h"
#include "host/process.h"
#include "version.h"

#define MAX_CONFIG_BYTES (64 * KIB)

static bool parallel_is_shell(const char *name)
{
	static const char *const others[] = { "csh", "tcsh", "fish", "rc" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (!strcmp(name, others[i]))
			return true;
	}
	return shell_is_posix(name);
}

/* The shell of a script keeps its own name as its first argument. A login shell adds a dash. */
static bool parallel_read_shell(int proc_fd, pid_t pid, char *name, size_t size)
{
	char path[32], first[PATH_MAX];

	snprintf(path, sizeof(path), "%d/cmdline", pid);
	file_read(proc_fd, path, first, sizeof(first));
	snprintf(name, size, "%s", basename(first) + (*basename(first) == '-'));
	return parallel_is_shell(name);
}

/* GNU parallel uses the nearest shell among its ancestors. */
static const char *parallel_find_shell(char *name, size_t size)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct process process = { .parent = getppid() };
	const char *chosen = getenv("PARALLEL_SHELL"), *login = getenv("SHELL");

	if (chosen && *chosen)
		return chosen;

	while (process.parent > 0 && !process_read_pid(proc_fd, process.parent, &process)) {
		if (parallel_read_shell(proc_fd, process.pid, name, size))
			return name;
	}
	return login && parallel_is_shell(basename(login)) ? login : COMMAND_DEFAULT_SHELL;
}

/* Splits text in place, at blanks outside quotes. A # before a word starts a comment. */
static int parallel_split_words(char *text, struct strings *words)
{
	int err = 0;

	while (!err && *(text += strspn(text, " \t\r\n"))) {
		char *word = text, *out = text, quote = 0;

		if (*text == '#') {
			text += strcspn(text, "\n");
			continue;
		}

		for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
			if (*text == '\\' && text[1] && quote != '\'')
				*out++ = *++text;
			else if (quote ? *text == quote : *text == '"' || *text == '\'')
				quote = (char)(quote ? 0 : *text);
			else
				*out++ = *text;
		}
		text += !!*text;
		*out = '\0';
		err = strings_add(words, word);
	}
	return err;
}

static int parallel_read_config(const char *folder, const char *name, struct strings *words)
{
	AUTO_FREE char *path = folder ? text_format("%s/%s", folder, name) : NULL;
	AUTO_FREE char *text = NULL;
	int err = path ? text_file_read(path, MAX_CONFIG_BYTES, &text) : -ENOENT;

	if (err == -ENOENT || err == -ENOTDIR || err == -EACCES)
		return 0;
	if (err == -EFBIG)
		return log_fail(err, "%s is larger than the limit of 64 KiB", path);

	err = err ?: parallel_split_words((char *)text_skip_bom(text), words);
	return err ? log_fail(err, "cannot read %s: %s", path, text_file_explain(err)) : 0;
}

static int parallel_read_shared_configs(struct strings *words)
{
	AUTO_FREE char *folders = strdup(getenv("XDG_CONFIG_DIRS") ?: "");
	int err = 0;

	for (char *rest = folders; !err && rest && *rest;)
		err = parallel_read_config(strsep(&rest, ":"), "parallel/config", words);
	return err;
}

/* GNU parallel reads flags from its config files, and then from $PARALLEL. */
static int parallel_read_defaults(struct strings *words)
{
	AUTO_FREE char *variable = strdup(getenv("PARALLEL") ?: "");
	int err = parallel_read_config("/etc/parallel", "config", words);

	err = err ?: parallel_read_config(getenv("PARALLEL_HOME"), "config", words);
	err = err ?: parallel_read_config(getenv("XDG_CONFIG_HOME"), "parallel/config", words);
	err = err ?: parallel_read_shared_configs(words);
	err = err ?: parallel_read_config(getenv("HOME"), ".parallel/config", words);
	err = err ?: parallel_read_config(getenv("HOME"), ".parallelrc", words);
	if (err)
		return err;

	return !variable || parallel_split_words(variable, words) ?
		       log_errno(-ENOMEM, "$PARALLEL") :
		       0;
}

/* These flags ask for what highwater does anyway, except in these combinations. */
static int parallel_check_flags(const struct settings *settings)
{
	const struct batch_settings *batch = &settings->batch;

	if (batch->group.given + batch->ungroup.given + settings->line_buffer.given > 1)
		return log_fail(-EINVAL, "choose one of --group, -u and --line-buffer");
	if (batch->compress.given && batch->results.given)
		return log_fail(-EINVAL, "--compress is not supported with --results");
	if (batch->noswap.given && !settings->pressure.number)
		return log_fail(-EINVAL, "--noswap goes by --pressure, which is turned off");

	return 0;
}

static int parallel_main(const struct settings *settings, char **words)
{
	char name[16];
	const char *shell = settings->batch.shell.text ?: parallel_find_shell(name, sizeof(name));
	int err;

	if (settings->batch.version.given) {
		puts("highwater parallel " HIGHWATER_VERSION
		     ", which takes the arguments of GNU parallel");
		return 0;
	}

	err = parallel_check_flags(settings) ?: parallel_environment_set(settings);
	return err ?: run_batch(settings, words, shell, true);
}

const struct subcommand subcommand_parallel = {
	.name = "parallel",
	.scope = SCOPE_PARALLEL,
	.usage = "[COMMAND...] [::: ITEM...] [:::: FILE...]\n"
		 "--pipe COMMAND...",
	.about =
		"Run a command line of GNU parallel, within a memory budget. A link named parallel does the same.\v"
		"The words of the command are joined and run by the calling shell. A job that is stopped "
		"for memory runs again, so it must be safe to repeat. Remote hosts, SQL and {= =} are "
		"refused.\n\n"
		"Exit status: 0, the number of failed jobs (101 for more than 100), or 255 for another error.",
	.takes_command = true,
	.error_status = 255,
	.read_defaults = parallel_read_defaults,
	.main = parallel_main,
};
