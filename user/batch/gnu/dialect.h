/* How GNU parallel behaves, where `highwater run` does not. */
#pragma once

#include "batch/input/dialect.h"

static const struct dialect gnu_dialect = {
	.has_gnu_commands = true,
	.sets_gnu_variables = true,
	.must_read_stdin = true,
	.keeps_chunks = true,
	.takes_items_as_they_are = true,
	.splits_lists = true,
	.fills_empty_sources = true,
	.skips_first_separator = true,
	.keeps_input_order = true,
	.trusts_paths = true,
	.resumes_by_number = true,
	.has_gnu_joblog = true,
	.leaves_no_state = true,
	.is_quiet = true,
	.has_gnu_endings = true,
};
