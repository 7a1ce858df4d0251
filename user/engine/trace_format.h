/* The runner's trace: its records, and their keys in JSON. */
#pragma once

#include "engine/policy/policy.h"
#include "trace/reader.h"
#include "trace/writer.h"

struct record {
	enum record_type type;
	union {
		struct policy_config config;
		struct observation observation;
		struct action action;
	};
	char *name; /* of the new job, with OBSERVED_SUBMIT and ACTION_SPLIT */
};

extern const struct trace_format runner_trace_format;

/*
 * Like trace_encode() and trace_decode(). The caller frees the line, and a decoded record's name.
 */
char *record_encode(const struct record *record);
int record_decode(const char *text, struct record *record);

/* As trace_writer_add() and trace_reader_next(). */
void record_write(struct trace_writer *writer, const struct record *record);
int record_read(struct trace_reader *reader, struct record *record);

/* The job that an observation or an action is about, or 0. */
static inline uint64_t record_job(const struct record *record)
{
	return record->type == RECORD_ACTION ? record->action.job : record->observation.job;
}

const char *record_reason_name(enum reason reason);
