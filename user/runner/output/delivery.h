/* One attempt on its way through the result_writer's threads. */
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

/* Takes the job. */
struct delivery *delivery_new(struct result_writer *result_writer, struct batch_job *job);

/* On the printer's thread. */
void delivery_follow(struct work *work);
void delivery_tail(struct work *work);
void delivery_print(struct work *work);
