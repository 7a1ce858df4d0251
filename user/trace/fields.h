/* Tables that map the members of a record to JSON keys. The names are the format: stored traces
 * depend on them. */
#pragma once

#include <jansson.h>

#include "trace/trace.h"

/* Its size tells a bool, an enum, a uint64_t and a text apart. A table ends with { 0 }. */
struct field {
	const char *key;
	size_t offset, size;
	const char *const *names; /* of an enum's values, up to a NULL */
};

#define NAMED(key, member, names)                                                                 \
	{                                                                                         \
		key, offsetof(struct record, member), sizeof(((struct record *)0)->member), names \
	}

extern const char *const cause_names[];

/* guard_fields.c */
extern const struct field guard_header_fields[], guard_observation_fields[], guard_action_fields[];

/* A field that is 0, false or empty is left out, unless it is the first. */
int fields_encode(const struct field *fields, const struct record *record, json_t *object);

/* Unknown keys are passed over. -EBADMSG for a value of the wrong type, or past most. */
int fields_decode(const struct field *fields, const json_t *object, json_int_t most_ns,
		  struct record *record);

/* Texts are not compared: they are stored escaped, and decide nothing. */
bool fields_are_equal(const struct field *fields, const struct record *a, const struct record *b);

/* No real figure comes near it, and it keeps the policy's sums from overflowing. */
#define FIELDS_MAX_NUMBER (INT64_C(1) << 56)
