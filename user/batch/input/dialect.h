/*
 * Each way in which a batch can behave otherwise than `highwater run`, for which all are false.
 * batch/gnu/dialect.h has GNU parallel's values.
 */
#pragma once

#include <stdbool.h>

struct dialect {
	/* The words are joined into shell text, and lines are filled and numbered as GNU's are. */
	bool has_gnu_commands;
	bool sets_gnu_variables; /* PARALLEL_SEQ and its kin, with a scratch file as PARALLEL_TMP */
	bool must_read_stdin;	 /* see struct launch */
	bool keeps_chunks;	 /* see struct job_spec */

	/*
	 * No line or cell is tidied or skipped, and a row that does not fit its header still runs.
	 */
	bool takes_items_as_they_are;
	bool splits_lists;	    /* a word after ::: is split like the lines of a file */
	bool fills_empty_sources;   /* with one empty item */
	bool skips_first_separator; /* see struct blocks_format */
	bool keeps_input_order;	    /* even if history shows which jobs are longest */

	/* A result may replace an item or another job's result, and may be in any folder. */
	bool trusts_paths;
	/*
	 * --resume skips the jobs whose numbers are in --joblog or --results, and reads no journal.
	 */
	bool resumes_by_number;
	bool has_gnu_joblog;  /* see struct joblog */
	bool leaves_no_state; /* without --state */

	/* Progress, failed jobs, a closed stdout and the summary are logged only on request. */
	bool is_quiet;
	/* SIGHUP drains, SIGTERM gives 255, SIGPIPE kills, and --halt passes on a job's signal. */
	bool has_gnu_endings;
};
