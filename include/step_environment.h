/* The environment by which `highwater build`, the loader's hook and its client find each other. */
#pragma once

#define STEP_BUILD_VARIABLE "HIGHWATER_BUILD"		 /* the name of the build's socket */
#define STEP_CLIENT_VARIABLE "HIGHWATER_STEP_CLIENT"	 /* the client's path */
#define STEP_PATTERNS_VARIABLE "HIGHWATER_STEP_PATTERNS" /* --step, one to a line */
#define STEP_PLACE_VARIABLE "HIGHWATER_STEP_PLACE"	 /* the build's root and namespaces */
#define STEP_INSIDE_VARIABLE "HIGHWATER_STEP"		 /* inside a step, its job's number */

/*
 * Its value where no further step may start: in an LTO worker, or a command that is run directly.
 */
#define STEP_INSIDE_LEAF "0"

/* The client's file, and the name of every client's process. */
#define STEP_CLIENT_NAME "hw-step"

#define STEP_LIBRARY_NAME "libhighwater-steps.so"
