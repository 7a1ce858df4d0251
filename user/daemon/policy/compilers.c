#include "daemon/policy/compilers.h"

/* A compiler that has used no CPU for this long waits for another, such as its linker. */
#define IDLE_NS SECOND_NS

/* A refusal may be due to the moment, such as a signal that is pending. */
#define MAX_REFUSALS 2

/* The mean of the peaks follows roughly this many of the latest compilers. */
#define AVERAGED_COMPILERS 8

/*
 * A paused one holds memory while it waits, and a compiler that runs may be waiting for a linker.
 */
static int compilers_compare(const void *a, const void *b)
{
	const struct compiler *first = a, *second = b;

	if (!first->refusals != !second->refusals)
		return first->refusals ? -1 : 1;
	if (first->is_linker != second->is_linker)
		return first->is_linker ? -1 : 1;
	if (first->start_ticks != second->start_ticks)
		return first->start_ticks < second->start_ticks ? -1 : 1;

	return (first->pid > second->pid) - (first->pid < second->pid);
}

void compilers_sort(struct compiler_list *list)
{
	if (list->count)
		qsort(list->all, list->count, sizeof(*list->all), compilers_compare);
}

/* A small one says nothing about those that cause a shortage. */
void compilers_note_end(struct compiler_list *list, const struct compiler *compiler)
{
	if (compiler->state != COMPILER_RUNNING || compiler->peak_bytes < COMPILER_LEAST_BYTES)
		return;

	list->ended = MIN(list->ended + 1, AVERAGED_COMPILERS);
	list->ended_peak_bytes =
		(list->ended_peak_bytes * (list->ended - 1) + compiler->peak_bytes) / list->ended;
}

static bool compilers_works(const struct compiler_list *list, const struct compiler *compiler)
{
	return compiler->state == COMPILER_RUNNING && list->now_ns < compiler->worked_ns + IDLE_NS;
}

/* Until one has ended, each is taken to need twice as much as the largest so far. */
static uint64_t compilers_typical_bytes(const struct compiler_list *list)
{
	uint64_t most_bytes = 0;

	for (size_t i = 0; i < list->count; i++)
		most_bytes = MAX(most_bytes, list->all[i].peak_bytes);
	return list->ended ? list->ended_peak_bytes / 8 * 9 : most_bytes * 2;
}

/* What it is expected to take yet. */
static uint64_t compilers_ahead_bytes(const struct compiler *compiler, uint64_t typical_bytes)
{
	return saturating_sub(MAX(typical_bytes, compiler->peak_bytes / 4 * 5),
			      compiler->usage_bytes);
}

/*
 * The first that works is never touched, so one always finishes. But if it can be rewound and
 * others that hold memory cannot, those had better finish first.
 */
static const struct compiler *compilers_find_senior(const struct compiler_list *list)
{
	const struct compiler *senior = NULL;
	bool any_paused = false;

	for (const struct compiler *it = list->all; it < list->all + list->count; it++) {
		any_paused |= it->state == COMPILER_PAUSED;
		if (it->state == COMPILER_RUNNING &&
		    (!senior || (compilers_works(list, it) && !compilers_works(list, senior))))
			senior = it;
	}
	return senior && any_paused && !senior->refusals ? NULL : senior;
}

static bool compilers_may_yield(const struct compiler *compiler, const struct compiler *senior)
{
	return compiler != senior &&
	       (compiler->state == COMPILER_RUNNING ||
		(compiler->state == COMPILER_PAUSED && compiler->refusals < MAX_REFUSALS));
}

void compilers_summarize(const struct compiler_list *list, struct compiler_summary *summary)
{
	const struct compiler *senior = compilers_find_senior(list);
	uint64_t typical_bytes = compilers_typical_bytes(list);

	*summary = (struct compiler_summary){ .cost = summary->cost };
	for (const struct compiler *it = list->all; it < list->all + list->count; it++) {
		uint64_t ahead_bytes = compilers_ahead_bytes(it, typical_bytes);

		if (compiler_waits(it) && !summary->waiting)
			summary->next_bytes = ahead_bytes;
		summary->waiting += compiler_waits(it);
		summary->working += compilers_works(list, it);
		summary->rewinding += it->state == COMPILER_REWINDING;
		summary->paused += it->state == COMPILER_PAUSED;
		summary->may_yield += compilers_may_yield(it, senior);
		summary->usage_bytes += it->usage_bytes;
		summary->ahead_bytes += compilers_works(list, it) ? ahead_bytes : 0;
	}
}

void compilers_choose_yielders(struct compiler_list *list, uint64_t bytes,
			       compiler_visitor *visitor, void *context)
{
	const struct compiler *senior = compilers_find_senior(list);
	uint64_t chosen_bytes = 0;

	for (size_t i = list->count; i-- && chosen_bytes < MAX(bytes, 1);) {
		if (compilers_may_yield(&list->all[i], senior)) {
			chosen_bytes += list->all[i].usage_bytes;
			visitor(context, &list->all[i]);
		}
	}
}

void compilers_choose_next(struct compiler_list *list, uint64_t bytes, compiler_visitor *visitor,
			   void *context)
{
	uint64_t typical_bytes = compilers_typical_bytes(list), chosen_bytes = 0;
	bool is_first = true;

	for (struct compiler *it = list->all; it < list->all + list->count; it++) {
		if (!compiler_waits(it))
			continue;

		chosen_bytes += compilers_ahead_bytes(it, typical_bytes);
		if (!is_first && chosen_bytes > bytes)
			return;

		is_first = false;
		visitor(context, it);
	}
}
