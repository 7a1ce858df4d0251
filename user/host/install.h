/* The files that highwater has beside its two programs. */
#pragma once

/*
 * The folder that has this program of highwater's: steps/ or ../lib/highwater/, from the running
 * one. Returns NULL if neither has it. The caller frees the path.
 */
char *install_find_folder(const char *program);
