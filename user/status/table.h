/* Formats status replies as lines of text, for `status` and `top`. */
#pragma once

#include "status/client.h"

enum status_table_style {
	STATUS_TABLE_PLAIN,
	STATUS_TABLE_TITLE,
	STATUS_TABLE_COLUMNS,
	STATUS_TABLE_WAITING,
	STATUS_TABLE_TROUBLE,
};

/* line is escaped, and has no newline. */
typedef void status_table_printer(void *context, enum status_table_style style, const char *line);

/* With columns set, sentences wrap, names lose their middle, and a title is cut. */
void status_table_draw(const struct status_replies *replies, size_t columns,
		       status_table_printer *print_line, void *context);
