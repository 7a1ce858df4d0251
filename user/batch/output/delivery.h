/* A delivery carries one attempt's result through the result writer's and the printer's threads. */
#pragma once

#include "batch/output/result_writer.h"

struct delivery {
	struct work work;
	struct delivery *next;
	struct result_writer *result_writer;
	struct batch_job *job; /* owned */
	struct action end;
	char *tag, *joblog_row;
	char *real_path;     /* of its output, once that is claimed */
	bool prints_nothing; /* --results has taken its output */
	struct printout printout;
};

/* Takes ownership of job, even on failure. */
struct delivery *delivery_new(struct result_writer *result_writer, struct batch_job *job);

/* Whether the job has succeeded or failed, so that it gets a row in the joblog. */
bool delivery_is_final(const struct delivery *delivery);

/* Turns a success into a failure, and logs why. */
PRINTF(2) void delivery_fail(struct delivery *delivery, const char *format, ...);

/* Writes the delivery's row, if it has one. */
void delivery_add_joblog_row(const struct delivery *delivery);

/* These run on the printer's thread. */
void delivery_follow(struct work *work);
void delivery_tail(struct work *work);
void delivery_print(struct work *work);
