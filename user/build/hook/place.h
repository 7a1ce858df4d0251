/*
 * Tells whether a process is where its build is. From another network namespace a client cannot
 * reach the build's socket, in another pid namespace the two mean different processes by a pid, and
 * under another root the client may not even load. A compiler there is left to the build's units.
 */
#pragma once

#include <stdint.h>

#include "build/hook/call.h"
#include "rules/pattern.h"

#define PLACE_HASH_DIGITS 8
#define PLACE_NAME_BYTES (2 * PLACE_HASH_DIGITS + 1)

/* Of struct statx, which is the same on every architecture. */
#define PLACE_STATUS_WORDS 64
#define PLACE_INODE_WORD 8
#define PLACE_DEVICE_WORD 34
#define PLACE_WANTS_INODE 0x100

static inline uint32_t place_hash_file(uint32_t hash, const char *path)
{
	const uint32_t prime = 16777619;
	_Alignas(uint64_t) uint32_t status[PLACE_STATUS_WORDS];

	status[PLACE_INODE_WORD] = status[PLACE_DEVICE_WORD] = status[PLACE_DEVICE_WORD + 1] = 0;
	program_call5(CALL_STATX, PROGRAM_WORKING_FOLDER, (long)path, 0, PLACE_WANTS_INODE,
		      (long)status);
	hash = hash * prime + status[PLACE_INODE_WORD];
	hash = hash * prime + status[PLACE_DEVICE_WORD];
	return hash * prime + status[PLACE_DEVICE_WORD + 1];
}

/* A hash of those two namespaces, which differs without /proc too, and then one of the root. */
static inline void place_find_name(char name[PLACE_NAME_BYTES])
{
	const uint32_t hashes[] = {
		place_hash_file(place_hash_file(0, "/proc/self/ns/pid"), "/proc/self/ns/net"),
		place_hash_file(0, "/"),
	};

	for (int i = 0; i < 2 * PLACE_HASH_DIGITS; i++)
		*name++ = "0123456789abcdef"[hashes[i / PLACE_HASH_DIGITS] >>
						     4 * (i % PLACE_HASH_DIGITS) &
					     15];
	*name = '\0';
}

/* build_place is STEP_PLACE_VARIABLE's value, or NULL. A running client ignores the root. */
static inline bool place_is_sandbox(const char *build_place, bool ignores_root)
{
	char own[PLACE_NAME_BYTES];

	if (!build_place)
		return false;

	place_find_name(own);
	if (ignores_root)
		own[PLACE_HASH_DIGITS] = '\0';
	return !pattern_skip(build_place, own);
}
