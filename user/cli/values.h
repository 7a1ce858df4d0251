/* The types that a setting can have. */
#pragma once

#include "cli/settings.h"

setting_parser value_text, value_path, value_choice, value_positive, value_jobs;
setting_parser value_size, value_limit, value_budget, value_duration, value_poll;
setting_parser value_percent, value_factor, value_boolean;
