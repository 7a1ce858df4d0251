/* What a step's command line says: its name, and whether it can be repeated. */
#pragma once

#include "base/strings.h"
#include "build/client/client.h"

struct step_command {
	struct strings words; /* the arguments, with those from @FILE in place */
	char **argv;	      /* points into words */
	char *name;	      /* the output's absolute path, or else the command line */
	bool name_is_path;
	bool is_compiler;
	/* `gcc --version`, or a compiler that waits for its build tool to run other steps */
	bool needs_no_turn;
	bool reads_stdin;
	bool unrepeatable;
};

int step_command_parse(const struct client_options *options, struct step_command *command);
void step_command_free(struct step_command *command);

/* Whether stdin is an empty pipe with no writer, as make gives to all but one of its jobs. */
bool step_command_stdin_is_spent(void);
