/* Which programs are steps without --step. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

/* Matches gcc, x86_64-linux-gnu-g++-12, clang-14 and ld.gold, but not gcc-ar or clang-format. */
static inline bool compilers_match(const char *name)
{
	return !fnmatch(
		"?(*-)@(cc|c++|gcc|g++|clang|clang++|gfortran|f77|f95|flang|flang-new|nvcc|rustc|"
		"clippy-driver|ld|ld.bfd|ld.gold|ld.lld|ld.mold|gold|lld|mold)"
		"?(-+([0-9.]))?(-posix|-win32)",
		name, FNM_EXTMATCH);
}

/* GCC compiles each partition of an LTO link in a process of its own. */
static inline bool compilers_is_lto_worker(const char *name, char *const *argv)
{
	if (strcmp(name, "lto1") != 0)
		return false;

	while (*argv && strcmp(*argv, "-fltrans") != 0)
		argv++;
	return *argv;
}
