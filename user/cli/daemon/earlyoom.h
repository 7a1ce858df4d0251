/* earlyoom's flags, with the meanings that its manual gives them. */
#pragma once

#include "cli/settings.h"
#include "daemon/policy/policy.h"

/* -m and -s take PERCENT[,KILL_PERCENT], and -M and -S the same in KiB. */
setting_parser earlyoom_parse_percents, earlyoom_parse_sizes;
setting_parser earlyoom_parse_script, earlyoom_parse_regex;

/* Accepts a flag, and logs that it has no effect. */
setting_parser earlyoom_ignore_flag;

/* Replaces the lines for memory, and those for swap, if a flag has been given for them. */
void earlyoom_override(const struct daemon_settings *settings, struct daemon_config *config);

#define EARLYOOM_REGEX_FLAGS (REG_EXTENDED | REG_NOSUB)
