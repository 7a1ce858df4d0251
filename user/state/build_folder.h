/*
 * Where a build keeps its state without --state. That is outside the source tree, because packaging
 * tools refuse a tree with a strange file in it. Each working folder has a state folder of its own.
 */
#pragma once

#include "base/strings.h"

/* Where batches keep their state, and builds used to. */
#define STATE_LOCAL_FOLDER ".highwater"

/*
 * Creates the first that can be written of the folders under $XDG_STATE_HOME, ~/.local/state and
 * /var/tmp. Returns NULL only if memory runs out. The caller frees the path.
 */
char *build_folder_create(void);

/*
 * Adds those that exist. sudo drops $XDG_STATE_HOME, so one user's builds may have used several.
 * Under sudo, the caller's are included.
 */
int build_folder_list(struct strings *folders);
