/* The output of `highwater incidents`. */
#pragma once

#include <stdbool.h>

/* Prints the incidents in the daemon's state folder that this user may see. Logs its errors. */
int incident_print_all(const char *folder, bool json);
