/* What GNU parallel assumes where its command line is silent. */
#pragma once

#include "base/strings.h"

/* $PARALLEL_SHELL, the nearest shell among our ancestors, or $SHELL. The result may be in name. */
const char *gnu_find_shell(char *name, size_t size);

/* Adds the flags from its config files, and then those in $PARALLEL. Logs its errors. */
int gnu_read_defaults(struct strings *words);
