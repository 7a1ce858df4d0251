/* This is the only file that uses ncurses. */
#include "top/top.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "status/fit.h"
#include "status/table.h"

#define REFRESH_NS SECOND_NS
#define REPLY_TIMEOUT_NS (500 * MS_NS)

struct top {
	struct status_replies replies;
	int first; /* the line at the top of the screen */
	int count; /* the lines drawn so far */
	bool in_colour;
};

static attr_t top_attributes(const struct top *top, enum status_table_style style)
{
	if (style == STATUS_TABLE_TITLE)
		return A_BOLD;
	if (style == STATUS_TABLE_COLUMNS)
		return A_REVERSE;
	if (style == STATUS_TABLE_PLAIN)
		return A_NORMAL;

	return top->in_colour ? (attr_t)COLOR_PAIR(style) : A_BOLD;
}

static void top_put(int row, attr_t attributes, const char *line)
{
	mvhline(row, 0, ' ' | attributes, COLS);
	attrset((int)attributes);
	mvaddnstr(row, 0, line, (int)fit_bytes(line, (size_t)COLS));
	attrset(A_NORMAL);
}

static int top_page_rows(void)
{
	return MAX(LINES - 1, 1);
}

static void top_draw_line(void *context, enum status_table_style style, const char *line)
{
	struct top *top = context;
	int row = top->count++ - top->first;

	if (row >= 0 && row < top_page_rows())
		top_put(row, top_attributes(top, style), line);
}

static void top_count_line(void *context, UNUSED enum status_table_style style,
			   UNUSED const char *line)
{
	++*(int *)context;
}

static void top_draw(struct top *top)
{
	char footer[80] = "q: quit";
	int count = 0;

	status_table_draw(&top->replies, (size_t)COLS, top_count_line, &count);
	top->first = MAX(MIN(top->first, count - top_page_rows()), 0);
	top->count = 0;
	erase();
	status_table_draw(&top->replies, (size_t)COLS, top_draw_line, top);

	if (count > top_page_rows())
		snprintf(footer, sizeof(footer), "q: quit   arrows: scroll   lines %d to %d of %d",
			 top->first + 1, top->first + top_page_rows(), count);
	top_put(top_page_rows(), A_DIM, footer);
	refresh();
}

static void top_scroll(struct top *top, int key)
{
	if (key == KEY_DOWN || key == 'j')
		top->first++;
	else if (key == KEY_UP || key == 'k')
		top->first--;
	else if (key == KEY_NPAGE || key == ' ')
		top->first += top_page_rows();
	else if (key == KEY_PPAGE)
		top->first -= top_page_rows();
	else if (key == KEY_HOME || key == KEY_END)
		top->first = key == KEY_HOME ? 0 : top->count;
}

/*
 * Under nohup there is no SIGHUP when the terminal closes, and getch() would fail in a busy loop.
 */
static bool top_has_lost_terminal(void)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, 0) > 0;
}

static int top_loop(struct top *top)
{
	uint64_t due_ns = 0;

	for (int key = 0; key != 'q' && !top_has_lost_terminal(); key = getch()) {
		if (clock_now_ns() >= due_ns) {
			int err;

			due_ns = clock_now_ns() + REFRESH_NS;
			status_replies_free(&top->replies);
			err = status_client_query(REPLY_TIMEOUT_NS, &top->replies);
			if (err)
				return err;
		}
		top_scroll(top, key);
		top_draw(top);
		timeout((int)(saturating_sub(due_ns, clock_now_ns()) / MS_NS) + 1);
	}
	return 0;
}

static void top_set_up(struct top *top)
{
	const char *no_colour = getenv("NO_COLOR");

	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	top->in_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
			 use_default_colors() == OK;
	if (top->in_colour) {
		init_pair(STATUS_TABLE_WAITING, COLOR_YELLOW, -1);
		init_pair(STATUS_TABLE_TROUBLE, COLOR_RED, -1);
	}
}

int top_run(void)
{
	struct top top = { 0 };
	SCREEN *screen;
	int err;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return log_fail(-ENOTTY, "top needs a terminal. Try 'highwater status'");

	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return log_fail(-ENOTTY, "top cannot draw on a terminal with TERM=%s",
				getenv("TERM") ?: "");

	top_set_up(&top);
	err = top_loop(&top);
	endwin();
	delscreen(screen);
	status_replies_free(&top.replies);
	return err ? log_errno(err, "cannot read %s", registry_folder()) : 0;
}
