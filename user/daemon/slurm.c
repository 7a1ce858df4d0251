#include "daemon/slurm.h"

#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"

#define NAME_BYTES 64

/*
 * The last task of an array has the array's own number, and requeueing that would take all of them.
 * So the task's name, such as 12_3, is looked up.
 */
static int slurm_find(const char *job, char name[NAME_BYTES], uint64_t *restarts)
{
	char command[160], line[256];
	int err = -ESRCH;
	FILE *rows;

	snprintf(command, sizeof(command),
		 "squeue -h -t all -j %s -O JobID:24,RestartCnt:12,JobArrayID:48", job);
	rows = popen(command, "re"); /* NOLINT(cert-env33-c): job has only letters and digits */
	if (!rows)
		return last_error();

	while (fgets(line, sizeof(line), rows)) {
		char *rest;

		/* A SLUID starts with a letter, and names exactly one task. */
		if (strtoull(line, &rest, 10) != strtoull(job, NULL, 10) && *job != 's')
			continue;

		*restarts = strtoull(rest, &rest, 10);
		rest += strspn(rest, " ");
		snprintf(name, NAME_BYTES, "%.*s", (int)strspn(rest, "0123456789_+"), rest);
		err = *name ? 0 : -EBADMSG;
	}
	pclose(rows);
	return err;
}

void slurm_requeue(const char *job, uint64_t most)
{
	char name[NAME_BYTES];
	const char *argv[] = { "scontrol", "requeue", name, NULL };
	uint64_t restarts = 0;
	int status = 0;
	pid_t pid;

	if (slurm_find(job, name, &restarts))
		log_error("cannot requeue Slurm job %s: squeue does not list it", job);
	else if (restarts >= most)
		log_line(LOG_LEVEL_INFO,
			 "Slurm job %s is not requeued: it has been restarted %" PRIu64
			 " time%s (--slurm-requeue)",
			 name, restarts, text_plural(restarts));
	else if (posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ) ||
		 waitpid(pid, &status, 0) != pid || status)
		log_error("cannot requeue Slurm job %s: scontrol has failed", name);
	else
		log_line(LOG_LEVEL_INFO, "requeued Slurm job %s (%" PRIu64 " of %" PRIu64 ")", name,
			 restarts + 1, most);
}
