/* Reads a subcommand's flags, through argp. */
#pragma once

#include "cli/settings.h"

struct subcommand {
	const char *program; /* set for highwaterd, which is not a subcommand */
	const char *name;
	enum scope scope;
	const char *usage;  /* one form on each line */
	const char *about;  /* the help before the options, then \v, then the help after them */
	bool takes_command; /* flags end at the first argument that is not a flag */
	int error_status;
	/*
	 * Optional. Appends flags that are read before those in argv, unless --plain. Logs its
	 * errors.
	 */
	int (*read_defaults)(struct strings *words);
	/*
	 * words ends with NULL. Returns the exit status, or a negative errno that has been logged.
	 */
	int (*main)(const struct settings *settings, char **words);
};

extern const struct subcommand subcommand_run, subcommand_exec, subcommand_admit, subcommand_replay,
	subcommand_simulate, subcommand_status, subcommand_top, subcommand_report,
	subcommand_doctor, subcommand_incidents;

extern const struct subcommand subcommand_build, subcommand_submit;
extern const struct subcommand subcommand_parallel, subcommand_failures, subcommand_control;

/* argv starts at the subcommand's name. Returns 1 if it printed the help. Logs its errors. */
int options_parse(const struct subcommand *subcommand, int argc, char **argv,
		  struct settings *settings, char ***words);
