#include "engine/policy/order.h"

static bool order_before(const struct order_entry *a, const struct order_entry *b)
{
	return a->expected_ns != b->expected_ns ? a->expected_ns > b->expected_ns :
						  a->position < b->position;
}

int order_add(struct order *order, uint64_t expected_ns, void *data)
{
	struct order_entry entry = { expected_ns, order->added++, data };
	size_t at = order->count;

	order->heap = order->heap ?: calloc(ORDER_WINDOW, sizeof(entry));
	if (!order->heap || order->count == ORDER_WINDOW)
		return -ENOMEM;

	for (; at && order_before(&entry, &order->heap[(at - 1) / 2]); at = (at - 1) / 2)
		order->heap[at] = order->heap[(at - 1) / 2];
	order->heap[at] = entry;
	order->count++;
	return 0;
}

void *order_take(struct order *order)
{
	struct order_entry *heap = order->heap;
	size_t at = 0, last;
	void *data;

	if (!order->count)
		return NULL;

	data = heap[0].data;
	last = --order->count;
	for (size_t child = 1; child < last; at = child, child = 2 * at + 1) {
		child += child + 1 < last && order_before(&heap[child + 1], &heap[child]);
		if (!order_before(&heap[child], &heap[last]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[last];
	return data;
}

void order_free(struct order *order, void (*free_data)(void *data))
{
	while (order->count)
		free_data(order->heap[--order->count].data);
	free(TAKE(order->heap));
}
