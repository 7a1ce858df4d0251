#include "cli/daemon/earlyoom.h"

#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/policy/lines.h"
#include "host/keyfile.h"

/* What compiling one pattern may take. A list of a thousand names needs half the memory. */
#define REGEX_MAX_BYTES (32 * MIB)
#define REGEX_MAX_CPU_SECONDS 1

struct pair {
	double term, kill;
};

static bool earlyoom_read_pair(const char *text, struct pair *pair)
{
	AUTO_FREE char *first = strndup(text, strcspn(text, ","));
	const char *comma = strchr(text, ',');

	*pair = (struct pair){ 0 };
	if (!first || units_parse_number(first, &pair->term) ||
	    (comma && units_parse_number(comma + 1, &pair->kill)))
		return false;

	if (!comma)
		pair->kill = pair->term / 2;

	/* earlyoom raises the first to the second. */
	pair->term = MAX(pair->term, pair->kill);
	return true;
}

const char *earlyoom_parse_percents(const struct setting *setting, const char *text,
				    UNUSED struct value *value)
{
	struct pair pair;

	if (!earlyoom_read_pair(text, &pair))
		return "is not a percentage such as 10, or two such as 10,5";
	if (pair.term > (setting->letter == 'm' ? 99 : 100))
		return setting->letter == 'm' ? "is more than 99" : "is more than 100";

	return pair.term > 0 ? NULL : "must be more than 0";
}

const char *earlyoom_parse_sizes(UNUSED const struct setting *setting, const char *text,
				 UNUSED struct value *value)
{
	struct pair pair;

	if (!earlyoom_read_pair(text, &pair))
		return "is not a number of KiB such as 1048576, or two such as 1048576,524288";
	if (pair.term * (double)KIB >= (double)UNITS_MAX_BYTES)
		return "is too large";

	return pair.term > 0 ? NULL : "must be more than 0";
}

const char *earlyoom_parse_script(const struct setting *setting, const char *text,
				  UNUSED struct value *value)
{
	if (*text != '/')
		return "is not an absolute path";

	/* earlyoom starts in spite of this, and the program may appear later. */
	if (access(text, X_OK))
		log_error("-%c: %s is not a program that can be run", setting->letter, text);
	return NULL;
}

/* Runs in a child, and returns its exit status. RLIMIT_DATA also counts what it has inherited. */
static int earlyoom_try_regex(const char *text)
{
	const struct rlimit cpu = { REGEX_MAX_CPU_SECONDS, REGEX_MAX_CPU_SECONDS };
	char status[KEYFILE_BYTES];
	struct rlimit data;
	regex_t regex;

	file_read(AT_FDCWD, "/proc/self/status", status, sizeof(status));
	data.rlim_cur = data.rlim_max = keyfile_value(status, "VmData") + REGEX_MAX_BYTES;
	setrlimit(RLIMIT_DATA, &data);
	setrlimit(RLIMIT_CPU, &cpu);

	/* Deep nesting overflows the stack, which should leave no core file. */
	prctl(PR_SET_DUMPABLE, 0);
	return regcomp(&regex, text, EARLYOOM_REGEX_FLAGS) == REG_ESPACE;
}

/* regcomp() has no limits of its own, and a dozen characters can make it take gigabytes. */
static const char *earlyoom_check_regex_cost(const char *text)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(earlyoom_try_regex(text));
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return "cannot be checked, because no process can be started";

	return status ? "is too large: compiling it takes more than 32 MiB or a second" : NULL;
}

const char *earlyoom_parse_regex(UNUSED const struct setting *setting, const char *text,
				 UNUSED struct value *value)
{
	static char problem[128] = "is not a regular expression: ";
	size_t length = strcspn(problem, ":") + 2;
	const char *too_costly = earlyoom_check_regex_cost(text);
	regex_t regex;
	int failure;

	if (too_costly)
		return too_costly;

	failure = regcomp(&regex, text, EARLYOOM_REGEX_FLAGS);
	if (failure) {
		regerror(failure, &regex, problem + length, sizeof(problem) - length);
		return problem;
	}

	regfree(&regex);
	return *text ? NULL : "would match every process";
}

const char *earlyoom_ignore_flag(const struct setting *setting, UNUSED const char *text,
				 UNUSED struct value *value)
{
	log_error("%s%s is a flag of earlyoom's that has no effect here",
		  setting->name ? "--" : "-",
		  setting->name ?: (const char[]){ setting->letter, '\0' });
	return NULL;
}

/* Returns a flag's two figures times unit. If the flag was not given, both are `otherwise`. */
static struct pair earlyoom_scale(const struct value *value, double unit, uint64_t otherwise)
{
	struct pair pair;

	if (!value->given || !earlyoom_read_pair(value->text, &pair))
		return (struct pair){ (double)otherwise, (double)otherwise };

	return (struct pair){ pair.term * unit, pair.kill * unit };
}

void earlyoom_override(const struct daemon_settings *settings, struct daemon_config *config)
{
	struct pair part = earlyoom_scale(&settings->memory_percents,
					  (double)config->total_bytes / 100, UNITS_MAX_BYTES);
	struct pair size = earlyoom_scale(&settings->memory_sizes, (double)KIB, UNITS_MAX_BYTES);

	/* Of a percentage and a size, the lower counts. */
	if (settings->memory_percents.given || settings->memory_sizes.given) {
		config->reserve_bytes = (uint64_t)MIN(part.term, size.term);
		config->kill_reserve_bytes = (uint64_t)MIN(part.kill, size.kill);
	}
	if (!settings->swap_percents.given && !settings->swap_sizes.given)
		return;

	part = earlyoom_scale(&settings->swap_percents, LINES_WHOLE / 100.0, LINES_WHOLE);
	size = earlyoom_scale(&settings->swap_sizes, (double)KIB, UNITS_MAX_BYTES);
	config->swap_reserve_part = (uint64_t)part.term;
	config->kill_swap_reserve_part = (uint64_t)part.kill;
	config->swap_reserve_bytes = (uint64_t)size.term;
	config->kill_swap_reserve_bytes = (uint64_t)size.kill;
}
