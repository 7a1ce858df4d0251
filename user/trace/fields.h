/* Tables that map the members of a struct to JSON keys. Stored traces depend on those keys. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/util.h"

/* No real figure comes near this, and it keeps a policy's sums from overflowing. */
#define FIELDS_MAX_NUMBER (INT64_C(1) << 56)

/*
 * A member is an enum if it has names. Otherwise its size says whether it is a bool, a uint64_t or
 * a char array. A table ends with { 0 }.
 */
struct field {
	const char *key;
	size_t offset, size;
	const char *const *names; /* of an enum's values, up to a NULL */
};

#define FIELD(type, key, member, names)                                         \
	{                                                                       \
		key, offsetof(type, member), sizeof(((type *)0)->member), names \
	}

/* The names of enum cause, which both programs' traces use. */
extern const char *const cause_names[];

/* Leaves out each field that is 0, false or empty, except the first of the table. */
int fields_encode(const struct field *fields, const void *record, json_t *object);

/*
 * Ignores unknown keys. Returns -EBADMSG for a value of the wrong type or out of range. max_ns is
 * the limit for keys that contain "_ns".
 */
int fields_decode(const struct field *fields, const json_t *object, json_int_t max_ns,
		  void *record);

/* Does not compare the contents of char arrays, because those are stored escaped. */
bool fields_are_equal(const struct field *fields, const void *a, const void *b);
