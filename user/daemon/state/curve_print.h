/* Draws the curve of an incident's victim in the terminal. */
#pragma once

#include <jansson.h>

/* Prints nothing for a victim that has no curve. */
void curve_print(const json_t *victim);
