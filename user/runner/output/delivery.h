/* A delivery carries one attempt's result through the result writer's and the printer's threads. */
#pragma once

#include "runner/output/result_writer.h"

struct delivery {
	struct work work;
	struct delivery *next;
	struct result_writer *result_writer;
	struct batch_job *job; /* owned */
	struct action end;
	char *tag;
	struct printout printout;
};

/* Takes ownership of job, even on failure. */
struct delivery *delivery_new(struct result_writer *result_writer, struct batch_job *job);

/* These run on the printer's thread. */
void delivery_follow(struct work *work);
void delivery_tail(struct work *work);
void delivery_print(struct work *work);
