#include "cli/values.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#include "base/units.h"
#include "engine/policy/policy.h"

/* What -j 0 means. It is bounded because each job needs two processes and three descriptors. */
#define JOBS_UNLIMITED 256

const char *value_text(UNUSED const struct setting *setting, UNUSED const char *text,
		       UNUSED struct value *value)
{
	return NULL;
}

const char *value_path(UNUSED const struct setting *setting, const char *text,
		       UNUSED struct value *value)
{
	return *text ? NULL : "is not a path";
}

const char *value_choice(const struct setting *setting, const char *text, struct value *value)
{
	static char problem[80];
	size_t length;

	for (const char *word = setting->argument; *word; word += length + !!word[length]) {
		length = strcspn(word, "|");
		if (!strncasecmp(text, word, length) && !text[length])
			return NULL;
		value->number++;
	}
	snprintf(problem, sizeof(problem), "is not one of %s", setting->argument);
	return problem;
}

const char *value_positive(UNUSED const struct setting *setting, const char *text,
			   struct value *value)
{
	return units_parse_count(text, &value->number) ?:
		       value->number		       ? NULL :
							 "must be at least 1";
}

uint64_t value_usable_cpus(void)
{
	cpu_set_t sets[8];

	return sched_getaffinity(0, sizeof(sets), sets) ? 1 :
							  (uint64_t)CPU_COUNT_S(sizeof(sets), sets);
}

/* Accepts what GNU parallel does: N, N% of the CPUs, and +N or -N relative to the CPUs. */
const char *value_jobs(UNUSED const struct setting *setting, const char *text, struct value *value)
{
	uint64_t cpus = value_usable_cpus();
	bool relative = *text == '+' || *text == '-';
	double percent = 0;
	uint64_t count = 0;

	if (strchr(text, '%') ? units_parse_percent(text, &percent) :
				units_parse_count(text + relative, &count))
		return "is not a number of jobs such as 8, 50% or -1";

	if (strchr(text, '%'))
		count = MAX((uint64_t)MIN((double)cpus * percent / 100, UINT32_MAX), 1);
	else if (relative)
		count = MAX(*text == '+' ? cpus + count : saturating_sub(cpus, count), 1);

	value->number = count ?: JOBS_UNLIMITED;
	return count > POLICY_MAX_SLOTS ? "is more than the limit of 4096 jobs at a time" : NULL;
}

const char *value_size(UNUSED const struct setting *setting, const char *text, struct value *value)
{
	return units_parse_size(text, &value->number);
}

const char *value_limit(const struct setting *setting, const char *text, struct value *value)
{
	return value_size(setting, text, value) ?: value->number ? NULL : "must be more than 0";
}

const char *value_budget(const struct setting *setting, const char *text, struct value *value)
{
	const char *problem;

	if (!strchr(text, '%'))
		return value_limit(setting, text, value);

	problem = units_parse_percent(text, &value->percent);
	if (!problem && (value->percent <= 0 || value->percent > 100))
		return "must be more than 0% and at most 100%";

	return problem;
}

const char *value_duration(UNUSED const struct setting *setting, const char *text,
			   struct value *value)
{
	return units_parse_duration(text, &value->number);
}

const char *value_poll(const struct setting *setting, const char *text, struct value *value)
{
	const char *problem = value_duration(setting, text, value);

	if (!problem && (value->number < MS_NS || value->number > 60 * SECOND_NS))
		return "must be from 1ms to 60s (a bare number is seconds)";

	return problem;
}

const char *value_percent(UNUSED const struct setting *setting, const char *text,
			  struct value *value)
{
	return units_parse_percent(text, &value->percent) ?:
		       value->percent > 100		  ? "is more than 100%" :
							    NULL;
}

const char *value_growth(UNUSED const struct setting *setting, const char *text,
			 struct value *value)
{
	return units_parse_percent(text, &value->percent);
}

/* Stores hundredths of a percent, the unit of our PSI readings. */
const char *value_pressure(const struct setting *setting, const char *text, struct value *value)
{
	const char *problem = value_percent(setting, text, value);

	value->number = problem ? 0 : (uint64_t)round(value->percent * 100);
	return problem;
}

/* Stores the factor as a percentage: 1.5 becomes 150. */
const char *value_factor(UNUSED const struct setting *setting, const char *text,
			 struct value *value)
{
	double factor = 0;
	const char *problem = units_parse_number(text, &factor);

	if (problem || factor < 1.01 || factor > 1000)
		return problem ?: "must be from 1.01 to 1000";

	value->number = (uint64_t)round(factor * 100);
	return NULL;
}

/* If word comes next, after any blanks, moves *text past it and returns true. */
static bool value_take_word(const char **text, const char *word)
{
	const char *next = *text + strspn(*text, " \t");

	if (strncasecmp(next, word, strlen(word)) != 0)
		return false;

	*text = next + strlen(word);
	return true;
}

/* A pattern may match the host's full name, or the part before the first dot. */
static bool value_names_this_host(const char *patterns)
{
	AUTO_FREE char *list = strdup(patterns);
	char full[HOST_NAME_MAX + 1] = "", brief[HOST_NAME_MAX + 1];

	gethostname(full, sizeof(full) - 1);
	snprintf(brief, sizeof(brief), "%.*s", (int)strcspn(full, "."), full);
	for (char *rest = list; rest;) {
		const char *pattern = strsep(&rest, ", \t");

		if (!fnmatch(pattern, full, FNM_CASEFOLD) || !fnmatch(pattern, brief, FNM_CASEFOLD))
			return true;
	}
	return false;
}

/* As in PBS, a boolean may also be "host in: a,b*" or "host not in: a,b*". */
const char *value_boolean(UNUSED const struct setting *setting, const char *text,
			  struct value *value)
{
	const char *problem = NULL;
	bool truth;

	if (value_take_word(&text, "host")) {
		bool negated = value_take_word(&text, "not");

		if (!value_take_word(&text, "in") || !value_take_word(&text, ":") ||
		    !text[strspn(text, ", \t")])
			return "is not of the form 'host in: a,b*' or 'host not in: a,b*'";
		truth = value_names_this_host(text) != negated;
	} else {
		problem = units_parse_boolean(text, &truth);
	}
	value->number = truth;
	return problem;
}

const char *value_paths(const struct setting *setting, const char *text, struct value *value)
{
	return value_path(setting, text, value)	      ?:
		       strings_add(&value->all, text) ? "does not fit in memory" :
							NULL;
}

const char *value_count(UNUSED const struct setting *setting, const char *text, struct value *value)
{
	return units_parse_count(text, &value->number);
}

const char *value_halt(const struct setting *setting, const char *text, struct value *value)
{
	static const char *const problem = "is not of the form now,fail=1 or soon,done=20%";
	uint64_t count = 0;

	/* GNU parallel's older spellings. */
	if (!strcmp(text, "never") || !strcmp(text, "0"))
		return NULL;
	if (!strcmp(text, "1") || !strcmp(text, "2"))
		text = *text == '1' ? "soon,fail=1" : "now,fail=1";

	if (value_take_word(&text, "now,"))
		value->number = HALT_NOW;
	else if (!value_take_word(&text, "soon,"))
		return problem;

	if (value_take_word(&text, "fail="))
		value->number |= HALT_ON_FAILURE;
	else if (value_take_word(&text, "success="))
		value->number |= HALT_ON_SUCCESS;
	else if (value_take_word(&text, "done="))
		value->number |= HALT_ON_FAILURE | HALT_ON_SUCCESS;
	else
		return problem;

	if (strchr(text, '%'))
		return value_percent(setting, text, value) || value->percent <= 0 ? problem : NULL;
	if (units_parse_count(text, &count) || !count)
		return problem;

	value->number += count * HALT_COUNT;
	return NULL;
}

const char *value_shard(UNUSED const struct setting *setting, const char *text, struct value *value)
{
	AUTO_FREE char *first = strndup(text, strcspn(text, "/"));
	const char *slash = strchr(text, '/');
	uint64_t shard, shards;

	if (!first || !slash || units_parse_count(first, &shard) ||
	    units_parse_count(slash + 1, &shards))
		return "is not of the form K/N, such as 2/8";
	if (shards > SHARDS_MAX)
		return "is more than the limit of 100,000 shards";
	if (!shard || shard > shards)
		return "names no shard: K runs from 1 to N";

	value->number = shard * SHARDS_MAX + shards - 1;
	return NULL;
}

const char *value_record_limit(const struct setting *setting, const char *text, struct value *value)
{
	return value_size(setting, text, value)	 ?:
		       value->number < 256 * KIB ? "must be at least 256K" :
						   NULL;
}

const char *value_processes(const struct setting *setting, const char *text, struct value *value)
{
	/* This is PID_MAX_LIMIT, the most pids that Linux can have. */
	return value_positive(setting, text, value) ?:
		       value->number > 4194304	    ? "is more than the limit of 4194304" :
						      NULL;
}
