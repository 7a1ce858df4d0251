/* The command of `run`, and the argument list that it makes for each item. */
#pragma once

#include "runner/input/template.h"

enum command_kind {
	COMMAND_WORDS, /* no shell is involved */
	COMMAND_SHELL,
	COMMAND_FROM_ITEMS, /* each item is shell text */
};

struct command {
	enum command_kind kind;
	struct strings words; /* {} is appended if the user wrote no placeholder */
	unsigned int uses;
	size_t item_uses; /* how many placeholders expand to all the columns */
	uint64_t columns; /* set by the caller; see struct template */
};

/*
 * Builds the command from the words before :::, or from the text of -c. With neither, each item is
 * a command. Checks that the program exists, and logs its errors.
 */
int command_init(struct command *command, char *const *words, size_t count, const char *shell_text);
void command_free(struct command *command);

int command_expand(const struct command *command, const struct template_values *values,
		   struct strings *argv);

/* These return the command as a person would type it. The caller frees the text. */
char *command_show(const struct command *command, const struct template_values *values);
char *command_show_argv(const struct strings *argv);

/* Appends the arguments that make sh run script. */
int command_add_shell(struct strings *argv, const char *script);
