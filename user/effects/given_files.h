/*
 * The files that an attempt was given, and how they were when it began. A plain output is left out,
 * unless the command also names it as something else.
 */
#pragma once

#include <sys/stat.h>

#include "base/file.h"
#include "effects/command_paths.h"
#include "host/effect_report.h"

struct given_file {
	char *path;
	enum path_role role;
	struct stat before;    /* all zeros if it did not exist */
	bool has_other_writer; /* a process outside the attempt has been seen with it open */
};

struct given_files {
	struct earlier_attempts earlier; /* a file that was made then is the job's own output */
	struct given_file *at;
	size_t count;
	size_t output_count; /* those whose role is not PATH_GIVEN. They come first */
};

/*
 * A path_visitor, whose context is a struct given_files. It keeps what exists, and what the command
 * redirects to.
 */
int given_files_add(void *context, const char *path, enum path_role role);

/* Call after the command's paths. An item that is a folder stands for the files in it. */
int given_files_add_item(struct given_files *files, const char *path);

/* Whether the command empties this file with > before it does anything else with it. */
bool given_files_truncate(const struct given_files *files, const struct stat *file);

/* Whether it has been changed, renamed or removed, by anybody. */
bool given_file_has_changed(const struct given_file *file);

/* The latest time at which any had been changed or created, counted from 1970. */
uint64_t given_files_newest_ns(const struct given_files *files);

void given_files_free(struct given_files *files);
