/* Copies the parsed settings into the plain structs that the engine takes. */
#pragma once

#include "cli/settings.h"
#include "engine/setup.h"

struct policy_options runner_options_policy(const struct settings *settings);
struct limit_options runner_options_limits(const struct settings *settings);
struct setup_options runner_options_setup(const struct settings *settings);

/* The limits that the flags ask for each job. */
struct request runner_options_request(const struct settings *settings);

/* For a configuration from a trace: replaces only the settings that the user has given. */
void runner_options_override(const struct settings *settings, struct policy_config *config);

/* The command that lists this run's failures. The caller frees it. */
char *runner_options_failures_command(const struct settings *settings);
