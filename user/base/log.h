/* One-line messages on stderr. */
#pragma once

#include <string.h>

#include "base/util.h"

enum log_level {
	LOG_LEVEL_ERROR, /* shown even with --quiet */
	LOG_LEVEL_INFO,
	LOG_LEVEL_VERBOSE,
};

/* Receives a line with its newline, and owns it. It may be called from any thread. */
typedef void log_sink(void *context, char *line);

void log_set_level(enum log_level level);
void log_set_error_prefix(const char *prefix);
/* Puts this before every line, errors included, for a caller that shares stderr with others. */
void log_set_line_prefix(const char *prefix);
bool log_wants(enum log_level level);

/* Sends lines to `sink`, for a caller that must not block on stderr. NULL restores stderr. */
void log_set_sink(log_sink *sink, void *context);

/* Both escape the whole message, so users' text can be passed as it is. */
PRINTF(2) void log_line(enum log_level level, const char *format, ...);
PRINTF(1) void log_error(const char *format, ...);

/* Logs an error and evaluates to err: `return log_fail(err, ...)`. err must not read errno. */
#define log_fail(err, ...)              \
	({                              \
		log_error(__VA_ARGS__); \
		err;                    \
	})

/* Like log_fail(), and appends the description of err, which is a negative errno. */
#define log_errno(err, format, ...)                                          \
	({                                                                   \
		int failure = (err);                                         \
		log_error(format ": %s", ##__VA_ARGS__, strerror(-failure)); \
		failure;                                                     \
	})
