/* What the name of a cgroup or a process says about it. */
#pragma once

#include "daemon/policy/scan.h"

enum cgroup_role {
	ROLE_SLICE,	/* holds units that have nothing to do with each other */
	ROLE_SESSION,	/* holds commands that have nothing to do with each other */
	ROLE_SERVICE,	/* a service or container, or a part of one. It may be stopped whole */
	ROLE_SLURM_JOB, /* always stopped whole */
	ROLE_SLURM_OWN, /* holds slurmstepd, which must live to report the job's end */
};

#define SLURM_JOB_BYTES 24
#define CONTAINER_ID_DIGITS 64
#define POD_ID_BYTES 36
#define CGROUP_LABEL_BYTES (CGROUP_PATH_BYTES + 16)

/* Copies the next component of *path, and moves past it. Returns false at the end. */
bool names_next(const char **path, char name[CGROUP_NAME_BYTES]);

/* Paths are as /proc/PID/cgroup shows them. */
enum cgroup_role names_cgroup_role(const char *path);

/*
 * Finds the Slurm job that a cgroup is part of: its number, or since Slurm 26.05 its SLUID. Returns
 * the length of the job's own path, or 0 and an empty text if there is no such job.
 */
size_t names_slurm_job(const char *path, char job[SLURM_JOB_BYTES]);

/* Each is empty if the path has none. */
struct container_ids {
	char container[CONTAINER_ID_DIGITS + 1], pod[POD_ID_BYTES + 1];
	char label[CGROUP_LABEL_BYTES]; /* as from names_container(), without the pod */
};

struct container_ids names_container_ids(const char *path);

/* Writes "docker container 3f2a9c1b7d4e" or the like. Returns false if the path names none. */
bool names_container(const char *path, char label[CGROUP_LABEL_BYTES]);

/* Writes a container's name, or a system service's, or else the path. */
void names_unit(const char *path, char label[CGROUP_LABEL_BYTES]);

/* Whether a process only starts commands for others, as cron, sshd or a terminal's shell does. */
bool names_is_supervisor(const struct process_record *process);
