#include "base/log.h"

#include <stdarg.h>

#include "base/text.h"

static enum log_level log_level = LOG_LEVEL_INFO;
static const char *log_prefix = "highwater: ";
static const char *log_line_prefix = "";
static log_sink *log_diverted;
static void *log_context;

void log_set_level(enum log_level level)
{
	log_level = level;
}

void log_set_error_prefix(const char *prefix)
{
	log_prefix = prefix;
}

void log_set_line_prefix(const char *prefix)
{
	log_prefix = log_line_prefix = prefix;
}

bool log_wants(enum log_level level)
{
	return level <= log_level;
}

void log_set_sink(log_sink *sink, void *context)
{
	log_diverted = sink;
	log_context = context;
}

__attribute__((format(printf, 2, 0))) static void log_write(const char *prefix, const char *format,
							    va_list arguments)
{
	AUTO_FREE char *escaped = NULL;
	AUTO_FREE char *message = NULL;
	AUTO_FREE char *line = NULL;

	message = text_vformat(format, arguments);
	escaped = message ? text_escape(message) : NULL;
	line = escaped ? text_format("%s%s\n", prefix, escaped) : NULL;
	if (!line)
		return;

	if (log_diverted)
		log_diverted(log_context, TAKE(line));
	else
		fputs(line, stderr);
}

void log_line(enum log_level level, const char *format, ...)
{
	va_list arguments;

	if (!log_wants(level))
		return;

	va_start(arguments, format);
	log_write(log_line_prefix, format, arguments);
	va_end(arguments);
}

void log_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write(log_prefix, format, arguments);
	va_end(arguments);
}
