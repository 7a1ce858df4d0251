#include "cli/daemon/config.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/daemon/earlyoom.h"
#include "daemon/hook.h"
#include "daemon/policy/lines.h"
#include "rules/escalation.h"

static struct daemon_config loaded_config_make_config(const struct daemon_settings *settings,
						      uint64_t total_bytes)
{
	struct daemon_config config = {
		.total_bytes = total_bytes,
		.reserve_bytes = settings->reserve.given ? settings->reserve.number :
							   MIN(GIB, total_bytes / 10),
		.poll_ns = settings->poll.number,
		.grace_ns = settings->grace.number,
		.thrash_pressure = settings->thrash_pressure.number,
		.thrash_ns = settings->thrash_time.number,
		.thrash_available_bytes =
			(uint64_t)((double)total_bytes * settings->thrash_available.percent / 100),
		.requeues = settings->requeue.number,
		.dry_run = settings->dry_run.given,
		.takes_process_group = settings->process_group.given,
	};

	/* While the host swaps, almost no memory is available, so free swap is the only reserve. */
	config.swap_reserve_bytes =
		settings->swap_reserve.given ? settings->swap_reserve.number : config.reserve_bytes;
	config.swap_reserve_part = settings->swap_reserve.given ? LINES_WHOLE : LINES_WHOLE / 2;
	config.kill_reserve_bytes = config.reserve_bytes / 2;
	config.kill_swap_reserve_bytes = config.swap_reserve_bytes / 2;
	config.kill_swap_reserve_part = config.swap_reserve_part / 2;

	earlyoom_override(settings, &config);
	config.margin_bytes =
		settings->margin.number ?: MAX(config.reserve_bytes / 4, HANDLER_BYTES);
	return config;
}

static int loaded_config_compile(const struct value *value, regex_t *regex, const regex_t **pattern)
{
	if (!value->given)
		return 0;
	if (regcomp(regex, value->text, EARLYOOM_REGEX_FLAGS))
		return log_errno(-ENOMEM, "cannot compile '%s'", value->text);

	*pattern = regex;
	return 0;
}

static struct daemon_sensor_rules
loaded_config_make_sensor_rules(const struct daemon_settings *settings,
				const struct daemon_config *config)
{
	return (struct daemon_sensor_rules){
		.scanner = { .filters = { .ignores_root = settings->ignore_root.given,
					  .ignores_oom_score = settings->sort_by_rss.given,
					  .needs_process_group = config->takes_process_group },
			     .cgroups = settings->cgroup_rules,
			     .total_bytes = config->total_bytes,
			     .significant_bytes = lines_significant_bytes(config),
			     .warn_after_ns = settings->warn_after.number },
		.poll_ns = config->poll_ns,
		.reserve_bytes = config->reserve_bytes,
		.margin_bytes = config->margin_bytes,
		.counts_all_swap = settings->swap_percents.given || settings->swap_sizes.given,
		.never_brakes = config->dry_run,
	};
}

static int loaded_config_check_hook(const char *flag, const struct value *command)
{
	if (strlen(command->text ?: "") < HOOK_MAX_BYTES)
		return 0;

	return log_fail(-EINVAL, "%s is longer than the limit of %d bytes", flag,
			HOOK_MAX_BYTES - 1);
}

int loaded_config_drop_large_reserve(struct loaded_config *loaded, const struct memory *memory)
{
	struct daemon_settings *settings = &loaded->settings.daemon;
	AUTO_FREE char *text = NULL;
	struct memory_reading host;

	if (!settings->reserve.owned || memory_read_given_lists(memory, 0, &host) ||
	    settings->reserve.number < host.total_bytes)
		return 0;

	settings->reserve.given = false;
	text = text_format(
		"reserve: '%s' leaves nothing of the %s that there is. The line is skipped",
		settings->reserve.text, SIZE(host.total_bytes));
	return strings_add(&settings->skipped, text);
}

int loaded_config_resolve(struct loaded_config *loaded, const struct memory *memory)
{
	const struct daemon_settings *settings = &loaded->settings.daemon;
	struct process_filters *patterns = &loaded->rules.sensor.scanner.filters;
	const struct daemon_config *config = &loaded->rules.policy;
	struct memory_reading host;
	int err = memory_read_given_lists(memory, 0, &host);

	if (err)
		return log_errno(err, "cannot tell how much memory is available");

	loaded->rules = (struct daemon_rules){
		.policy = loaded_config_make_config(settings, host.total_bytes),
		.hooks = { .on_stop = settings->on_stop.text,
			   .on_warning = settings->on_warning.text,
			   .script_before = settings->script_before.text,
			   .script_after = settings->script.text,
			   .notifies_desktop = settings->notify.given,
			   .slurm_requeues = settings->slurm_requeue.number },
		.config_error = settings->skipped.argz,
		.report_ns = settings->report.number ? MAX(settings->report.number, 10 * MS_NS) : 0,
	};
	loaded->rules.sensor = loaded_config_make_sensor_rules(settings, config);
	if (config->reserve_bytes >= host.total_bytes)
		return log_fail(-EINVAL, "a reserve of %s leaves nothing of the %s that there is",
				SIZE(config->reserve_bytes), SIZE(host.total_bytes));

	err = loaded_config_check_hook("--on-stop", &settings->on_stop) ?:
		      loaded_config_check_hook("--on-warning", &settings->on_warning);
	err = err ?: loaded_config_compile(&settings->prefer, &loaded->prefer, &patterns->prefer);
	err = err ?: loaded_config_compile(&settings->avoid, &loaded->avoid, &patterns->avoid);
	return err ?: loaded_config_compile(&settings->ignore, &loaded->ignore, &patterns->ignore);
}

void loaded_config_free(struct loaded_config *loaded)
{
	if (!loaded)
		return;

	regfree(&loaded->prefer);
	regfree(&loaded->avoid);
	regfree(&loaded->ignore);
	settings_free(&loaded->settings);
	free(loaded);
}
