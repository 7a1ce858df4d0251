/* Finds the program or the function that a command names, and warns of likely mistakes. */
#pragma once

#include "batch/input/shell_scan.h"

/* Finds a program as execvp() would. Returns 0, -ENOENT or -EACCES. path may be NULL. */
int program_find(const char *program, char **path);

/* Whether bash has exported a function with this name. */
bool program_is_function(const char *name);

/* Whether the shell knows such syntax as &> and $'...'. */
bool program_knows_bashisms(const char *shell);

/* These log a warning if the command will not do what its author probably means. */
void program_warn_of_script(const struct shell_scan *scan, const char *shell);
void program_warn_of_words(char *const *words, size_t count);

/* The same for one of many scripts. It warns only once. */
void program_warn_of_line(const char *script, const char *shell);
