#include "daemon/syslog_sink.h"

#include <syslog.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_BACKLOG 1000
#define ERROR_PREFIX "highwaterd: "

struct syslog_line {
	struct work work;
	char *text;
};

static void syslog_sink_write(struct work *work)
{
	AUTO_FREE struct syslog_line *line = (struct syslog_line *)work;
	bool is_error = text_starts_with(line->text, ERROR_PREFIX);
	const char *text = line->text + (is_error ? strlen(ERROR_PREFIX) : 0);

	syslog(is_error ? LOG_WARNING : LOG_NOTICE, "%.*s", (int)strcspn(text, "\n"), text);
	free(line->text);
}

static void syslog_sink_post(void *printer, char *text)
{
	struct syslog_line *line =
		worker_backlog(printer) < MAX_BACKLOG ? malloc(sizeof(*line)) : NULL;

	if (!line) {
		free(text);
		return;
	}

	*line = (struct syslog_line){ .work.run = syslog_sink_write, .text = text };
	worker_post(printer, &line->work);
}

void syslog_sink_start(struct worker *printer)
{
	openlog("highwaterd", LOG_PID, LOG_DAEMON);
	log_set_sink(syslog_sink_post, printer);
}
