/*
 * Gives a step a descriptor of its own for the file that is its stdin. So another attempt can read
 * from the same place, while the offset that the caller shares is never moved back.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct private_input {
	int shared_fd; /* the caller's, or -1 if stdin has been left as it is */
	off_t start;
};

/* Replaces stdin if that is a file. Returns false if it is one, and cannot be opened again. */
bool private_input_open(struct private_input *input);

/* Call before each attempt. */
void private_input_rewind(const struct private_input *input);

/*
 * Call when a result stands. Moves the caller's offset past what the step has read. Returns -EBUSY
 * if somebody else has read from there meanwhile, since both then have the same bytes.
 */
int private_input_commit(const struct private_input *input);

/* Makes the caller's descriptor stdin again. */
void private_input_close(struct private_input *input);
