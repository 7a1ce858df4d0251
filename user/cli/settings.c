#include "cli/settings.h"

#include <stddef.h>

#include "cli/values.h"

#define AT(member) offsetof(struct settings, member)
#define LIVE (SCOPE_RUN | SCOPE_EXEC)
#define ALL (LIVE | SCOPE_REPLAY)
#define BATCH (SCOPE_RUN | SCOPE_REPLAY)

/* clang-format off */
const struct setting settings_table[] = {
	{ .scopes = BATCH, .help = "Jobs:" },
	{ "jobs", 'j', "N", value_jobs, AT(jobs), BATCH, "100%",
	  "Run at most N jobs at a time, or N% of the usable CPUs; 0 is as many as fit" },
	{ "arg-file", 'a', "FILE", value_path, AT(arg_file), SCOPE_RUN, NULL,
	  "Read items from FILE, one to a line" },
	{ "command", 'c', "TEXT", value_text, AT(shell_text), SCOPE_RUN, NULL,
	  "Run TEXT through sh, with items quoted" },

	{ .scopes = ALL, .help = "Memory:" },
	{ "budget", 0, "SIZE|PCT%", value_budget, AT(budget), ALL, "75%",
	  "What all jobs together may use. A percentage is of the available memory less the reserve" },
	{ "reserve", 0, "SIZE", value_size, AT(reserve), ALL, NULL,
	  "What is always left for the system (default: 10% of memory, at most 1G)" },
	{ "margin", 0, "SIZE", value_limit, AT(margin), ALL, NULL,
	  "Kill a process that grows this much after its brake (default: 5% of --mem or the budget, at least 32M)" },
	{ "mem", 0, "SIZE", value_limit, AT(mem), LIVE, NULL,
	  "Each job's own cap, which is reserved for it in full" },

	{ .scopes = ALL, .help = "Policy:" },
	{ "poll", 0, "TIME", value_poll, AT(poll), ALL, "100ms",
	  "How often jobs are measured. Usage is projected two polls ahead" },
	{ "stop-on", 0, "budget|projection", value_choice, AT(stop_on), BATCH, NULL,
	  "When the youngest job is stopped (default: budget with BPF, projection without)" },
	{ "grace", 0, "TIME", value_duration, AT(grace), ALL, "2s",
	  "The time from SIGTERM to SIGKILL" },
	{ "max-stops", 0, "N", value_positive, AT(max_stops), BATCH, "3",
	  "After N stops, a job runs alone" },
	{ "max-wait", 0, "TIME", value_duration, AT(max_wait), BATCH, "5m",
	  "Requeue any job but the oldest that has been paused this long" },
	{ "pressure-grace", 0, "TIME", value_duration, AT(pressure_grace), ALL, "600s",
	  "Give up when other programs have left no room for this long" },

	{ .scopes = LIVE, .help = "Files:" },
	{ "output", 0, "TEMPLATE", value_path, AT(output), SCOPE_RUN, NULL,
	  "Publish what a job wrote to {out}, or else its stdout, at this path when it succeeds" },
	{ "state", 0, "DIR", value_path, AT(state), SCOPE_RUN, ".highwater",
	  "Where output is spooled" },
	{ "summary", 0, "FILE", value_path, AT(summary), LIVE, NULL,
	  "Write the run's totals as JSON" },
	{ "record", 0, "FILE", value_path, AT(record), LIVE, NULL,
	  "Record a trace for replay, with gzip if FILE ends in .gz" },

	{ .scopes = ALL, .help = "Other:" },
	{ "sensor", 0, "auto|bpf|poll", value_choice, AT(sensor), LIVE, "auto",
	  "How memory is watched. auto falls back to poll, and bpf does not" },
	{ "user", 0, "USER", value_text, AT(user), LIVE, NULL,
	  "Run the jobs as USER (default: whoever called sudo)" },
	{ "quiet", 0, NULL, value_text, AT(quiet), LIVE, NULL,
	  "Print errors only" },
	{ "verbose", 0, NULL, value_text, AT(verbose), LIVE, NULL,
	  "Print every start and end too" },
	{ "check", 0, NULL, value_text, AT(check), SCOPE_REPLAY, NULL,
	  "Exit with 1 at the first decision that differs from the recorded one" },
};
/* clang-format on */

const size_t settings_count = ARRAY_SIZE(settings_table);

static struct value *settings_value(struct settings *settings, const struct setting *setting)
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
