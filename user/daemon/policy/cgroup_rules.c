#include "daemon/policy/cgroup_rules.h"

#include <fnmatch.h>
#include <string.h>

void cgroup_rules_apply(const struct cgroup_rules *rules, const char *path,
			struct cgroup_record *cgroup)
{
	for (size_t i = 0; i < rules->count; i++) {
		const struct cgroup_rule *rule = &rules->all[i];

		/* systemd writes a dash in a unit's name as \x2d, so a backslash is no escape. */
		if (fnmatch(rule->pattern, rule->matches_path ? path : basename(path),
			    FNM_NOESCAPE))
			continue;

		if (rule->sets_whole)
			cgroup->configured_whole = rule->is_whole;
		else
			cgroup->configured = rule->preference;
	}
}
