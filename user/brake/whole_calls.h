/* The system calls that an interruption is known not to cut in two. */
#pragma once

#include <stdbool.h>

/*
 * Whether a positive result of this call is right whether or not it was interrupted, and EINTR
 * means that it has done nothing.
 */
bool whole_calls_include(long number);
