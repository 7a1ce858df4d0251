/* Sets up the environment by which a build's compilers become steps. */
#pragma once

#include "base/strings.h"

/*
 * Finds the library and the client, beside this program or where `make install` puts them. Logs its
 * errors.
 */
int environment_set_hook(const char *socket_name, const struct strings *patterns);

/* Adds to the programs that the hook makes steps. */
int environment_add_patterns(const struct strings *patterns);
