/* Feeds a daemon's trace to its policy again. */
#pragma once

#include "daemon/trace_format.h"

/* Settings that replace the recorded ones. Each may be NULL. */
struct daemon_replay_changes {
	const uint64_t *reserve_bytes, *margin_bytes, *poll_ns, *grace_ns;
};

/* Like replay_run(). header is the trace's first record. Logs its errors. */
int daemon_replay_run(struct trace_reader *reader, const struct daemon_record *header,
		      const struct daemon_replay_changes *changes, bool check);
