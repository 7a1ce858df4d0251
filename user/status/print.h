/* The output of `highwater status`. */
#pragma once

#include <stdbool.h>

/* Queries the runners and the daemon, and prints a table or JSON on stdout. Logs its errors. */
int status_print(bool json);
