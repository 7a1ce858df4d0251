/*
 * An attempt's files in the state folder, from its first output until they are delivered or
 * discarded. They share a stem: STEM.out, STEM.err, and with --output a link STEM.draft to the
 * draft.
 */
#pragma once

#include "base/util.h"

#define SPOOL_OUT ".out"
#define SPOOL_ERR ".err"
#define SPOOL_DRAFT ".draft"
#define SPOOL_INODE ".inode"   /* see draft_publish() */
#define SPOOL_TEMPORARY "-tmp" /* $PARALLEL_TMP, which the job may create */
#define SPOOL_DRAFT_PREFIX ".highwater-"

/* Returns a descriptor. flags is as for open(). */
int spool_open(const char *stem, const char *suffix, int flags);

/* Opens a file for reading. If a job has deleted it, held_fd is used, unless that is -1. */
int spool_reopen(const char *stem, const char *suffix, int held_fd);

/* Creates a file for reading and writing. If a job has deleted the folder, creates that again. */
int spool_create(const char *stem, const char *suffix);
void spool_remove(const char *stem, const char *suffix);

int spool_note_draft(const char *stem, const char *draft);

/* Returns the draft's path, which the caller frees, or NULL if there is none. */
char *spool_read_draft(const char *stem);

/*
 * Removes the spool files and the draft. STEM.out is removed last, because it marks a spool that
 * still needs cleaning up.
 */
void spool_discard(const char *stem);
