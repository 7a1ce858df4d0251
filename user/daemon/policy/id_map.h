/*
 * A hash table of fixed size, from a number to an index. The daemon fills these between an alarm
 * and its signal, when it must not allocate. tsearch() and uthash allocate as they insert, and
 * hsearch_r() can be emptied only by freeing it.
 */
#pragma once

#include "base/util.h"

/* The caller must store fewer keys than this. */
#define ID_MAP_SLOTS 4096
#define ID_MAP_NONE UINT16_MAX

/* All zeros is an empty map. */
struct id_map {
	uint64_t keys[ID_MAP_SLOTS];
	uint16_t indexes[ID_MAP_SLOTS];
};

static inline size_t id_map_slot(const struct id_map *map, uint64_t key)
{
	size_t slot = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % ID_MAP_SLOTS;

	while (map->keys[slot] && map->keys[slot] != key)
		slot = (slot + 1) % ID_MAP_SLOTS;
	return slot;
}

/* The key 0 is never found. */
static inline size_t id_map_get(const struct id_map *map, uint64_t key)
{
	size_t slot = id_map_slot(map, key);

	return map->keys[slot] ? map->indexes[slot] : ID_MAP_NONE;
}

static inline void id_map_set(struct id_map *map, uint64_t key, size_t index)
{
	size_t slot = id_map_slot(map, key);

	map->keys[slot] = key;
	map->indexes[slot] = (uint16_t)index;
}
