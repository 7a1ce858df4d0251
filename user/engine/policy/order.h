/* A heap of up to ORDER_WINDOW input entries, which returns the longest expected time first. */
#pragma once

#include "base/util.h"

#define ORDER_WINDOW 10000

struct order_entry {
	uint64_t expected_ns;
	uint64_t position; /* in the input, which breaks ties */
	void *data;
};

struct order {
	struct order_entry *heap;
	size_t count;
	uint64_t added;
};

int order_add(struct order *order, uint64_t expected_ns, void *data);

/* Returns the data of the longest entry, or NULL if the heap is empty. */
void *order_take(struct order *order);

void order_free(struct order *order, void (*free_data)(void *data));
