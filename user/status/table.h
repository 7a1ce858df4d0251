/* A survey in lines of text, which status prints and top draws. */
#pragma once

#include "status/client.h"

enum board_style {
	BOARD_PLAIN,
	BOARD_TITLE,
	BOARD_COLUMNS,
	BOARD_WAITING,
	BOARD_TROUBLE,
};

/* line is escaped, and has no newline. */
typedef void board_pen(void *context, enum board_style style, const char *line);

void board_draw(const struct survey *survey, board_pen *pen, void *context);
