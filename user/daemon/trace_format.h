/* The daemon's trace: its records, and their keys in JSON. */
#pragma once

#include "daemon/policy/policy.h"
#include "trace/reader.h"
#include "trace/writer.h"

/* A header holds the policy's state too, so a replay can start at any header. */
struct daemon_header {
	struct daemon_config config;
	struct daemon_state state;
	bool follows_gap; /* records before it were left out */
};

/* A scan is stored as a line for each cgroup and each process, before its DAEMON_SAW_SCAN. */
struct traced_observation {
	struct daemon_observation seen;
	struct cgroup_record cgroup;
	struct process_record process;
};

struct daemon_record {
	enum record_type type;
	union {
		struct daemon_header header;
		struct traced_observation observation;
		struct daemon_action action;
	};
};

extern const struct trace_format daemon_trace_format;
extern const char *const victim_kind_names[], *const daemon_reason_names[];
extern const char *const victim_rule_names[], *const memory_kind_names[];

/* Like trace_writer_add(). An observation's scan is written too. */
void daemon_record_write(struct trace_writer *writer, const struct daemon_record *record);

/* Like trace_reader_next(). */
int daemon_record_read(struct trace_reader *reader, struct daemon_record *record);

/*
 * Collects the lines of a scan. Returns the observation that the policy should get, or NULL if
 * this line was only part of a scan. The scans of earlier versions are translated here.
 * Clear the scan once the policy has had it.
 */
const struct daemon_observation *daemon_record_assemble(struct traced_observation *line,
							struct scan *scan);
