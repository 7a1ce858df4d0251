#include "daemon/memlock.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"

/* For regexec(), and for the messages that follow an action. */
#define HEAP_BYTES (128 * KIB)
#define STACK_BYTES (192 * KIB)

/* A larger mapping is a thread's stack, and little of that is ever used. */
#define WRITABLE_MAX_BYTES (2 * MIB)

int memlock_set_oom_score(const char *score)
{
	AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	return fd < 0 ? last_error() : file_write_all(fd, score, strlen(score));
}

static void memlock_grow_stack_and_heap(void)
{
	AUTO_FREE char *heap = malloc(HEAP_BYTES);
	char stack[STACK_BYTES];

	explicit_bzero(stack, sizeof(stack));
	if (heap)
		explicit_bzero(heap, HEAP_BYTES);
}

/* A line of maps is "start-end permissions offset device inode path". */
static void memlock_bring_in(char *line)
{
	uintptr_t start = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);

	if (!strncmp(line, " rw-p", 5) && end - start <= WRITABLE_MAX_BYTES)
		madvise((void *)start, end - start, MADV_POPULATE_WRITE);
	else if (strstr(line, "/highwaterd") || strstr(line, "/libc.so"))
		madvise((void *)start, end - start, MADV_POPULATE_READ);
}

/*
 * libbpf needs libelf only while loading, and libsystemd needs the others only for the journal. Of
 * libm, the first scan brings back the little that is used. Only their code and symbol tables are
 * dropped, because other segments hold relocations.
 */
static void memlock_drop_if_unused(char *line)
{
	static const char *const unused[] = { "/libelf",  "/libgcrypt", "/libgpg-error", "/liblz4",
					      "/liblzma", "/libzstd",	"/libm.so" };
	uintptr_t start = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);

	if (!text_starts_with(line, " r-xp") && !text_starts_with(line, " r--p 00000000"))
		return;

	for (size_t i = 0; i < ARRAY_SIZE(unused); i++) {
		if (strstr(line, unused[i]))
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
}

int memlock_all(void)
{
	AUTO_FCLOSE FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	/* Return the memory that loading BPF took. From then on, the heap keeps all its pages. */
	malloc_trim(0);
	mallopt(M_TRIM_THRESHOLD, -1);
	mallopt(M_MMAP_MAX, 0);
	while (maps && fgets(line, sizeof(line), maps))
		memlock_drop_if_unused(line);
	if (!maps || mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
		return last_error();

	memlock_grow_stack_and_heap();
	rewind(maps);
	while (fgets(line, sizeof(line), maps))
		memlock_bring_in(line);
	return 0;
}

void memlock_drop(const void *bytes, size_t size)
{
	size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)bytes % page;
	char *start = (char *)bytes + skipped;

	size = saturating_sub(size, skipped) / page * page;
	if (!munlock(start, size))
		madvise(start, size, MADV_DONTNEED);
}
