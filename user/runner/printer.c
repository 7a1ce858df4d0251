#include "runner/printer.h"

#include "base/file.h"
#include "base/log.h"

/* When nobody reads our output, lines past this many are dropped. */
#define MAX_BACKLOG 10000

struct line {
	struct work work;
	char *text;
};

static void printer_write(struct work *work)
{
	AUTO_FREE struct line *line = (struct line *)work;

	file_write_all(STDERR_FILENO, line->text, strlen(line->text));
	free(line->text);
}

static void printer_post(void *context, char *text)
{
	struct line *line = worker_backlog(context) < MAX_BACKLOG ? malloc(sizeof(*line)) : NULL;

	if (!line) {
		free(text);
		return;
	}

	*line = (struct line){ .work.run = printer_write, .text = text };
	worker_post(context, &line->work);
}

int printer_start(struct worker **printer)
{
	int err = worker_start(printer);

	if (!err)
		log_set_sink(printer_post, *printer);
	return err;
}

void printer_finish(struct worker *printer)
{
	worker_finish(printer);
	log_set_sink(NULL, NULL);
}
