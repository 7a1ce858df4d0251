/* A test runner's timeout counts the time in which highwater holds the test. This says so. */
#pragma once

#include "base/util.h"

/* All zeros has seen nothing. */
struct timeout_hint {
	uint64_t count;
	char *name; /* of the one that has waited longest. The caller frees it */
	uint64_t waited_ns;
};

/* Call for a step or a unit that some other program has ended. */
void timeout_hint_note(struct timeout_hint *hint, const char *name, uint64_t age_ns,
		       uint64_t running_ns);

/* Call if the build has failed. */
void timeout_hint_log(const struct timeout_hint *hint);
