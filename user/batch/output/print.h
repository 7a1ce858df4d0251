/*
 * Copies an attempt's spooled output to our stdout and stderr. This can block, so during a run only
 * the printer's thread calls it.
 */
#pragma once

#include "base/util.h"

/* How much of an attempt's stdout or stderr has been printed. */
struct stream {
	int held_fd; /* the spool file if it is open already, or -1. It is borrowed */
	off_t offset;
	bool mid_line;
};

struct printout {
	const char *stem;
	const char *tag; /* printed with a tab before each line, or NULL */
	struct stream out, err;
};

#define PRINTOUT(spool_stem) \
	((struct printout){ .stem = (spool_stem), .out.held_fd = -1, .err.held_fd = -1 })

/* Prints the complete lines that are new since the last call. Returns a stdout error, unlogged. */
int print_new_lines(struct printout *printout);

/*
 * Prints all remaining output. If stdout is a file, its current size is first saved in a checkpoint
 * in the run's folder. After a crash, a call with recovering set uses the checkpoint to print only
 * what is missing.
 */
int print_rest(struct printout *printout, bool with_stdout, bool recovering);
