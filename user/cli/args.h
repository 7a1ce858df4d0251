/* For the subcommands that take nothing but flags. */
#pragma once

#include "base/log.h"

/* Fails, and logs why, if there is any argument besides the flags. */
static inline int args_expect_none(const char *subcommand, char **words)
{
	if (!words[0])
		return 0;

	return log_fail(-EINVAL, "%s takes no '%s'. Try 'highwater %s --help'", subcommand,
			words[0], subcommand);
}
