/* Reads a subcommand's flags, through argp. */
#pragma once

#include "cli/settings.h"

struct subcommand {
	const char *program; /* for the daemon, which has no subcommand's name */
	const char *name;
	enum scope scope;
	const char *usage;  /* one form to a line */
	const char *about;  /* before the options, then \v, then what follows them */
	bool takes_command; /* so the first word that is no flag ends the flags */
	int error_status;
	/*
	 * words ends with NULL. Returns the exit status, or a negative errno that has been logged.
	 */
	int (*main)(const struct settings *settings, char **words);
};

extern const struct subcommand subcommand_run, subcommand_exec, subcommand_admit, subcommand_replay,
	subcommand_simulate, subcommand_status, subcommand_top, subcommand_report,
	subcommand_doctor;

/* argv starts at the subcommand's name. Returns 1 if it has printed the help. Logs. */
int options_parse(const struct subcommand *subcommand, int argc, char **argv,
		  struct settings *settings, char ***words);
