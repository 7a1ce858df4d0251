/* The daemon's trace: its records, and their keys in JSON. */
#pragma once

#include "daemon/policy/policy.h"
#include "trace/reader.h"
#include "trace/writer.h"

/* It holds the policy's state too, so a replay can start at any header. */
struct daemon_header {
	struct daemon_config config;
	struct daemon_state state;
};

struct daemon_record {
	enum record_type type;
	union {
		struct daemon_header header;
		struct daemon_observation observation;
		struct daemon_action action;
	};
};

extern const struct trace_format daemon_trace_format;
extern const char *const victim_kind_names[], *const daemon_reason_names[];

/* As trace_writer_add() and trace_reader_next(). */
void daemon_record_write(struct trace_writer *writer, const struct daemon_record *record);
int daemon_record_read(struct trace_reader *reader, struct daemon_record *record);
