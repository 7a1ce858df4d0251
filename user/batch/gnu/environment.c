#include "batch/gnu/environment.h"

#include "base/log.h"
#include "base/text_file.h"

/* Linux allows 128 KiB for a variable and its name. */
#define MAX_DEFINITIONS_BYTES (128 * KIB - sizeof("PARALLEL_ENV="))

static int gnu_environment_put(const char *name, const char *value)
{
	return setenv(name, value, true) ? log_errno(last_error(), "cannot set $%s", name) : 0;
}

/* A variable that is empty counts as unset. */
static const char *gnu_environment_get(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

int gnu_environment_read_definitions(char **definitions)
{
	const char *given = gnu_environment_get("PARALLEL_ENV");
	int err = 0;

	if (!given)
		return 0;

	if (access(given, F_OK))
		*definitions = strdup(given);
	else
		err = text_file_read(given, MAX_DEFINITIONS_BYTES, definitions);
	if (!*definitions)
		return log_fail(err ?: -ENOMEM, "$PARALLEL_ENV: cannot read %.100s: %s", given,
				err == -EFBIG ? "it is larger than the limit of 128 KiB" :
						text_file_explain(err ?: -ENOMEM));

	/* \1 stands for a newline, which csh cannot keep in a variable. */
	for (char *next = *definitions; (next = strchr(next, '\1'));)
		*next = '\n';
	return 0;
}

int gnu_environment_set(const char *tmpdir)
{
	const char *const variables[][2] = {
		{ "TMPDIR", tmpdir				  ?:
				    gnu_environment_get("TMPDIR") ?:
								    P_tmpdir },
		{ "HOME", gnu_environment_get("HOME") ?: P_tmpdir },
		{ "OLDPWD", getenv("PWD") },
		{ "PARALLEL_SSHLOGIN", ":" },
		{ "PARALLEL_SSHHOST", ":" },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(variables); i++)
		err = variables[i][1] ? gnu_environment_put(variables[i][0], variables[i][1]) : 0;
	return err;
}
