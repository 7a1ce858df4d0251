/*
 * With any auditor, the loader sets the size of static thread-local storage before it has seen the
 * program's libraries. One that needs much of it, as rustc's, jemalloc and ThreadSanitizer do, then
 * fails to load. So the hook adds up what the libraries need, and if that is much, starts the
 * program again with the room that it would have had. No code of the program has run by then.
 *
 * A restart puts two variables first in the environment, and the next start empties them again. It
 * does that by pointing at an empty copy, because a rewind needs the strings as exec gave them.
 */
#include <stdint.h>

#include "build/hook/sandbox.h"

#define RESTART_VARIABLE "HIGHWATER_LOADER="
#define ROOM_VARIABLE "GLIBC_TUNABLES=glibc.rtld.optional_static_tls="

/* The default of that tunable, and how much of the loader's other reserve may be used up. */
#define DEFAULT_ROOM_BYTES 512
#define SPARE_BYTES 800

/* No tunable raises the alignment of that storage. */
#ifdef __aarch64__
#define MAX_ALIGNMENT 16
#else
#define MAX_ALIGNMENT 64
#endif

/* From <link.h> and <elf.h>, which would need libc's headers for 32 bits too. */
#define ACTIVITY_CONSISTENT 0
#define SEGMENT_TLS 7
#define MAX_SEGMENTS 32

struct file_header {
	unsigned char identity[24];
	unsigned long entry, segments_offset, sections_offset;
	uint32_t flags;
	uint16_t size, segment_size, segment_count;
};

unsigned int la_version(unsigned int newest);
unsigned int la_objopen(struct link_map *library, long space, uintptr_t *cookie);
void la_activity(uintptr_t *cookie, unsigned int activity);

static unsigned long needed_bytes, granted_bytes;
static bool is_old_loader, has_loaded;

static void static_tls_format(char *text, const char *prefix, unsigned long number,
			      const char *suffix)
{
	while (*prefix)
		*text++ = *prefix++;
	for (int shift = 28; shift >= 0; shift -= 4)
		*text++ = "0123456789abcdef"[number >> shift & 15];
	while (*suffix)
		*text++ = *suffix++;
	*text = '\0';
}

/* The user's own GLIBC_TUNABLES comes later, and so has the last word. */
static void static_tls_restart(bool is_last)
{
	char restart[2 * sizeof(RESTART_VARIABLE) + 16], room[sizeof(ROOM_VARIABLE) + 16];
	char **environment;
	size_t count = 0;

	while (program.environment[count])
		count++;
	environment = __builtin_alloca((count + 3) * sizeof(*environment));

	static_tls_format(restart, is_last ? RESTART_VARIABLE "L" : RESTART_VARIABLE "-",
			  needed_bytes, RESTART_VARIABLE);
	static_tls_format(room, ROOM_VARIABLE "0x", DEFAULT_ROOM_BYTES + needed_bytes, "");
	environment[0] = restart;
	environment[1] = room;
	count = 2;
	for (char **entry = program.environment; *entry; entry++) {
		if (!pattern_skip(*entry, RESTART_VARIABLE))
			environment[count++] = *entry;
	}
	environment[count] = NULL;
	program_restart(environment);
}

/* Returning 0 has the loader unload the hook, quietly. */
unsigned int la_version(unsigned int newest)
{
	char **environment = program.environment;
	char *restart = program.path && environment[0] ?
				(char *)pattern_skip(environment[0], RESTART_VARIABLE) :
				NULL;
	bool is_last = restart && *restart == 'L';

	is_old_loader = newest < 2;
	if (restart && *restart && environment[1]) {
		char *digit = restart + 1;

		for (; *digit && *digit != *RESTART_VARIABLE; digit++)
			granted_bytes =
				granted_bytes * 16 +
				(unsigned long)(*digit > '9' ? *digit - 'a' + 10 : *digit - '0');
		environment[0] = environment[1] = digit;
	}
	return program.path && !is_last ? newest : 0;
}

static const struct segment *static_tls_find(const char *path,
					     struct segment segments[MAX_SEGMENTS])
{
	struct file_header header;

	header.segment_count = 0;
	if (!program_read_file(path, 0, &header, sizeof(header)) ||
	    header.segment_count > MAX_SEGMENTS ||
	    !program_read_file(path, header.segments_offset, segments,
			       header.segment_count * (long)sizeof(*segments)))
		return NULL;

	for (size_t i = 0; i < header.segment_count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel has filled them in */
		if (segments[i].type == SEGMENT_TLS)
			return &segments[i];
	}
	return NULL;
}

/* The program itself has an empty path here, and its storage is always provided for. */
unsigned int la_objopen(struct link_map *library, long space,
			__attribute__((unused)) uintptr_t *cookie)
{
	struct segment segments[MAX_SEGMENTS];
	const struct segment *storage = has_loaded || space || !*library->path ?
						NULL :
						static_tls_find(library->path, segments);

	needed_bytes += storage ? storage->bytes + storage->alignment : 0;
	if (storage && storage->alignment > MAX_ALIGNMENT) {
		program_drop_hook();
		program_restart(program.environment);
	} else if (storage && needed_bytes > granted_bytes + SPARE_BYTES) {
		static_tls_restart(false);
	}
	return sandbox_watch_calls(library);
}

/*
 * Before glibc 2.35, a loader that keeps an auditor sends every lazily bound call through a slow
 * path, which on arm64 also spoils a register. There the program starts once more, without the
 * hook.
 */
void la_activity(__attribute__((unused)) uintptr_t *cookie, unsigned int activity)
{
	if (has_loaded || activity != ACTIVITY_CONSISTENT)
		return;

	has_loaded = true;
	if (is_old_loader)
		static_tls_restart(true);
}
