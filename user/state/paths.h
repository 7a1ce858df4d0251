/* Names that are the same for every spelling of a path. The caller frees each result. */
#pragma once

#include "base/util.h"

/* Leads from the folder `from` to `to`. Both are absolute, and have no links. */
char *paths_relative(const char *from, const char *to);

/*
 * The path from the folder `base`, with the links in its own folder resolved. Its last part need
 * not exist, and is not followed. Returns NULL if its folder does not exist.
 */
char *paths_resolve(const char *base, const char *path);

/* Whether the relative path, read as text, ever leaves the folder that it starts in. */
bool paths_climbs_out(const char *path);
