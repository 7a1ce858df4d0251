/*
 * The frames of a sample of a stack. hw-stack prints a line for each, the innermost first: the
 * offset in the module, the module's name and the function's, with a tab between them. Either name
 * may be empty, and both are escaped. The journal stores that text as it is.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* An array with an object for each frame. text may be NULL. Other lines are skipped. */
json_t *stack_frames_json(const char *text);

/* Prints the innermost of those, if there are any. */
void stack_frames_print(const json_t *frames, FILE *out);
