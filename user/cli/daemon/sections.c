#include "cli/daemon/sections.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define BLANKS " \t"
#define CGROUP_MOUNT "/sys/fs/cgroup"

static bool sections_has_kind(const char *section, const char *kind)
{
	section += strspn(section, BLANKS);
	return !strncasecmp(section, kind, strlen(kind)) && strchr(BLANKS, section[strlen(kind)]);
}

bool sections_is_for_cgroups(const char *section)
{
	return sections_has_kind(section, "unit") || sections_has_kind(section, "cgroup");
}

/* As for systemctl, a unit with no suffix is a service. A path may be written as for --cgroup. */
static const char *sections_read_pattern(const char *section, struct cgroup_rule *rule)
{
	const char *start = section + strspn(section, BLANKS), *prefix = "", *suffix = "";
	int length;

	start += strcspn(start, BLANKS);
	start += strspn(start, BLANKS "\"'");
	rule->matches_path = sections_has_kind(section, "cgroup") ||
			     (!sections_has_kind(section, "unit") && strchr(start, '/'));
	if (rule->matches_path && text_starts_with(start, CGROUP_MOUNT "/"))
		start += strlen(CGROUP_MOUNT);
	for (length = (int)strlen(start); length && strchr(BLANKS "\"'/", start[length - 1]);)
		length--;

	if (!length)
		return "needs a pattern in its section's name, as in [unit app.service]";
	if (!rule->matches_path && memchr(start, '/', (size_t)length))
		return "is in a [unit] section whose pattern has a slash. Use [cgroup] for a path";

	if (rule->matches_path && !strchr("/*", *start))
		prefix = "/";
	if (!rule->matches_path && !strchr(start, '.') && start[length - 1] != '*')
		suffix = ".service";
	if (snprintf(rule->pattern, sizeof(rule->pattern), "%s%.*s%s", prefix, length, start,
		     suffix) >= (int)sizeof(rule->pattern))
		return "is in a section whose pattern is longer than the limit of 383 bytes";

	return NULL;
}

static const char *sections_add(struct cgroup_rules *rules, const char *section,
				struct cgroup_rule *rule)
{
	const char *problem = sections_read_pattern(section, rule);
	struct cgroup_rule *all;

	if (problem)
		return problem;
	if (rules->count == CGROUP_RULES_MAX)
		return "is past the limit of 256 keys in [unit] and [cgroup] sections";

	all = array_make_room(rules->all, rules->count, sizeof(*all));
	if (!all)
		return "cannot be stored: there is no memory";

	rules->all = all;
	all[rules->count++] = *rule;
	return NULL;
}

const char *sections_add_stop(struct cgroup_rules *rules, const char *section, const char *text)
{
	static const char *const names[PREFERENCES] = { [PREFERENCE_NONE] = "default",
							[PREFERENCE_FIRST] = "first",
							[PREFERENCE_LAST] = "last",
							[PREFERENCE_NEVER] = "never" };

	for (enum preference preference = 0; preference < PREFERENCES; preference++) {
		if (!strcasecmp(text, names[preference]))
			return sections_add(rules, section,
					    &(struct cgroup_rule){ .preference = preference });
	}
	return "is not one of never|last|first|default";
}

const char *sections_add_stop_whole(struct cgroup_rules *rules, const char *section,
				    const char *text)
{
	struct cgroup_rule rule = { .key = KEY_STOP_WHOLE };

	return units_parse_boolean(text, &rule.is_set) ?: sections_add(rules, section, &rule);
}

const char *sections_add_pause(struct cgroup_rules *rules, const char *section, const char *text)
{
	struct cgroup_rule rule = { .key = KEY_PAUSE, .is_set = !strcasecmp(text, "never") };

	if (!rule.is_set && strcasecmp(text, "default") != 0)
		return "is not one of never|default";

	return sections_add(rules, section, &rule);
}

bool sections_add_unreadable(struct cgroup_rules *rules, const char *section)
{
	return !sections_add(rules, section, &(struct cgroup_rule){ .key = KEY_UNREADABLE });
}
