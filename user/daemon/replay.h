/* Feeds a trace of the daemon's to its policy again. */
#pragma once

#include "daemon/trace_format.h"

/* Settings that replace the recorded ones. Each may be NULL. */
struct incident_changes {
	const uint64_t *reserve_bytes, *margin_bytes, *poll_ns, *grace_ns;
};

/* As replay_run(). header is the trace's first record. Logs. */
int incident_replay(struct trace_reader *reader, const struct daemon_record *header,
		    const struct incident_changes *changes, bool check);
