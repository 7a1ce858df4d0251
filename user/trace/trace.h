/* A trace: the policy's settings, then each observation and action, as JSON Lines. */
#pragma once

#include "base/util.h"
#include "daemon/policy/policy.h"
#include "runner/policy/policy.h"

#define TRACE_VERSION 1

enum record_type {
	RECORD_HEADER,
	RECORD_OBSERVATION,
	RECORD_ACTION,
	RECORD_END,	     /* without it, a runner's trace has been cut off */
	RECORD_GUARD_HEADER, /* the daemon's has another after each reload */
	RECORD_GUARD_OBSERVATION,
	RECORD_GUARD_ACTION,
};

struct record {
	enum record_type type;
	union {
		struct policy_config config;
		struct observation observation;
		struct action action;
		struct {
			struct guard_config config;
			struct guard_state state;
		} guard_header;
		struct guard_observation guard_observation;
		struct guard_action guard_action;
	};
	char *name; /* of the new job, with OBSERVED_SUBMIT and ACTION_SPLIT */
};

static inline bool record_is_the_daemons(const struct record *record)
{
	return record->type >= RECORD_GUARD_HEADER;
}

/* guard_fields.c */
extern const char *const guard_unit_names[], *const guard_reason_names[];

/* record.c. The line has no newline, and is allocated. So is a decoded record's name. */
char *record_encode(const struct record *record);
/* -EBADMSG for what is no record, and -EPROTONOSUPPORT for a later version's header. */
int record_decode(const char *line, struct record *record);
const char *record_reason_name(enum reason reason);
bool record_is_same(const struct record *a, const struct record *b);

/* writer.c. A thread of its own does the writing, so a slow disk delays no decision. */
struct trace_writer;

int trace_writer_open(const char *path, struct trace_writer **writer);
/*
 * For the daemon. A file that is there, and later one that has reached half the limit, becomes
 * PATH.1. The next begins with the first header after trace_writer_wants_header() has said so,
 * once.
 */
int trace_writer_open_rolling(const char *path, uint64_t limit_bytes, struct trace_writer **writer);
bool trace_writer_wants_header(struct trace_writer *writer);
/* The error that has ended the writing, the first time that it is asked for. Otherwise 0. */
int trace_writer_take_error(struct trace_writer *writer);
/* Copies the record. With no writer, it does nothing. */
void trace_writer_add(struct trace_writer *writer, const struct record *record);
/* Adds the end record, and returns the first error there has been. */
int trace_writer_close(struct trace_writer *writer);

/* reader.c. Both log what is wrong, with the file and line. */
struct trace_reader;

int trace_reader_open(const char *path, struct trace_reader **reader, struct policy_config *config);
/* The same for a trace that may be the daemon's. */
int trace_reader_open_any(const char *path, struct trace_reader **reader, struct record *header);
/* The record's name lasts until the next call. */
int trace_reader_next(struct trace_reader *reader, struct record *record);
uint64_t trace_reader_line(const struct trace_reader *reader);
void trace_reader_close(struct trace_reader *reader);
