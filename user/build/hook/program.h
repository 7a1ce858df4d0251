/* The program that is being loaded, and the little of libc that the hook needs. */
#pragma once

#include "rules/pattern.h"

#if defined(__x86_64__)
enum {
	CALL_READ = 0,
	CALL_CLOSE = 3,
	CALL_LSEEK = 8,
	CALL_EXECVE = 59,
	CALL_OPENAT = 257
};
#elif defined(__i386__)
enum {
	CALL_READ = 3,
	CALL_CLOSE = 6,
	CALL_LSEEK = 19,
	CALL_EXECVE = 11,
	CALL_OPENAT = 295
};
#else
enum {
	CALL_READ = 63,
	CALL_CLOSE = 57,
	CALL_LSEEK = 62,
	CALL_EXECVE = 221,
	CALL_OPENAT = 56
};
#endif

struct program {
	const char *path; /* as it was given to exec. NULL if the program will not be run */
	const char *name;
	int argc;
	char **argv, **environment;
};

/* main.c sets this before the loader calls anything else. */
extern struct program program __attribute__((visibility("hidden")));

static inline long program_call(long number, long first, long second, long third)
{
#if defined(__x86_64__)
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
#elif defined(__i386__)
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory");
	return number;
#else
	register long x0 __asm__("x0") = first, x1 __asm__("x1") = second;
	register long x2 __asm__("x2") = third, x8 __asm__("x8") = number;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
#endif
}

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
	const long working_folder = -100;
	long fd = program_call(CALL_OPENAT, working_folder, (long)path, 0);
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

/* From here on, neither a restart nor a child has the hook. It is the last auditor in the list. */
static inline void program_drop_hook(void)
{
	char *end = program_find_variable("LD_AUDIT=");

	for (char *at = end; at && *at; at++)
		end = *at == ':' ? at : end;
	if (end)
		*end = '\0';
}
