/* The command of a batch, and the argument list that it makes for each job. */
#pragma once

#include "batch/input/template.h"

#define COMMAND_DEFAULT_SHELL "/bin/sh"

enum command_kind {
	COMMAND_WORDS, /* no shell is involved */
	COMMAND_SHELL,
	COMMAND_FROM_ITEMS, /* each item is shell text */
	COMMAND_JOINED,	    /* as in GNU parallel: the words are joined into shell text */
};

struct command {
	/* The caller sets these. */
	const char *shell;
	struct template_syntax syntax;
	uint64_t columns;     /* see struct template */
	bool repeats_context; /* likewise */
	bool quotes_words;    /* -q */
	bool appends_nothing; /* even if the user wrote no placeholder */
	bool changes_folder;  /* so a relative program cannot be checked in advance */
	/* owned, or NULL. Each job gets it as $PARALLEL_ENV, and runs it first */
	char *definitions;

	enum command_kind kind;
	struct strings words; /* {} is appended if the user wrote no placeholder */
	unsigned int uses;
	size_t item_uses; /* how many placeholders expand to all the columns */
	struct shell_scan scan;
	bool calls_function; /* the first word is an exported function, so the shell must run it */
	bool starts_shell;   /* the words have the likes of `sh -c`, so ${...} is the shell's */
	bool quotes_values;  /* for COMMAND_JOINED */
};

/*
 * Builds the command from the words before :::, or from the text of -c. With neither, each item is
 * a command. Checks that the program exists, and logs its errors and warnings.
 */
int command_init(struct command *command, char *const *words, size_t count, const char *shell_text);
void command_free(struct command *command);

/* A template for one of the command's words. */
struct template command_template(const struct command *command, const char *text);

/* A template for a path or a tag, with the command's placeholders. */
struct template command_plain_template(const struct command *command, const char *text);

/* Refuses placeholders that only GNU parallel has, and logs that. text may be NULL. */
int command_check_template(const struct command *command, const char *text);

/* Whether command_expand() may refuse some values. */
bool command_may_refuse(const struct command *command);

/* If a value cannot stay text, *refusal is set to the reason, and argv must not be run. */
int command_expand(const struct command *command, const struct template_values *values,
		   struct strings *argv, const char **refusal);

/* These return the command as a person would type it. The caller frees the text. */
char *command_show(const struct command *command, const struct template_values *values);
char *command_show_argv(const struct strings *argv);

/* Appends the arguments that make the shell run script. */
int command_add_shell(struct strings *argv, const char *shell, const char *script);
