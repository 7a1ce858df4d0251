/* Functions that glibc gained after 2.31. sys/pidfd.h, beside this file, has some more. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Older headers lack these. The numbers are the same on every architecture. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif
#ifndef SYS_process_mrelease
#define SYS_process_mrelease 448
#endif

static inline ssize_t process_madvise(int pidfd, const struct iovec *ranges, size_t count,
				      int advice, unsigned int flags)
{
	return syscall(SYS_process_madvise, pidfd, ranges, count, advice, flags);
}

static inline int process_mrelease(int pidfd, unsigned int flags)
{
	return (int)syscall(SYS_process_mrelease, pidfd, flags);
}

static inline uint32_t arc4random(void)
{
	uint32_t number;

	/* As in glibc, there is no way to report a failure. */
	if (TEMP_FAILURE_RETRY(getrandom(&number, sizeof(number), 0)) != sizeof(number))
		abort();
	return number;
}

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int lowest)
{
	const struct dirent *entry;
	DIR *fds;

	/* close_range came with Linux 5.9. */
	if (!syscall(SYS_close_range, lowest, ~0U, 0))
		return;

	close(lowest);
	fds = opendir("/proc/self/fd");
	if (!fds)
		abort();

	while ((entry = readdir(fds))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name != '.' && fd >= lowest && fd != dirfd(fds))
			close(fd);
	}
	closedir(fds);
}
#endif

#if !__GLIBC_PREREQ(2, 32)
static inline const char *sigabbrev_np(int signal)
{
	/* The numbers are those of x86-64 and arm64. */
	static const char *const names[] = {
		NULL,	  "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",
		"FPE",	  "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM",
		"STKFLT", "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",
		"XCPU",	  "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS",
	};

	return signal > 0 && signal <= SIGSYS ? names[signal] : NULL;
}

static inline const char *sigdescr_np(int signal)
{
	return sigabbrev_np(signal) ? strsignal(signal) : NULL;
}

/* The system call takes no flags, so glibc 2.31 refuses AT_SYMLINK_NOFOLLOW. */
static inline int older_glibc_fchmodat(int dir_fd, const char *name, mode_t mode, int flags)
{
	int fd = openat(dir_fd, name,
			O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
	struct stat file;
	char path[32];
	int result = -1;

	if (fd < 0)
		return -1;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!fstat(fd, &file) && !S_ISLNK(file.st_mode))
		result = chmod(path, mode);
	else
		errno = EOPNOTSUPP;
	close(fd);
	return result;
}

#define fchmodat older_glibc_fchmodat
#endif
