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
	struct strings words; /* with {} at the end, if the user wrote no placeholder */
	unsigned int uses;
	size_t item_uses; /* how many placeholders stand for all the columns */
	uint64_t columns; /* the caller sets this, as for struct template */
};

/*
 * From the words before :::, or the text of -c, or neither. Checks that the program exists. Logs.
 */
int command_init(struct command *command, char *const *words, size_t count, const char *shell_text);
void command_free(struct command *command);

int command_expand(const struct command *command, const struct template_values *values,
		   struct strings *argv);

/* As a person would type it. Both allocate. */
char *command_show(const struct command *command, const struct template_values *values);
char *command_show_argv(const struct strings *argv);

/* The arguments that make sh run a script. */
int command_add_shell(struct strings *argv, const char *script);
