#include "cli/settings.h"

#include <stddef.h>

#include "cli/values.h"

#define AT(member) offsetof(struct settings, member)
#define LIVE (SCOPE_RUN | SCOPE_EXEC)
#define ALL (LIVE | SCOPE_REPLAY)
#define BATCH (SCOPE_RUN | SCOPE_REPLAY)

#define INI SECTION_GENERAL

/* clang-format off */
#define KEY(section, name, parse, member, initial) \
	{ name, 0, NULL, parse, AT(member), 0, section, initial, NULL }
#define SECTION(section, member, reserve) \
	KEY(section, "reserve_amount", value_size, member.reserve_amount, reserve), \
	KEY(section, "reserve_percent", value_percent, member.reserve_percent, NULL), \
	KEY(section, "default", value_size, member.fallback, NULL), \
	KEY(section, "enforce_default", value_boolean, member.enforce_default, "true"), \
	KEY(section, "exclhost_ignore_default", value_boolean, member.exclhost_ignore_default, "false")

const struct setting settings_table[] = {
	{ .scopes = BATCH, .help = "Jobs:" },
	{ "jobs", 'j', "N", value_jobs, AT(jobs), BATCH, INI, "100%",
	  "Run at most N jobs at a time, or N% of the usable CPUs; 0 is as many as fit" },
	{ "arg-file", 'a', "FILE", value_path, AT(arg_file), SCOPE_RUN, NULL, NULL,
	  "Read items from FILE, one to a line" },
	{ "command", 'c', "TEXT", value_text, AT(shell_text), SCOPE_RUN, NULL, NULL,
	  "Run TEXT through sh, with items quoted" },
	{ "manifest", 0, "FILE", value_path, AT(manifest), SCOPE_RUN, NULL, NULL,
	  "Read jobs from FILE, one JSON object to a line, each with its own command and limits" },

	{ .scopes = ALL, .help = "Memory:" },
	{ "budget", 0, "SIZE|PCT%", value_budget, AT(budget), ALL, INI, "75%",
	  "What all jobs together may use. A percentage is of the available memory less the reserve" },
	{ "reserve", 0, "SIZE", value_size, AT(reserve), ALL, INI, NULL,
	  "What is always left for the system (default: 10% of memory, at most 1G)" },
	{ "margin", 0, "SIZE", value_limit, AT(margin), ALL, INI, NULL,
	  "Kill a process that grows this much after its brake (default: 5% of --mem or the budget, at least 32M)" },
	{ "mem", 0, "SIZE", value_limit, AT(mem), LIVE, NULL, NULL,
	  "Each job's own cap, which is reserved for it in full" },
	{ "vmem", 0, "SIZE", value_limit, AT(vmem), LIVE, NULL, NULL,
	  "Each job's memory plus swap" },
	{ "swap", 0, "SIZE", value_size, AT(swap), LIVE, NULL, NULL,
	  "Each job's swap, which is reserved for it too" },
	{ "cgswap", 0, "SIZE", value_size, AT(swap), LIVE, NULL, NULL,
	  "PBS's name for --swap" },
	{ "pvmem", 0, "SIZE", value_limit, AT(pvmem), LIVE, NULL, NULL,
	  "Each process's address space" },
	{ "hugetlb", 0, "SIZE", value_size, AT(hugetlb), LIVE, NULL, NULL,
	  "Each job's preallocated huge pages" },
	{ "exclusive", 0, NULL, value_text, AT(exclusive), LIVE, NULL, NULL,
	  "Run each job alone" },
	{ "grow", 0, "FACTOR", value_factor, AT(grow), BATCH, INI, NULL,
	  "Retry a job that passes its cap with FACTOR times the cap, up to the budget" },

	{ .scopes = ALL, .help = "Policy:" },
	{ "poll", 0, "TIME", value_poll, AT(poll), ALL, INI, "100ms",
	  "How often jobs are measured. Usage is projected two polls ahead" },
	{ "stop-on", 0, "budget|projection", value_choice, AT(stop_on), BATCH, INI, NULL,
	  "When the youngest job is stopped (default: budget with BPF, projection without)" },
	{ "grace", 0, "TIME", value_duration, AT(grace), ALL, INI, "2s",
	  "The time from SIGTERM to SIGKILL" },
	{ "max-stops", 0, "N", value_positive, AT(max_stops), BATCH, INI, "3",
	  "After N stops, a job runs alone" },
	{ "max-wait", 0, "TIME", value_duration, AT(max_wait), BATCH, INI, "5m",
	  "Requeue any job but the oldest that has been paused this long" },
	{ "pressure-grace", 0, "TIME", value_duration, AT(pressure_grace), ALL, INI, "600s",
	  "Give up when other programs have left no room for this long" },

	{ .scopes = LIVE, .help = "Files:" },
	{ "output", 0, "TEMPLATE", value_path, AT(output), SCOPE_RUN, NULL, NULL,
	  "Publish what a job wrote to {out}, or else its stdout, at this path when it succeeds" },
	{ "state", 0, "DIR", value_path, AT(state), SCOPE_RUN, INI, ".highwater",
	  "Where output is spooled" },
	{ "summary", 0, "FILE", value_path, AT(summary), LIVE, NULL, NULL,
	  "Write the run's totals as JSON" },
	{ "record", 0, "FILE", value_path, AT(record), LIVE, NULL, NULL,
	  "Record a trace for replay, with gzip if FILE ends in .gz" },
	{ "config", 0, "FILE", value_path, AT(config), LIVE, NULL, NULL,
	  "Read settings from FILE (default: /etc/highwater.conf)" },

	{ .scopes = ALL, .help = "Other:" },
	{ "sensor", 0, "auto|bpf|poll", value_choice, AT(sensor), LIVE, INI, "auto",
	  "How memory is watched. auto falls back to poll, and bpf does not" },
	{ "user", 0, "USER", value_text, AT(user), LIVE, NULL, NULL,
	  "Run the jobs as USER (default: whoever called sudo)" },
	{ "quiet", 0, NULL, value_text, AT(quiet), LIVE, NULL, NULL,
	  "Print errors only" },
	{ "verbose", 0, NULL, value_text, AT(verbose), LIVE, NULL, NULL,
	  "Print every start and end too" },
	{ "check", 0, NULL, value_text, AT(check), SCOPE_REPLAY, NULL, NULL,
	  "Exit with 1 at the first decision that differs from the recorded one" },

	SECTION("memory", memory, NULL),
	SECTION("memsw", memsw, "64M"),
	SECTION("hugetlb", huge, NULL),
	KEY("memory", "mem_fences", value_boolean, mem_fences, "false"),
	KEY("memsw", "manage_cgswap", value_boolean, manage_cgswap, "true"),
	KEY(INI, "manage_rlimit_as", value_boolean, manage_rlimit_as, "true"),
	KEY("memory", "manage_rlimit_as", value_boolean, manage_rlimit_as, "true"),
	KEY("memsw", "manage_rlimit_as", value_boolean, manage_rlimit_as, "true"),
};
/* clang-format on */

const size_t settings_count = ARRAY_SIZE(settings_table);

struct value *settings_value(struct settings *settings, const struct setting *setting)
{
	return (struct value *)((char *)settings + setting->offset);
}

const char *settings_set(struct settings *settings, const struct setting *setting, const char *text)
{
	struct value *value = settings_value(settings, setting);

	*value = (struct value){ .text = text, .given = true };
	return setting->parse(setting, text, value);
}

void settings_init(struct settings *settings)
{
	*settings = (struct settings){ 0 };
	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];

		if (setting->initial) {
			settings_set(settings, setting, setting->initial);
			settings_value(settings, setting)->given = false;
		}
	}
}

void settings_free(struct settings *settings)
{
	for (size_t i = 0; i < settings_count; i++)
		free(TAKE(settings_value(settings, &settings_table[i])->owned));
}
