#include "status/snapshot.h"

#include <stdarg.h>
#include <string.h>

#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

struct snapshot_job *snapshot_add(struct snapshot *snapshot)
{
	if (snapshot->count == SNAPSHOT_MAX_JOBS)
		return NULL;

	return memset(&snapshot->jobs[snapshot->count++], 0, sizeof(struct snapshot_job));
}

const char *snapshot_state_name(uint64_t state)
{
	static const char *const names[SNAPSHOT_STATES] = {
		[SNAPSHOT_RUNNING] = "running",
		[SNAPSHOT_PAUSED] = "paused",
		[SNAPSHOT_STOPPING] = "stopping",
		[SNAPSHOT_QUEUED] = "queued",
	};

	return names[state];
}

int snapshot_accept(struct snapshot *snapshot, size_t size)
{
	struct snapshot_totals *totals = &snapshot->totals;

	if (size >= sizeof(totals->version) && totals->version != SNAPSHOT_VERSION)
		return -EPROTO;
	if (size < snapshot_size(0) || snapshot->count > SNAPSHOT_MAX_JOBS ||
	    totals->unit_count > SNAPSHOT_MAX_UNITS || size != snapshot_size(snapshot->count))
		return -EBADMSG;

	TERMINATE(totals->sensor);
	TERMINATE(totals->command);
	TERMINATE(totals->hold);
	TERMINATE(totals->error);
	for (uint64_t i = 0; i < totals->unit_count; i++) {
		TERMINATE(totals->units[i].name);
		TERMINATE(totals->units[i].warning);
	}
	for (uint64_t i = 0; i < snapshot->count; i++) {
		TERMINATE(snapshot->jobs[i].name);
		TERMINATE(snapshot->jobs[i].reason);
		if (snapshot->jobs[i].state >= SNAPSHOT_STATES)
			return -EBADMSG;
	}
	return 0;
}

void snapshot_say(char *field, size_t size, const char *format, ...)
{
	va_list arguments;

	/* Clear the whole field, because every byte of it is sent to the viewer. */
	memset(field, 0, size);
	va_start(arguments, format);
	vsnprintf(field, size, format, arguments);
	va_end(arguments);
}
