/*
 * A trace is JSON Lines: a header with a policy's settings, then each observation and action, then
 * an end record. This folder knows no policy. Each program describes its own structs in a
 * trace_format, and passes them as the `body` of a record.
 */
#pragma once

#include "trace/fields.h"

enum record_type {
	RECORD_HEADER,
	RECORD_OBSERVATION,
	RECORD_ACTION,
	RECORD_END, /* has no body */
};

struct record_layout {
	const struct field *fields; /* the first key of an observation or action marks its type */
	size_t body_size;
};

struct trace_format {
	const char *name; /* the header's "format" */
	int version;	  /* the one that is written. All earlier ones are read */
	struct record_layout layouts[RECORD_END];
	json_int_t max_ns;
	/* The trace may repeat its header, and may be read before it has an end record. */
	bool is_open_ended;
	/* Whether to flush the file after this record. Every header is flushed. */
	bool (*flushes_at)(enum record_type type, const void *body);
};

/* Returns an allocated line without a newline, or NULL. name may be NULL. */
char *trace_encode(const struct trace_format *format, enum record_type type, const void *body,
		   const char *name);

/* A decoded line. The caller provides body, with room for the format's largest. */
struct trace_line {
	enum record_type type;
	void *body;
	char *name;  /* allocated, or NULL */
	int version; /* of a header. From a reader, of the last header */
};

/*
 * Returns -EBADMSG if the text is no record of this format, and -EPROTONOSUPPORT for a newer
 * header.
 */
int trace_decode(const struct trace_format *format, const char *text, struct trace_line *line);
