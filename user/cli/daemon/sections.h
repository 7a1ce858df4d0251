/* Reads the sections [unit PATTERN] and [cgroup PATTERN] of the configuration file. */
#pragma once

#include "daemon/policy/cgroup_rules.h"

/* `section` is the text between the brackets. */
bool sections_is_for_cgroups(const char *section);

/* These add one key of such a section. They return NULL, or what is wrong. */
const char *sections_add_stop(struct cgroup_rules *rules, const char *section, const char *text);
const char *sections_add_stop_whole(struct cgroup_rules *rules, const char *section,
				    const char *text);
const char *sections_add_pause(struct cgroup_rules *rules, const char *section, const char *text);

/*
 * Protects what a section with a bad line names, even if the mistake is in the word "unit". Returns
 * false if the section has no pattern.
 */
bool sections_add_unreadable(struct cgroup_rules *rules, const char *section);
