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

/* Where the compiler's own name starts in gcc, x86_64-linux-gnu-g++-12 or ld.gold, or NULL. */
static inline const char *compilers_find_own_name(const char *name)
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
				return at;
		}
	}
	return NULL;
}

/* gcc-ar and clang-format do not match. */
static inline bool compilers_match(const char *name)
{
	return compilers_find_own_name(name);
}

static inline bool compilers_has_compile_flag(char *const *argv)
{
	while (*++argv) {
		if (**argv == '@' || pattern_equals(*argv, "-o") || pattern_equals(*argv, "-c") ||
		    pattern_equals(*argv, "-S") || pattern_equals(*argv, "-E"))
			return true;
	}
	return false;
}

/*
 * Whether the command is one compile or link, and not a whole build. What stands before a
 * compiler's name may be a target, as in avr-gcc, or any word, as in build-gcc. A miss costs
 * little: the real compiler that a script runs is found in its turn.
 */
static inline bool compilers_is_compile(const char *name, char *const *argv, bool is_script)
{
	const char *own = compilers_find_own_name(name);
	int prefix_words = 0;

	/* mold -run runs a command with mold as its linker. */
	if (!own ||
	    (argv[1] && (pattern_equals(argv[1], "-run") || pattern_equals(argv[1], "--run"))))
		return false;

	for (const char *at = name; at < own; at++)
		prefix_words += *at == '-';
	return !prefix_words ||
	       (compilers_has_compile_flag(argv) && (!is_script || prefix_words > 2));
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
