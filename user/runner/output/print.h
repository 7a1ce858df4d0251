/*
 * Copies an attempt's spooled output to ours. It blocks, so during a run it is the printer's job.
 */
#pragma once

#include "base/util.h"

/* How far one of an attempt's two streams has been printed. */
struct stream {
	off_t offset;
	bool mid_line;
};

struct printout {
	const char *stem;
	const char *tag; /* goes before each line, with a tab; or NULL */
	struct stream out, err;
};

/* Whole lines that have appeared since the last call. Returns an error of stdout's, unlogged. */
int print_new_lines(struct printout *printout);

/*
 * All the rest. If stdout is a file, a note in the run's folder first says how long it was. So
 * after a crash, recovering can print just what is missing.
 */
int print_rest(struct printout *printout, bool with_stdout, bool recovering);
