#include "batch/input/program.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

static int program_check_file(const char *file, char **path)
{
	struct stat status;

	if (!file || stat(file, &status))
		return errno == EACCES ? -EACCES : -ENOENT;
	if (!S_ISREG(status.st_mode) || access(file, X_OK))
		return -EACCES;

	if (path)
		*path = strdup(file);
	return 0;
}

int program_find(const char *program, char **path)
{
	AUTO_FREE char *folders = strdup(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = folders;

	if (strchr(program, '/'))
		return program_check_file(program, path);

	while (rest) {
		const char *folder = strsep(&rest, ":");
		AUTO_FREE char *file = text_format("%s/%s", *folder ? folder : ".", program);

		if (!program_check_file(file, path))
			return 0;
	}
	return -ENOENT;
}

bool program_is_function(const char *name)
{
	AUTO_FREE char *variable = text_format("BASH_FUNC_%s%%%%", name);

	return variable && getenv(variable);
}

static bool program_is_really(const char *shell, const char *pattern)
{
	AUTO_FREE char *real = realpath(shell, NULL);

	return !fnmatch(pattern, basename(real ?: shell), FNM_EXTMATCH);
}

bool program_knows_bashisms(const char *shell)
{
	return program_is_really(shell, "@(bash|zsh|*ksh|busybox)*");
}

static void program_warn_of_bashism(const char *bashism, const char *shell)
{
	log_line(LOG_LEVEL_INFO,
		 "warning: %s does not know %s, and reads it as something else. Add --shell bash",
		 shell, bashism);
}

void program_warn_of_script(const struct shell_scan *scan, const char *shell)
{
	if (scan->bashism)
		program_warn_of_bashism(scan->bashism, shell);

	for_each_string(program, &scan->programs) {
		if (!program_is_function(program) || program_is_really(shell, "bash*"))
			continue;

		log_line(
			LOG_LEVEL_INFO,
			"warning: %s is a function of bash, which %s cannot see. Add --shell bash, or use 'highwater parallel'",
			program, shell);
		return;
	}
}

void program_warn_of_words(char *const *words, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (fnmatch("@([|]|[|][|]|&&|<|?([12&])>?(>)|2>&1|>&2)", words[i], FNM_EXTMATCH))
			continue;

		log_line(
			LOG_LEVEL_INFO,
			"warning: '%s' is passed to %s as an argument, because no shell runs a command of several words. Put the command in one pair of quotes, or add -q if that is meant",
			words[i], words[0]);
		return;
	}
}

/* This runs in the event loop, so the shell's file is looked at only once. */
void program_warn_of_line(const char *script, const char *shell)
{
	static bool is_settled;
	const struct strings text = { (char *)script, strlen(script) + 1 };
	CLEANUP(shell_scan_free) struct shell_scan scan = { 0 };

	if (is_settled || !strpbrk(script, "&${") || shell_scan(&text, false, &scan) ||
	    !scan.bashism)
		return;

	is_settled = true;
	if (!program_knows_bashisms(shell))
		program_warn_of_bashism(scan.bashism, shell);
}
