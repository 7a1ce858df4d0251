/* Sizes, durations, percentages and counts, as people write and read them. */
#pragma once

#include "base/util.h"

/* Bounds that keep sums and products of settings inside 63 bits, and exact in JSON readers. */
#define UNITS_MAX_BYTES (UINT64_C(1) << 50)
#define UNITS_MAX_NS (UINT64_C(365) * 24 * 3600 * SECOND_NS)

/*
 * Each parser returns NULL on success. Otherwise it returns a phrase that says what is wrong, for a
 * message to print after the text.
 */
const char *units_parse_size(const char *text, uint64_t *bytes);
const char *units_parse_duration(const char *text, uint64_t *ns);
const char *units_parse_percent(const char *text, double *percent);
const char *units_parse_number(const char *text, double *number);
const char *units_parse_count(const char *text, uint64_t *count);
const char *units_parse_boolean(const char *text, bool *value);

struct units_text {
	char text[64];
};

struct units_text units_format_size(uint64_t bytes);
struct units_text units_format_part(uint64_t part_bytes, uint64_t whole_bytes);
struct units_text units_format_past(uint64_t bytes, uint64_t line_bytes);
struct units_text units_format_duration(uint64_t ns);

/* These strings last until the end of the statement: "650 MiB", "640 of 650 MiB", "1.2 s". */
#define SIZE(bytes) units_format_size(bytes).text
#define PART(part_bytes, whole_bytes) units_format_part(part_bytes, whole_bytes).text
/* A size that is just past a line gets a decimal, so that it does not read as equal to it. */
#define PAST(bytes, line_bytes) units_format_past(bytes, line_bytes).text
#define DURATION(ns) units_format_duration(ns).text
