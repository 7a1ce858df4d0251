#include "build/timeout_hint.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

/* A wait can be to blame if it lasts this long, and is this part of the step's life. */
#define LEAST_WAIT_NS (500 * MS_NS)
#define LEAST_WAIT_DIVISOR 5

void timeout_hint_note(struct timeout_hint *hint, const char *name, uint64_t age_ns,
		       uint64_t running_ns)
{
	uint64_t waited_ns = saturating_sub(age_ns, running_ns);

	if (waited_ns < MAX(LEAST_WAIT_NS, age_ns / LEAST_WAIT_DIVISOR))
		return;

	hint->count++;
	if (waited_ns > hint->waited_ns) {
		free(hint->name);
		hint->name = strdup(name);
		hint->waited_ns = waited_ns;
	}
}

void timeout_hint_log(const struct timeout_hint *hint)
{
	if (hint->name)
		log_error(
			"another program ended %" PRIu64
			" step%s that highwater had kept waiting, such as %s for %s. If that was a timeout, the wait is the likely cause: raise it, or start fewer at once",
			hint->count, text_plural(hint->count), hint->name,
			DURATION(hint->waited_ns));
}
