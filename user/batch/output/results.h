/* --results: keeps each job's stdout, stderr and number in files, laid out as by GNU parallel. */
#pragma once

#include "batch/input/queue.h"

/* Refuses the forms that only GNU parallel has. Logs its errors. */
int results_check(const struct job_spec *job_spec);

/* Returns why the job's files cannot be stored, or NULL. */
const char *results_refuse(const struct job_spec *job_spec, const struct batch_job *job);

/* Creates the job's folder, and sets *path to that of its stdout. The caller frees it. */
int results_prepare(const struct job_spec *job_spec, const struct batch_job *job, char **path);

/* Copies the job's spooled output into its files. */
int results_store(const struct job_spec *job_spec, const struct batch_job *job);

/* For GNU parallel's --resume: marks the jobs whose files exist as done. Logs its errors. */
int results_read_numbers(struct queue *queue);
