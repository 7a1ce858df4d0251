#include "daemon/policy/cgroup_rules.h"

#include <fnmatch.h>
#include <string.h>

/* systemd writes a dash in a unit's name as \x2d, so a backslash is no escape. */
bool cgroup_rule_matches(const struct cgroup_rule *rule, const char *path)
{
	return !fnmatch(rule->pattern, rule->matches_path ? path : basename(path), FNM_NOESCAPE);
}

bool cgroup_rules_have_key(const struct cgroup_rules *rules, enum cgroup_key key)
{
	for (size_t i = 0; i < rules->count; i++) {
		if (rules->all[i].key == key)
			return true;
	}
	return false;
}

void cgroup_rules_apply(const struct cgroup_rules *rules, const char *path,
			struct cgroup_record *cgroup)
{
	bool is_unreadable = false;

	for (size_t i = 0; i < rules->count; i++) {
		const struct cgroup_rule *rule = &rules->all[i];

		if (!cgroup_rule_matches(rule, path))
			continue;

		if (rule->key == KEY_STOP)
			cgroup->configured = rule->preference;
		else if (rule->key == KEY_STOP_WHOLE)
			cgroup->configured_whole = rule->is_set;
		else if (rule->key == KEY_PAUSE)
			cgroup->raw.never_pauses = rule->is_set;
		else
			is_unreadable = true;
	}
	if (is_unreadable)
		cgroup->configured = PREFERENCE_NEVER;
}
