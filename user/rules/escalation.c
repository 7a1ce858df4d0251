#include "rules/escalation.h"

/* A killed process frees its pages one by one, so a large one takes longer to exit. */
#define EXIT_BASE_NS (2 * SECOND_NS)
#define EXIT_NS_PER_GIB (200 * MS_NS)

struct escalation escalation_begin(uint64_t now_ns, uint64_t grace_ns, uint64_t kill_bytes)
{
	return (struct escalation){ .deadline_ns = MAX(now_ns + grace_ns, 1),
				    .kill_bytes = kill_bytes };
}

void escalation_note_kill(struct escalation *escalation, uint64_t now_ns, uint64_t usage_bytes)
{
	escalation->killed = true;
	escalation->deadline_ns = now_ns + EXIT_BASE_NS + usage_bytes / GIB * EXIT_NS_PER_GIB;
}

enum escalation_step escalation_next(const struct escalation *escalation, uint64_t now_ns,
				     uint64_t usage_bytes)
{
	bool due = now_ns >= escalation->deadline_ns;

	if (escalation->killed)
		return due ? ESCALATION_SURVIVED : ESCALATION_WAIT;
	if (due)
		return ESCALATION_KILL_AFTER_GRACE;

	return usage_bytes > escalation->kill_bytes ? ESCALATION_KILL_FOR_GROWTH : ESCALATION_WAIT;
}
