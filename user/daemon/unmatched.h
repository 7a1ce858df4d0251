/* Finds the sections [unit] and [cgroup] whose pattern matches nothing, as a mistyped one would. */
#pragma once

#include "base/strings.h"
#include "daemon/policy/cgroup_rules.h"

/*
 * Adds a sentence for each such section. A unit that has a file counts, even if it is not running.
 */
void unmatched_describe(const struct cgroup_rules *rules, struct strings *notices);
