/* Unit constants, small helpers, and cleanup attributes for locals that own a resource. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define US_NS UINT64_C(1000)
#define MS_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

#define TEXT_OF(macro) TEXT_OF_(macro)
#define TEXT_OF_(value) #value
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define UNUSED __attribute__((unused))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(fd_close)
#define AUTO_FCLOSE CLEANUP(cleanup_fclose)
#define AUTO_CLOSEDIR CLEANUP(cleanup_closedir)

/* Moves a pointer out of the variable that owned it. */
#define TAKE(pointer)                              \
	({                                         \
		typeof(pointer) taken = (pointer); \
		(pointer) = NULL;                  \
		taken;                             \
	})

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void cleanup_closedir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/*
 * Grows a malloc'd array to hold count + 1 elements. Returns NULL, with the array unchanged, if
 * memory runs out. The size doubles when count is a power of two, so callers keep no capacity.
 */
static inline void *array_make_room(void *array, size_t count, size_t size)
{
	return powerof2(count) ? reallocarray(array, MAX(2 * count, 4), size) : array;
}

/* The failure of the last library call, as a negative errno. Never 0. */
static inline int last_error(void)
{
	return errno > 0 ? -errno : -EIO;
}

/* a - b, or 0 if b is the larger. */
static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}
