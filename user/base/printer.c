#include "base/printer.h"

#include <sys/ioctl.h>

#include "base/file.h"
#include "base/log.h"

/* When nobody reads our output, lines past this many are dropped. */
#define MAX_BACKLOG 10000

#define ERASE_LINE "\r\033[K"

struct line {
	struct work work;
	char *text;
};

static bool on_terminal;

/* Only the printer's thread uses these. */
static bool status_shown, mid_line;

static void printer_erase_status(void)
{
	if (status_shown)
		file_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
	status_shown = false;
}

int printer_write(int fd, const char *data, size_t size)
{
	printer_erase_status();
	if (on_terminal && size && isatty(fd))
		mid_line = data[size - 1] != '\n';
	return file_write_all(fd, data, size);
}

static void printer_write_line(struct work *work)
{
	AUTO_FREE struct line *line = (struct line *)work;

	printer_write(STDERR_FILENO, line->text, strlen(line->text));
	free(line->text);
}

/*
 * Draws the status line, cut to the terminal's width. Skips it if a job's output has left a line
 * unfinished, or if highwater is in the background.
 */
static void printer_write_status(struct work *work)
{
	AUTO_FREE struct line *line = (struct line *)work;
	struct winsize window = { 0 };

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	if (!mid_line && tcgetpgrp(STDERR_FILENO) == getpgrp())
		status_shown = dprintf(STDERR_FILENO, ERASE_LINE "%.*s", (window.ws_col ?: 80) - 1,
				       line->text) > 0;
	free(line->text);
}

static void printer_post(struct worker *printer, void (*run)(struct work *work), char *text)
{
	struct line *line = worker_backlog(printer) < MAX_BACKLOG ? malloc(sizeof(*line)) : NULL;

	if (!line) {
		free(text);
		return;
	}

	*line = (struct line){ .work.run = run, .text = text };
	worker_post(printer, &line->work);
}

static void printer_log(void *context, char *text)
{
	printer_post(context, printer_write_line, text);
}

bool printer_has_status_line(void)
{
	return on_terminal;
}

void printer_show_status(struct worker *printer, char *text)
{
	printer_post(printer, printer_write_status, text);
}

int printer_start(struct worker **printer)
{
	int err = worker_start(printer);

	on_terminal = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
	if (!err)
		log_set_sink(printer_log, *printer);
	return err;
}

void printer_finish(struct worker *printer)
{
	worker_finish(printer);
	printer_erase_status();
	log_set_sink(NULL, NULL);
}
