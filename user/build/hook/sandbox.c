#include "build/hook/sandbox.h"

/* From <elf.h> */
#define SEGMENT_DYNAMIC 2
#define SEGMENT_OF_SEGMENTS 6
#define DYNAMIC_STRINGS 5
#define DYNAMIC_STRINGS_SIZE 10

/* Those tools have a few KiB of names, and perl and python over 30 KiB. */
#define MAX_STRINGS_BYTES 16384

static const struct segment *sandbox_find_segment(const struct segment *segments,
						  unsigned long count, uint32_t type)
{
	for (unsigned long i = 0; i < count; i++) {
		if (segments[i].type == type)
			return &segments[i];
	}
	return NULL;
}

static unsigned long sandbox_find_dynamic(const unsigned long *entry, unsigned long tag)
{
	while (entry[0] && entry[0] != tag)
		entry += 2;
	return entry[0] ? entry[1] : 0;
}

/* The linker lets a name share the end of a longer one, so only the ends are compared. */
static bool sandbox_imports(const char *strings, unsigned long size, const char *call)
{
	for (const char *at = strings; at < strings + size; at++) {
		if (pattern_equals(at, call))
			return true;
	}
	return false;
}

/* Rust's standard library imports chroot() and posix_spawnp() into whatever starts a process. */
static bool sandbox_names_call(const char *strings, unsigned long size)
{
	return sandbox_imports(strings, size, "unshare") ||
	       sandbox_imports(strings, size, "setns") ||
	       sandbox_imports(strings, size, "pivot_root") ||
	       (sandbox_imports(strings, size, "chroot") &&
		!sandbox_imports(strings, size, "posix_spawnp"));
}

bool sandbox_is_made_by(const struct segment *segments, unsigned long count)
{
	const struct segment *own = sandbox_find_segment(segments, count, SEGMENT_OF_SEGMENTS);
	const struct segment *dynamic = sandbox_find_segment(segments, count, SEGMENT_DYNAMIC);
	unsigned long base, strings, size;

	if (!own || !dynamic)
		return false;

	base = (unsigned long)segments - own->address;
	strings = sandbox_find_dynamic((const void *)(base + dynamic->address), DYNAMIC_STRINGS);
	size = sandbox_find_dynamic((const void *)(base + dynamic->address), DYNAMIC_STRINGS_SIZE);

	/* The loader has added the base already, unless the section is read-only. */
	return strings && size <= MAX_STRINGS_BYTES &&
	       sandbox_names_call((const char *)(strings < base ? base + strings : strings), size);
}
