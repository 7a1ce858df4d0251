/* The program that is being loaded, and the little of libc that the hook needs. */
#pragma once

#include <stdint.h>

#include "build/hook/call.h"
#include "rules/pattern.h"
#include "step_environment.h"

/* From <elf.h>, which would need libc's headers for 32 bits too. */
struct segment {
	uint32_t type;
#ifndef __i386__
	uint32_t flags;
#endif
	unsigned long offset, address, physical_address, file_bytes, bytes;
#ifdef __i386__
	uint32_t flags;
#endif
	unsigned long alignment;
};

/* From <link.h> */
struct link_map {
	unsigned long base;
	const char *path;
	const unsigned long *dynamic;
};

struct program {
	const char *path; /* as it was given to exec. NULL if the program will not be run */
	const char *name;
	int argc;
	char **argv, **environment;
};

/* main.c sets this before the loader calls anything else. */
extern struct program program __attribute__((visibility("hidden")));

/* prefix is the variable's name and the equals sign. */
static inline char *program_find_variable(const char *prefix)
{
	const char *value = NULL;

	for (char **entry = program.environment; *entry && !value; entry++)
		value = pattern_skip(*entry, prefix);
	return (char *)value;
}

/* Reads a part of a file, and returns whether all of that was there. */
static inline bool program_read_file(const char *path, unsigned long offset, void *into, long size)
{
	long fd = program_call(CALL_OPENAT, PROGRAM_WORKING_FOLDER, (long)path, 0);
	bool is_whole = fd >= 0 && program_call(CALL_LSEEK, fd, (long)offset, 0) >= 0 &&
			program_call(CALL_READ, fd, (long)into, size) == size;

	program_call(CALL_CLOSE, fd, 0, 0);
	return is_whole;
}

/* Starts the program again. For a script, the kernel has put the interpreter's words first. */
static inline void program_restart(char *const *environment)
{
	char **argv = program.argv;
	char start[2] = { 0 };

	if (program_read_file(program.path, 0, start, sizeof(start)) && start[0] == '#') {
		do
			argv++;
		while (*argv && !pattern_equals(*argv, program.path));
	}
	if (*argv)
		program_call(CALL_EXECVE, (long)program.path, (long)argv, (long)environment);
}

/* list is the value of LD_AUDIT, or NULL. Other auditors stay in it. */
static inline void program_drop_hook_from(char *list)
{
	char *end = list ? (char *)pattern_find(list, STEP_LIBRARY_NAME) : NULL, *start = end;

	if (!end)
		return;

	end += sizeof(STEP_LIBRARY_NAME) - 1;
	while (start > list && *start != ':')
		start--;
	end += *start != ':' && *end;
	while ((*start++ = *end++))
		;
}

/* From here on, neither a restart nor a child has the hook. */
static inline void program_drop_hook(void)
{
	program_drop_hook_from(program_find_variable("LD_AUDIT="));
}
