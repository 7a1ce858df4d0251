/* A trace: the policy's settings, then each observation and action, as JSON Lines. */
#pragma once

#include "base/util.h"
#include "policy/policy.h"

#define TRACE_VERSION 1

enum record_type {
	RECORD_HEADER,
	RECORD_OBSERVATION,
	RECORD_ACTION,
	RECORD_END, /* without it, the trace has been cut off */
};

struct record {
	enum record_type type;
	union {
		struct policy_config config;
		struct observation observation;
		struct action action;
	};
	char *name; /* of the new job, with OBSERVED_SUBMIT and ACTION_SPLIT */
};

/* record.c. The line has no newline, and is allocated. So is a decoded record's name. */
char *record_encode(const struct record *record);
/* -EBADMSG for what is no record, and -EPROTONOSUPPORT for a later version's header. */
int record_decode(const char *line, struct record *record);
const char *record_reason_name(enum reason reason);
bool record_same_action(const struct action *a, const struct action *b);

/* writer.c. A thread of its own does the writing, so a slow disk delays no decision. */
struct trace_writer;

int trace_writer_open(const char *path, struct trace_writer **writer);
/* Copies the record. With no writer, it does nothing. */
void trace_writer_add(struct trace_writer *writer, const struct record *record);
/* Adds the end record, and returns the first error there has been. */
int trace_writer_close(struct trace_writer *writer);

/* reader.c. Both log what is wrong, with the file and line. */
struct trace_reader;

int trace_reader_open(const char *path, struct trace_reader **reader, struct policy_config *config);
/* The record's name lasts until the next call. */
int trace_reader_next(struct trace_reader *reader, struct record *record);
uint64_t trace_reader_line(const struct trace_reader *reader);
void trace_reader_close(struct trace_reader *reader);
