/* Delivers what an attempt has produced, or discards it. The printer's thread does the work. */
#pragma once

#include <stdatomic.h>

#include "action.h"
#include "base/worker.h"
#include "runner/batch/output.h"

struct results {
	struct outputs outputs;
	atomic_int err;		 /* stdout has failed, and that has been logged */
	atomic_uint undelivered; /* jobs that succeeded, but whose result could not be delivered */
};

struct result {
	const struct action *action; /* ACTION_REQUEUE or ACTION_FINISH */
	const char *name;
	const char *draft, *path; /* or NULL */
	int *spool_fds;		  /* taken */
};

int results_post(struct results *results, struct worker *printer, const struct result *result);
