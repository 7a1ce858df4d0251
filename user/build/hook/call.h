/* System calls without libc. Each returns its result, or a negative errno. */
#pragma once

#if defined(__x86_64__)
enum {
	CALL_READ = 0,
	CALL_CLOSE = 3,
	CALL_LSEEK = 8,
	CALL_EXECVE = 59,
	CALL_READLINKAT = 267,
	CALL_STATX = 332,
	CALL_OPENAT = 257
};
#elif defined(__i386__)
enum {
	CALL_READ = 3,
	CALL_CLOSE = 6,
	CALL_LSEEK = 19,
	CALL_EXECVE = 11,
	CALL_READLINKAT = 305,
	CALL_STATX = 383,
	CALL_OPENAT = 295
};
#else
enum {
	CALL_READ = 63,
	CALL_CLOSE = 57,
	CALL_LSEEK = 62,
	CALL_EXECVE = 221,
	CALL_READLINKAT = 78,
	CALL_STATX = 291,
	CALL_OPENAT = 56
};
#endif

#define PROGRAM_WORKING_FOLDER (-100)

static inline long program_call5(long number, long first, long second, long third, long fourth,
				 long fifth)
{
#if defined(__x86_64__)
	register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8)
			 : "rcx", "r11", "memory");
	return number;
#elif defined(__i386__)
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third), "S"(fourth), "D"(fifth)
			 : "memory");
	return number;
#else
	register long x0 __asm__("x0") = first, x1 __asm__("x1") = second;
	register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
	register long x4 __asm__("x4") = fifth, x8 __asm__("x8") = number;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4)
			 : "memory");
	return x0;
#endif
}

static inline long program_call(long number, long first, long second, long third)
{
	return program_call5(number, first, second, third, 0, 0);
}
