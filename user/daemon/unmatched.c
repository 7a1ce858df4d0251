#include "daemon/unmatched.h"

#include <fts.h>
#include <glob.h>
#include <string.h>

#include "base/text.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define UNIT_FOLDERS "{/etc,/run,/lib,/usr/lib}/systemd/{system,user,generator}/"

static void unmatched_walk_cgroups(const struct cgroup_rules *rules, bool *is_matched)
{
	char unified[] = CGROUP_MOUNT "/unified", mount[] = CGROUP_MOUNT;
	char *roots[] = { access(unified, F_OK) ? mount : unified, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	const FTSENT *entry;

	while (walk && (entry = fts_read(walk))) {
		for (size_t i = 0; entry->fts_info == FTS_D && i < rules->count; i++)
			is_matched[i] |= cgroup_rule_matches(&rules->all[i],
							     entry->fts_path + strlen(roots[0]));
	}
	if (walk)
		fts_close(walk);
}

/* The file of an instance such as postgresql@15-main.service is postgresql@.service. */
static bool unmatched_has_unit_file(const char *pattern)
{
	const char *at = strchr(pattern, '@');
	AUTO_FREE char *paths =
		at ? text_format(UNIT_FOLDERS "%.*s@.*", (int)(at - pattern), pattern) :
		     text_format(UNIT_FOLDERS "%s", pattern);
	CLEANUP(globfree) glob_t found = { 0 };

	return paths && !glob(paths, GLOB_BRACE | GLOB_NOSORT | GLOB_NOESCAPE, NULL, &found);
}

void unmatched_describe(const struct cgroup_rules *rules, struct strings *notices)
{
	bool is_matched[CGROUP_RULES_MAX] = { false };

	if (rules->count)
		unmatched_walk_cgroups(rules, is_matched);

	for (size_t i = 0; i < rules->count; i++) {
		const struct cgroup_rule *rule = &rules->all[i];
		AUTO_FREE char *text = NULL;

		if (is_matched[i] || (i && !strcmp(rule->pattern, rule[-1].pattern)) ||
		    (!rule->matches_path && unmatched_has_unit_file(rule->pattern)))
			continue;

		text = text_format("[%s %s] matches no %s at present.",
				   rule->matches_path ? "cgroup" : "unit", rule->pattern,
				   rule->matches_path ? "cgroup" : "unit");
		strings_add(notices, text);
	}
}
