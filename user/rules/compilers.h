/* Which programs are steps without --step. The loader's hook uses this, so it needs no libc. */
#pragma once

#include "rules/pattern.h"

/* What may follow a compiler's name: a version such as -12, and mingw's model of threads. */
static inline bool compilers_is_suffix(const char *rest)
{
	if (rest[0] == '-' && rest[1] >= '0' && rest[1] <= '9') {
		for (rest++; *rest == '.' || (*rest >= '0' && *rest <= '9');)
			rest++;
	}
	return !*rest || pattern_equals(rest, "-posix") || pattern_equals(rest, "-win32");
}

/* Matches gcc, x86_64-linux-gnu-g++-12, clang-14 and ld.gold, but not gcc-ar or clang-format. */
static inline bool compilers_match(const char *name)
{
	static const char names[][sizeof("clippy-driver")] = {
		"cc",	    "c++",	     "gcc", "g++",    "clang",	   "clang++",
		"gfortran", "f77",	     "f95", "flang",  "flang-new", "nvcc",
		"rustc",    "clippy-driver", "ld",  "ld.bfd", "ld.gold",   "ld.lld",
		"ld.mold",  "gold",	     "lld", "mold",
	};

	for (const char *at = name; *at; at++) {
		for (size_t i = 0;
		     (at == name || at[-1] == '-') && i < sizeof(names) / sizeof(*names); i++) {
			const char *rest = pattern_skip(at, names[i]);

			if (rest && compilers_is_suffix(rest))
				return true;
		}
	}
	return false;
}

/* GCC compiles each partition of an LTO link in a process of its own. */
static inline bool compilers_is_lto_worker(const char *name, char *const *argv)
{
	if (!pattern_equals(name, "lto1"))
		return false;

	while (*argv && !pattern_equals(*argv, "-fltrans"))
		argv++;
	return *argv;
}
