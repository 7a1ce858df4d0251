/* The build's side of one client's connection, from accepting it to the step's result. */
#pragma once

#include "build/build.h"
#include "engine/process/slot.h"

struct step {
	TAILQ_ENTRY(step) link;
	struct step_list *list;
	struct build *build;
	sd_event_source *connection; /* NULL once the client has gone */
	pid_t client;
	struct submit_request request;
	struct limits limits;
	char *name; /* NULL until the request has come */
	uint64_t key;
	uint64_t asked_ns; /* when the request came, since the run began */
	uint64_t job;	   /* 0 until it is submitted */
	struct observation submit;

	/* The rest describes the current attempt. */
	struct slot *slot; /* NULL between attempts */
	uint32_t slot_index;
	struct action stop;
	uint64_t started_at_ns; /* since 1970 */
	int stderr_fd;		/* after a failure. Or -1 */
	bool signalled;
};

int step_listen(struct build *build);

/* Hands a waiting step to the policy. */
int step_submit(struct step *step);

int step_give_turn(struct step *step, struct slot *slot, const struct launch *launch);

/* This may withdraw the step, but does not free it. */
void step_note_end(struct step *step, struct message *ended);

/* Tells the client of ACTION_REQUEUE or ACTION_FINISH. The latter frees the step. */
void step_conclude(struct step *step, const struct action *end);

void step_free(struct step *step);
