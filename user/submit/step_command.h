/* What a step's command line says: its name, the files that it writes, and whether it can be
 * repeated. */
#pragma once

#include <sys/stat.h>

#include "submit/client.h"

/* -o, and -MF. */
#define STEP_COMMAND_FILES 2

struct step_file {
	char *path;	    /* or NULL */
	struct stat before; /* all zeros if it did not exist when the attempt began */
};

struct step_command {
	char *name; /* the output's absolute path, or else the command line */
	bool name_is_path;
	bool is_compiler;
	bool is_query; /* such as `gcc --version`, which needs no turn */
	bool unrepeatable;
	struct step_file files[STEP_COMMAND_FILES];
	off_t stdin_offset; /* -1 unless stdin is a file that the command may read */
};

void step_command_parse(const struct client_options *options, struct step_command *command);

/* Call the first before an attempt, and the second to remove what a stopped attempt has written. */
void step_command_note_files(struct step_command *command);
void step_command_undo(const struct step_command *command);

void step_command_free(struct step_command *command);
